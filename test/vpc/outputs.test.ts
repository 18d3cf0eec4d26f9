import { expect, it } from "vitest";
import type { Fields } from "./networks.ts";
import { cliWorld, WITH_NAT } from "./setup.ts";

async function validate(fields: Fields, output: string): Promise<string | undefined> {
  const { world } = await cliWorld();
  const other = { kind: "vpc", cidr: "10.1.0.0/16", tags: { peer: { $output: `net.${output}` } } };
  world.declare({ net: { kind: "vpc", ...fields }, other });
  return (await world.json("validate")).error?.code;
}

it.each<[Fields, string]>([
  [WITH_NAT, "VpcId"],
  [WITH_NAT, "subnets.wbe"],
  [WITH_NAT, "routeTables.web"],
  [{ internetGateway: false }, "internetGatewayId"],
])("finds a name that the VPC will not offer without the cloud: %#", async (fields, output) => {
  expect(await validate(fields, output)).toBe("UnknownOutput");
});

it.each<[Fields, string]>([
  [WITH_NAT, "natGateways.out"],
  [WITH_NAT, "subnetIds.0"],
  [WITH_NAT, "subnets"],
  [{}, "subnets.adopted"],
  [{}, "internetGatewayId"],
  [{ subnets: [{ cidr: "10.0.1.0/24" }] }, "subnets.adopted"],
])("accepts a name that it may offer: %#", async (fields, output) => {
  expect(await validate(fields, output)).toBeUndefined();
});
