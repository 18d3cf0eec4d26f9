import { describe, expect, it } from "vitest";
import { importVpcs } from "../../kinds/vpc/import.ts";
import { Rig } from "./rig.ts";
import { app, everywhere, PLAIN, vpcWorld, web, WITH_NAT } from "./setup.ts";

const CidrBlock = "10.0.0.0/16";
const STACK = { "aws:cloudformation:stack-name": "legacy" };

describe("finding the VPC", () => {
  it("makes no second one for a manifest with no tags and host bits in its CIDR, even without the ledger", async () => {
    const { apply, world, region } = await vpcWorld({ cidr: "10.0.3.4/16" });
    world.loseLedger();
    expect(await apply({ cidr: "10.0.3.4/16" })).toMatchObject({ outcome: "unchanged" });
    expect(region.writes.map(({ action }) => action)).toEqual(["CreateVpc"]);
  });

  it("makes no second NAT gateway or address, even without the ledger", async () => {
    const { apply, world, sent } = await vpcWorld(WITH_NAT);
    world.loseLedger();
    expect(await apply(WITH_NAT)).toMatchObject({ outcome: "unchanged" });
    expect(sent()).toEqual([]);
  });

  it("adopts one by its name and CIDR, and still finds it after its Name changes", async () => {
    const { apply, byHand, world, region } = await vpcWorld();
    const id = byHand("CreateVpc", { CidrBlock }, "vpc", { Name: "net" });
    expect(await apply({ cidr: CidrBlock })).toMatchObject({ code: 0, id });
    byHand("CreateTags", { ResourceId: [id], Tag: [{ Key: "Name", Value: "Shop" }] });
    world.loseLedger();
    expect(await apply({ cidr: CidrBlock })).toMatchObject({ outcome: "unchanged", id });
    expect(region.inventory.vpcs).toHaveLength(1);
  });

  it("adopts one by id, and its nameless table by a subnet", async () => {
    const { apply, byHand, sent } = await vpcWorld();
    const id = byHand("CreateVpc", { CidrBlock });
    const table = byHand("CreateRouteTable", { VpcId: id });
    byHand("AssociateRouteTable", {
      RouteTableId: table,
      SubnetId: byHand("CreateSubnet", { VpcId: id, CidrBlock: web.cidr }),
    });
    expect(await apply({ id, routeTables: [{ subnets: [web.cidr] }] })).toMatchObject({
      outcome: "unchanged",
      id,
    });
    const { outputs } = await apply({ id, routeTables: [{ name: "public", subnets: [web.cidr] }] });
    expect(outputs.routeTables).toEqual({ public: table });
    expect(sent()).toEqual(["CreateTags"]);
  });

  it("takes a name's wildcards literally, and a namesake with another CIDR for a stranger", async () => {
    const { apply, byHand } = await vpcWorld();
    byHand("CreateVpc", { CidrBlock }, "vpc", { Name: "network" });
    const namesake = byHand("CreateVpc", { CidrBlock: "10.9.0.0/16" }, "vpc", { Name: "net*" });
    expect(
      await apply({ name: "net*", cidr: CidrBlock, state: "absent", allowDestroy: true }),
    ).toMatchObject({ outcome: "unchanged", warnings: [expect.stringContaining(namesake)] });
  });

  it("refuses two matches, an unknown id, a changed CIDR and a stack's VPC", async () => {
    const { apply, byHand, region } = await vpcWorld();
    const twins = [1, 2].map(() => byHand("CreateVpc", { CidrBlock }, "vpc", { Name: "net" }));
    const owned = byHand("CreateVpc", { CidrBlock }, "vpc", STACK);
    const refusal = async (fields: object) =>
      (await apply({ ...PLAIN, allowDestroy: true, ...fields })).error;
    expect(await refusal({})).toMatchObject({
      code: "AmbiguousMatch",
      message: expect.stringContaining(twins.join(" and ")),
    });
    expect(await refusal({ id: "vpc-404" })).toMatchObject({ code: "VpcNotFound" });
    expect(await refusal({ id: twins[0], cidr: "10.0.0.0/17" })).toMatchObject({
      message: expect.stringContaining("cannot change"),
    });
    expect(await refusal({ id: owned })).toMatchObject({
      code: "OwnedByStack",
      message: expect.stringContaining("legacy"),
    });
    expect(await refusal({ id: owned, state: "absent" })).toMatchObject({ code: "OwnedByStack" });
    expect(region.writes).toHaveLength(3);
  });

  it("refuses two resources that adopt one id", async () => {
    const { world, outputs } = await vpcWorld(PLAIN);
    const adopting = (team: string) => ({ kind: "vpc", id: outputs.vpcId, tags: { team } });
    world.declare({ one: adopting("a"), two: adopting("b") });
    expect(await world.apply()).toMatchObject({
      code: 2,
      error: { message: expect.stringContaining("both adopt") },
    });
  });

  it("never takes a denied read for absence", async () => {
    const { apply, world, sent } = await vpcWorld(PLAIN);
    for (const action of ["DescribeVpcs", "DescribeRouteTables", "DescribeInternetGateways"]) {
      world.aws.settings.deny = [action];
      expect(await apply(PLAIN)).toMatchObject({ code: 1, outcome: "failed", changed: false });
      expect(sent()).toEqual([]);
    }
  });
});

describe("what a stack owns inside the VPC", () => {
  it("stays out of the lists and the outputs, and stops a deletion", async () => {
    const { apply, byHand, outputs, sent } = await vpcWorld(PLAIN);
    const id = byHand(
      "CreateSubnet",
      { VpcId: outputs.vpcId, CidrBlock: "10.0.9.0/24" },
      "subnet",
      STACK,
    );
    const table = byHand("CreateRouteTable", { VpcId: outputs.vpcId }, "route-table", STACK);
    byHand("AssociateRouteTable", { RouteTableId: table, SubnetId: outputs.subnets.app });
    byHand("AssociateRouteTable", { RouteTableId: outputs.routeTables.public, SubnetId: id });
    const result = await apply({ ...PLAIN, allowDestroy: true });
    expect(result).toMatchObject({ outcome: "unchanged", outputs, warnings: { length: 2 } });
    const renaming = { subnets: [web, app, { name: "mine", cidr: "10.0.9.0/24" }] };
    const poaching = { routeTables: [{ name: "public", subnets: ["web", "app"] }] };
    for (const fields of [renaming, poaching, { state: "absent" as const }]) {
      expect(await apply({ ...fields, allowDestroy: true })).toMatchObject({
        outcome: "failed",
        error: { code: "OwnedByStack" },
      });
      expect(sent()).toEqual([]);
    }
  });
});

describe("import", () => {
  it("gives entries for untidy networks that a plan leaves unchanged", async () => {
    const rig = new Rig();
    await rig.sync({ ...WITH_NAT, name: "Shop (prod)" });
    const region = rig.ec2.region();
    const { subnets, tables, nats, vpcs } = region.inventory;
    for (const part of [...subnets, ...tables]) part.tagSet = [{ key: "Name", value: "same" }];
    nats[0]!.tagSet = [];
    tables[1]!.routeSet.push({
      destinationCidrBlock: "8.8.8.0/24",
      natGatewayId: "nat-00000404",
      origin: "CreateRoute",
      state: "blackhole",
    });
    const TagSpecification = [
      { ResourceType: "vpc", Tag: [{ Key: "aws:cloudformation:stack-name", Value: "legacy" }] },
    ];
    region.call("CreateVpc", { CidrBlock, TagSpecification });
    region.call("CreateVpc", { CidrBlock, InstanceTenancy: "dedicated" });

    const entries = (await importVpcs(rig.aws(), {})).vpcs;
    expect(Object.keys(entries)).toEqual(["Shop-prod", vpcs[2]!.vpcId]);
    expect(entries["Shop-prod"]?.routeTables).toContainEqual(
      expect.objectContaining({ routes: [everywhere(nats[0]!.natGatewayId)] }),
    );
    const { world, ec2 } = await vpcWorld();
    Object.assign(ec2.region().inventory, region.inventory);
    world.declare(entries);
    const { resources, code } = await world.plan("--check");
    expect(Object.values(resources)).toMatchObject([{ action: "none" }, { action: "none" }]);
    expect(code).toBe(0);
  });
});
