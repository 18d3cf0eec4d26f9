import { describe, expect, it } from "vitest";
import type { Json } from "../../testkit/fakes/azure/protocol.ts";
import { FakeEc2 } from "../../testkit/fakes/ec2/index.ts";
import { createInstalledWorld } from "../support/installed-world.ts";
import type { Fields } from "./networks.ts";
import { PLAIN, web, WITH_NAT } from "./setup.ts";

const DAY = 24 * 3600_000;
const EVERYWHERE = "0.0.0.0/0";

/**
 * An installation that has deployed the VPC `net` from an upload, and has had its daily thorough
 * sweep.
 */
async function installed(fields: Fields) {
  const site: Json = await createInstalledWorld({ kinds: ["vpc"] });
  const ec2 = new FakeEc2(site.clock);
  const region = ec2.region();
  site.aws.mount("ec2", ec2.handler);
  const agents = new Set<string>();
  const { handle } = site.aws.requestHandler;
  site.aws.requestHandler.handle = (request: Json) => {
    if (request.headers.authorization.includes("/ec2/")) agents.add(request.headers["user-agent"]);
    return handle(request);
  };
  const publish = (declared: Fields) =>
    site.publish({ "stackhand.yaml": { resources: { net: { kind: "vpc", ...declared } } } });
  async function cloudTrail(userAgent = "aws-cli/2"): Promise<void> {
    await site.clock.sleep(60_000);
    await site.deliver({
      source: "aws.ec2",
      account: "111122223333",
      region: "us-east-1",
      detail: { userAgent },
    });
    await site.settle();
  }
  await publish(fields);
  await site.sweep();
  expect(site.published("resource-changed")).toMatchObject([{ outcome: "created" }]);
  site.events.length = region.writes.length = 0;
  return { site, region, agents, publish, cloudTrail };
}

function routedTable({ inventory }: Json): Json {
  return inventory.tables.find((table: Json) => JSON.stringify(table).includes(EVERYWHERE));
}

describe("a VPC in the bucket", () => {
  it("costs a sweep no execution, write or notice while it is as declared", async () => {
    const { site, region } = await installed(WITH_NAT);
    await site.sweep();
    await site.clock.sleep(DAY);
    await site.sweep();
    expect([site.deploys().length, region.writes, site.events]).toEqual([1, [], []]);
  });

  it("is repaired after someone's call, and our own calls start nothing", async () => {
    const { site, region, agents, cloudTrail } = await installed(PLAIN);
    region.call("DeleteRoute", {
      RouteTableId: routedTable(region).routeTableId,
      DestinationCidrBlock: EVERYWHERE,
    });
    await cloudTrail();
    expect(routedTable(region)).toBeDefined();
    const { size } = site.engine.executions;
    expect(agents.size).toBeGreaterThan(0);
    for (const agent of agents) await cloudTrail(agent);
    expect(site.engine.executions.size).toBe(size);
  });

  it("loses a subnet only after approval, which is asked for once", async () => {
    const { site, region, publish, cloudTrail } = await installed(PLAIN);
    await publish({ ...PLAIN, subnets: [web] });
    await cloudTrail();
    await site.sweep();
    expect([
      site.deploys().length,
      site.published("approval-needed").length,
      region.writes,
    ]).toEqual([2, 1, []]);
    expect((await site.approve(site.published("approval-needed")[0].planId)).ok).toBe(true);
    expect(region.inventory.subnets).toHaveLength(1);
  });

  it("is repaired again once the change by hand that awaited approval is undone", async () => {
    const { site, region, cloudTrail } = await installed(PLAIN);
    region.call("CreateSubnet", {
      VpcId: region.inventory.vpcs[0]!.vpcId,
      CidrBlock: "10.0.9.0/24",
    });
    await cloudTrail();
    await cloudTrail();
    expect([site.deploys().length, site.published("approval-needed").length]).toEqual([2, 1]);
    region.call("DeleteSubnet", { SubnetId: region.inventory.subnets.at(-1)!.subnetId });
    await cloudTrail();
    region.call("DeleteRoute", {
      RouteTableId: routedTable(region).routeTableId,
      DestinationCidrBlock: EVERYWHERE,
    });
    await cloudTrail();
    expect(routedTable(region)).toBeDefined();
  });
});
