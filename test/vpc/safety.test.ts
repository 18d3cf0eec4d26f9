import { describe, expect, it } from "vitest";
import type { Change } from "../../core/results/results.ts";
import type { Fields } from "./networks.ts";
import { pictureOf } from "./picture.ts";
import {
  app,
  everywhere,
  PLAIN,
  privateTable,
  publicTable,
  vpcWorld,
  web,
  WITH_NAT,
} from "./setup.ts";

const lost = (changes: Change[]) =>
  changes.filter(({ destructive }) => destructive).map(({ action, path }) => `${action} ${path}`);

describe("approval", () => {
  it.each<[string[], Fields]>([
    [["remove subnets/app"], { subnets: [web] }],
    [["replace subnets/app"], { subnets: [web, { ...app, az: "us-east-1c" }] }],
    [["remove routeTables/private"], { routeTables: [publicTable] }],
    [
      ["remove routeTables/public/routes/0.0.0.0/0"],
      { routeTables: [{ ...publicTable, routes: [] }, privateTable] },
    ],
    [
      ["replace routeTables/private/routes/0.0.0.0/0"],
      { routeTables: [publicTable, { ...privateTable, routes: [everywhere("igw")] }] },
    ],
    [
      ["remove routeTables/private/subnets/10.0.2.0/24"],
      { routeTables: [publicTable, { ...privateTable, subnets: [] }] },
    ],
    [
      ["remove natGateways/out", "remove internetGateway", "remove natGateways/out/address"],
      { natGateways: [], internetGateway: false },
    ],
  ])("is needed to %j, and then carries it out", async (losses, fields) => {
    const { apply, sent } = await vpcWorld(WITH_NAT);
    const held = await apply({ ...fields, tags: { also: "this" } });
    expect(held).toMatchObject({ code: 3, outcome: "needs-approval", changed: false });
    expect(lost(held.changes)).toEqual(losses);
    expect(sent()).toEqual([]);
    expect(
      await apply({ ...fields, tags: { also: "this" } }, "--approve", held.planId),
    ).toMatchObject({ outcome: "updated" });
  });

  it("lets through only what allowDestroy names", async () => {
    const { apply } = await vpcWorld({ ...PLAIN, routeTables: [] });
    expect(await apply({ subnets: [], allowDestroy: [app.cidr] })).toMatchObject({
      outcome: "needs-approval",
    });
    expect(await apply({ subnets: [web], allowDestroy: [app.cidr] })).toMatchObject({
      outcome: "updated",
    });
  });

  it("does not cover a subnet that appears between the plan and the first write", async () => {
    const { apply, world, byHand, outputs, sent } = await vpcWorld(PLAIN);
    const { planId } = await apply({ subnets: [web] });
    let reads = 0;
    world.aws.intercept = ({ action }) => {
      if (action === "DescribeNetworkInterfaces" && ++reads === 1)
        byHand("CreateSubnet", { VpcId: outputs.vpcId, CidrBlock: "10.0.7.0/24" });
    };
    const result = await apply({ subnets: [web] }, "--approve", planId);
    expect(result).toMatchObject({
      outcome: "needs-approval",
      changed: false,
      reason: expect.stringContaining("10.0.7.0/24"),
    });
    expect(sent()).toEqual([]);
  });
});

describe("before the first write", () => {
  it.each<[string, Fields]>([
    ["outside the VPC", { subnets: [web, app, { cidr: "10.5.0.0/24" }] }],
    ["there is no zone us-east-1z", { subnets: [web, { ...app, az: "us-east-1z" }] }],
    ["there is no subnet db", { routeTables: [{ name: "t", subnets: ["db"] }] }],
    ["is listed twice", { routeTables: [{ subnets: ["web"] }, { subnets: [web.cidr] }] }],
    [
      "goes to nat-x, which will not exist",
      { routeTables: [{ ...publicTable, routes: [everywhere("nat-x")] }] },
    ],
    [
      "goes to igw-404, which will not exist",
      { routeTables: [{ ...publicTable, routes: [everywhere("igw-404")] }] },
    ],
    [
      "the VPC's local route",
      {
        routeTables: [{ ...publicTable, routes: [{ destination: "10.0.0.0/16", target: "igw" }] }],
      },
    ],
    ["cannot go while nat-", { subnets: [app] }],
    ["the internet gateway cannot go", { internetGateway: false }],
    ["dedicated", { tenancy: "dedicated" }],
  ])("refuses what does not fit the deployed network: %s", async (message, fields) => {
    const { apply, sent } = await vpcWorld(WITH_NAT);
    const result = await apply({ ...fields, tags: { also: "this" }, allowDestroy: true });
    expect(result).toMatchObject({
      code: 2,
      changed: false,
      error: { message: expect.stringContaining(message) },
    });
    expect(sent()).toEqual([]);
  });

  it("names the file and line of a bad CIDR, with no call at all", async () => {
    const { world } = await vpcWorld();
    const lines = [
      "resources:",
      "  net:",
      "    kind: vpc",
      "    subnets:",
      "      - cidr: 10.0.0.0/23",
      "      - cidr: 10.0.1.0/24",
    ];
    world.write({ "stackhand.yaml": lines.join("\n") });
    expect(await world.apply()).toMatchObject({
      code: 2,
      error: { message: expect.stringContaining("stackhand.yaml:6") },
    });
    expect(world.aws.calls.filter(({ service }) => service === "ec2")).toEqual([]);
  });
});

describe("state: absent", () => {
  it("needs approval, releases only our own addresses, and is unchanged the second time", async () => {
    const { apply, byHand, region } = await vpcWorld(WITH_NAT);
    const theirs = byHand("AllocateAddress", {});
    const held = await apply({ state: "absent" });
    expect(lost(held.changes)).toEqual(
      expect.arrayContaining(["remove vpc", "remove subnets/web", "remove natGateways/out"]),
    );
    expect(await apply({ state: "absent" }, "--approve", held.planId)).toMatchObject({
      code: 0,
      outcome: "deleted",
      changed: true,
    });
    expect(region.inventory).toMatchObject({
      vpcs: [],
      gateways: [],
      addresses: [{ allocationId: theirs }],
    });
    expect(await apply({ state: "absent" })).toMatchObject({ code: 0, outcome: "unchanged" });
  });

  it("names whatever blocks it, and leaves the network whole", async () => {
    const { apply, region, outputs, sent } = await vpcWorld(WITH_NAT);
    const { vpcId, subnets } = outputs;
    region.inventory.interfaces.push({
      networkInterfaceId: "eni-7",
      vpcId,
      subnetId: subnets.app,
      attachment: { instanceId: "i-7" },
    });
    region.inventory.groups.push({ groupId: "sg-8", groupName: "db", vpcId });
    const { outcome, changed, error } = await apply({ state: "absent", allowDestroy: true });
    expect([outcome, changed, error.code]).toEqual(["failed", false, "NetworkInUse"]);
    expect(error.causes).toMatchObject([
      { path: "eni-7", reason: `i-7 is in ${subnets.app}` },
      { path: "sg-8" },
    ]);
    expect(sent()).toEqual([]);
  });

  it("spares an address of ours that someone has moved to their own interface", async () => {
    const { apply, byHand, region, outputs, world } = await vpcWorld(WITH_NAT);
    byHand("DeleteNatGateway", { NatGatewayId: outputs.natGateways.out });
    await world.clock.sleep(60_000);
    region.inventory.addresses[0]!.networkInterfaceId = "eni-elsewhere";
    expect(await apply({ state: "absent", allowDestroy: true })).toMatchObject({
      outcome: "deleted",
    });
    expect(region.inventory.addresses).toHaveLength(1);
  });
});

describe("faults", () => {
  it.each(["lose-reply", "error"] as const)(
    "ends as created, with no twins, when the first of every write meets %s",
    async (fault) => {
      const clean = await vpcWorld({ ...WITH_NAT, ipv6: true });
      const { apply, world, region, ec2 } = await vpcWorld();
      const met = new Set<string>();
      ec2.settings.readLagSeconds = 20;
      world.aws.intercept = ({ service, action }) =>
        service === "ec2" && !action.startsWith("Describe") && !met.has(action) && met.add(action)
          ? fault
          : undefined;
      expect(await apply({ ...WITH_NAT, ipv6: true })).toMatchObject({
        outcome: "created",
        changed: true,
      });
      expect(pictureOf(region.inventory)).toEqual(pictureOf(clean.region.inventory));
    },
  );

  it("reports a failed NAT gateway with EC2's reason, and the next run takes its address", async () => {
    const { apply, ec2, sent } = await vpcWorld();
    ec2.settings.natFailure = "Subnet has insufficient free addresses";
    const causes = [{ path: "natGateways/out", reason: ec2.settings.natFailure }];
    expect(await apply(WITH_NAT)).toMatchObject({
      outcome: "failed",
      changed: true,
      error: { code: "NatGatewayFailed", causes },
    });
    ec2.settings.natFailure = undefined;
    expect(await apply(WITH_NAT)).toMatchObject({ outcome: "updated" });
    expect(sent()).toEqual(["CreateNatGateway", "CreateRoute", "AssociateRouteTable"]);
  });

  it("does not release the address of a NAT gateway that shows none", async () => {
    const { apply, region } = await vpcWorld(WITH_NAT);
    region.inventory.nats[0]!.natGatewayAddressSet = [];
    delete region.inventory.addresses[0]!.networkInterfaceId;
    expect(await apply({ ...WITH_NAT, allowDestroy: true })).toMatchObject({
      outcome: "unchanged",
    });
  });

  it("clears away an unused twin of its own table, but refuses to choose between two in use", async () => {
    const { apply, byHand, outputs, sent } = await vpcWorld(PLAIN);
    byHand("CreateRouteTable", { VpcId: outputs.vpcId }, "route-table", {
      "stackhand:name": "public",
    });
    expect(await apply(PLAIN)).toMatchObject({ outcome: "updated", outputs });
    expect(sent()).toEqual(["DeleteRouteTable"]);
    byHand("CreateRouteTable", { VpcId: outputs.vpcId }, "route-table", { Name: "public" });
    expect(await apply({ ...PLAIN, allowDestroy: true })).toMatchObject({
      changed: false,
      error: { code: "AmbiguousMatch" },
    });
  });

  it("removes nothing when what should replace it fails", async () => {
    const { apply, sent } = await vpcWorld(PLAIN);
    const routeTables = [{ name: "new", routes: [everywhere("pcx-404")] }];
    const result = await apply({ subnets: [web], routeTables, allowDestroy: true });
    expect(result).toMatchObject({
      outcome: "failed",
      changed: true,
      error: { causes: [{ path: "routeTables/new/routes/0.0.0.0/0" }] },
    });
    expect(sent().filter((action) => !action.startsWith("Create"))).toEqual([]);
  });

  it("says that nothing changed when the first write is denied", async () => {
    const { apply, world } = await vpcWorld();
    world.aws.settings.deny = ["CreateVpc"];
    expect(await apply(PLAIN)).toMatchObject({ code: 1, outcome: "failed", changed: false });
    world.aws.settings.deny = [];
    const started = world.clock.now();
    expect(await apply(PLAIN)).toMatchObject({ outcome: "created" });
    expect(world.clock.now() - started).toBeLessThan(10_000);
  });

  it("fails, rather than succeeds, when something keeps undoing a change", async () => {
    const { apply, world, region } = await vpcWorld(PLAIN);
    world.aws.intercept = () => void (region.inventory.subnets[0]!.mapPublicIpOnLaunch = false);
    const result = await apply({
      subnets: [web, app].map((subnet) => ({ ...subnet, publicIps: true })),
    });
    expect(result).toMatchObject({ outcome: "failed", error: { code: "NetworkUnsettled" } });
  });

  it("times out on a slow NAT gateway, and the next run follows that same one", async () => {
    const { apply, ec2, region } = await vpcWorld();
    ec2.settings.natCreateSeconds = 400;
    expect(await apply({ ...WITH_NAT, timeoutMinutes: 2 })).toMatchObject({
      outcome: "timed-out",
      changed: true,
    });
    expect(await apply(WITH_NAT)).toMatchObject({ outcome: "updated" });
    expect(region.inventory.nats).toHaveLength(1);
  });

  it("builds two hundred subnets under throttling, in rounds that a Lambda can finish", async () => {
    const { apply, world, region } = await vpcWorld();
    Object.assign(world.aws.settings, { ratePerSecond: 2, burst: 10 });
    const subnets = Array.from({ length: 200 }, (_, index) => ({ cidr: `10.0.${index}.0/24` }));
    expect(await apply({ cidr: "10.0.0.0/16", subnets })).toMatchObject({ outcome: "created" });
    expect(region.inventory.subnets).toHaveLength(200);
    expect(
      world.history.filter(
        ({ data }) =>
          data?.next === "vpc-sync" && !data.stepState.confirming && data.stepState.changed,
      ),
    ).not.toEqual([]);
  });
});

it.each(["InvalidNetworkInterfaceID.NotFound", "AuthFailure"])(
  "an address is released although EC2 first answers %s",
  async (code) => {
    const { apply, ec2, region } = await vpcWorld(WITH_NAT);
    ec2.settings.releaseError = code;
    expect((await apply({ state: "absent", allowDestroy: true })).outcome).toBe("deleted");
    expect(region.inventory.addresses).toEqual([]);
  },
);
