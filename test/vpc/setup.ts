import { FakeEc2 } from "../../testkit/fakes/ec2/index.ts";
import type { Tagged } from "../../testkit/fakes/ec2/state.ts";
import { createWorld } from "../support/world.ts";
import { FOREIGN_TARGETS, type Fields } from "./networks.ts";

export const web = { name: "web", cidr: "10.0.1.0/24", az: "us-east-1a" };
export const app = { name: "app", cidr: "10.0.2.0/24", az: "us-east-1b" };
export const everywhere = (target: string) => ({ destination: "0.0.0.0/0", target });
export const publicTable = { name: "public", subnets: ["web"], routes: [everywhere("igw")] };
export const privateTable = { name: "private", subnets: ["app"], routes: [everywhere("out")] };

export const PLAIN: Fields = {
  cidr: "10.0.0.0/16",
  internetGateway: true,
  subnets: [web, app],
  routeTables: [publicTable],
};
export const WITH_NAT: Fields = {
  ...PLAIN,
  natGateways: [{ name: "out", subnet: "web" }],
  routeTables: [publicTable, privateTable],
};

export function named<Part extends Tagged>(parts: Part[], name: string): Part {
  return parts.findLast(({ tagSet }) =>
    tagSet.some(({ key, value }) => key === "Name" && value === name),
  )!;
}

/** The whole CLI on a fake AWS, with a manifest whose one resource is the VPC `net`. */
export async function cliWorld() {
  const world = await createWorld({ kinds: ["vpc"], sockets: false });
  const command = async (verb: string, fields: Fields, ...args: string[]) => {
    world.declare({ net: { kind: "vpc", ...fields } });
    world.aws.calls.length = 0;
    const { resources, code, error } = await world.json(verb, ...args);
    return { error, ...resources?.net, code };
  };
  return {
    world,
    command,
    apply: (fields: Fields, ...args: string[]) => command("apply", fields, ...args),
    /** The EC2 writes that the last command sent. */
    sent: () =>
      world.aws.calls
        .filter(({ service, action }) => service === "ec2" && !action.startsWith("Describe"))
        .map(({ action }) => action),
  };
}

/** The same, with the fake EC2 behind it and `deployed` applied. */
export async function vpcWorld(deployed?: Fields) {
  const cli = await cliWorld();
  const ec2 = new FakeEc2(cli.world.clock);
  const region = ec2.region();
  cli.world.aws.mount("ec2", ec2.handler);
  region.inventory.targets.push(...FOREIGN_TARGETS);
  const first = deployed && (await cli.apply(deployed));
  if (first && first.outcome !== "created")
    throw new Error(`The first apply failed: ${JSON.stringify(first)}`);

  /** Makes a part as someone else would, and returns its id. */
  const byHand = (
    action: string,
    input: object,
    type?: string,
    tags: Record<string, string> = {},
  ): string => {
    const Tag = Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
    const reply = region.call(action, {
      ...input,
      ...(type ? { TagSpecification: [{ ResourceType: type, Tag }] } : {}),
    });
    const [made] = Object.values(reply);
    return typeof made === "object" ? (Object.values(made)[0] as string) : made;
  };
  return { ...cli, ec2, region, byHand, outputs: first?.outputs };
}
