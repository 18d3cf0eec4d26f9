import { describe, expect, it } from "vitest";
import { VPC_ACTIONS } from "../../kinds/vpc/rights.ts";
import { pictureOf } from "./picture.ts";
import {
  app,
  everywhere,
  named,
  PLAIN,
  privateTable,
  publicTable,
  vpcWorld,
  web,
  WITH_NAT,
} from "./setup.ts";

describe("making a network", () => {
  it("gives the ids as outputs and describes the parts", async () => {
    const { apply, region } = await vpcWorld();
    const result = await apply({ ...WITH_NAT, subnets: [app, web], tags: { team: "shop" } });
    const { vpcs, subnets, tables, nats, gateways } = region.inventory;
    const [appId, webId] = [named(subnets, "app").subnetId, named(subnets, "web").subnetId];
    expect(result).toMatchObject({
      code: 0,
      outcome: "created",
      changed: true,
      id: vpcs[0]!.vpcId,
    });
    expect(result.outputs).toEqual({
      vpcId: vpcs[0]!.vpcId,
      internetGatewayId: gateways[0]!.internetGatewayId,
      subnetIds: [appId, webId],
      subnets: { app: appId, web: webId },
      routeTables: {
        public: named(tables, "public").routeTableId,
        private: named(tables, "private").routeTableId,
      },
      natGateways: { out: nats[0]!.natGatewayId },
    });
    expect(result.vpc).toMatchObject({
      cidr: "10.0.0.0/16",
      region: "us-east-1",
      state: "available",
      tags: { team: "shop" },
    });
    expect(result.subnets).toMatchObject([web, app]);
    expect(result.routeTables).toContainEqual(
      expect.objectContaining({ name: "private", subnets: [appId] }),
    );
  });

  it("takes at most 50 calls for twelve subnets and four tables, and at most 8 to see that nothing changed", async () => {
    const { apply, world } = await vpcWorld();
    const subnets = Array.from({ length: 12 }, (_, index) => ({
      cidr: `10.0.${index}.0/24`,
      az: "us-east-1a",
    }));
    const routeTables = [0, 3, 6, 9].map((from) => ({
      subnets: subnets.slice(from, from + 3).map(({ cidr }) => cidr),
      routes: [everywhere("igw")],
    }));
    expect(await apply({ ...PLAIN, subnets, routeTables })).toMatchObject({ outcome: "created" });
    expect(world.aws.count()).toBeLessThanOrEqual(50);
    expect(await apply({ ...PLAIN, subnets, routeTables })).toMatchObject({
      outcome: "unchanged",
      changed: false,
    });
    expect(world.aws.count()).toBeLessThanOrEqual(8);
  });

  it("waits for a NAT gateway in the state machine, and fills its table before the subnet joins", async () => {
    const { region, world, outputs } = await vpcWorld(WITH_NAT);
    const [nat] = region.writes.filter(({ action }) => action === "CreateNatGateway");
    const filling = region.writes.filter(
      ({ input }) => input.RouteTableId === outputs.routeTables.private,
    );
    expect(filling.map(({ action }) => action)).toEqual(["CreateRoute", "AssociateRouteTable"]);
    expect(filling[0]!.at - nat!.at).toBeGreaterThanOrEqual(100_000);
    expect(
      world.history.filter(({ data }) => data?.status === "waiting for NAT gateways"),
    ).not.toEqual([]);
  });

  it("with wait: false, ends once the last call is made", async () => {
    const { apply, region } = await vpcWorld();
    expect(await apply({ ...WITH_NAT, routeTables: [publicTable], wait: false })).toMatchObject({
      code: 0,
      outcome: "started",
    });
    expect(region.inventory.nats).toMatchObject([{ state: "pending" }]);
  });

  it("feeds its id to a stack", async () => {
    const { world, region } = await vpcWorld();
    const template = {
      Parameters: { Vpc: { Type: "String" }, Web: { Type: "String" } },
      Resources: { Q: { Type: "AWS::SQS::Queue" } },
    };
    const parameters = { Vpc: { $output: "net.vpcId" }, Web: { $output: "net.subnets.web" } };
    world.write({ "app.json": template });
    world.declare({
      net: { kind: "vpc", ...PLAIN },
      app: { kind: "stack", template: "app.json", parameters },
    });
    expect(await world.apply()).toMatchObject({ ok: true });
    const { vpcId, subnetId } = named(region.inventory.subnets, "web");
    expect(world.cfn.stack("app")?.parameters).toEqual({ Vpc: vpcId, Web: subnetId });
  });
});

describe("omitted and empty", () => {
  it("leaves hand-made tables, subnets and gateways alone when their sections are omitted", async () => {
    const { apply, byHand, sent, outputs } = await vpcWorld(WITH_NAT);
    byHand("CreateRouteTable", { VpcId: outputs.vpcId });
    expect(await apply({ cidr: "10.0.0.0/16", allowDestroy: true })).toMatchObject({
      outcome: "unchanged",
      changed: false,
      outputs,
    });
    expect(sent()).toEqual([]);
  });

  it("removes every table but the main one for an empty list", async () => {
    const { apply, region } = await vpcWorld(PLAIN);
    expect(await apply({ routeTables: [], allowDestroy: true })).toMatchObject({
      outcome: "updated",
      changed: true,
    });
    expect(pictureOf(region.inventory)).toMatchObject({
      tables: ["main [] "],
      subnets: { length: 2 },
      gateways: [1],
    });
  });

  it("leaves a table's routes and subnets alone when the entry omits them", async () => {
    const { apply } = await vpcWorld(PLAIN);
    expect(await apply({ routeTables: [{ name: "public" }] })).toMatchObject({
      outcome: "unchanged",
    });
  });

  it("sets an empty tag, and removes one that is null", async () => {
    const { apply } = await vpcWorld({ ...PLAIN, tags: { keep: "1", drop: "2", edit: "3" } });
    const { vpc } = await apply({ tags: { keep: "1", drop: null, edit: "", never: null } });
    expect(vpc.tags).toEqual({ Name: "net", "stackhand:name": "net", keep: "1", edit: "" });
  });
});

describe("keeping traffic flowing", () => {
  it("retargets a route with one call", async () => {
    const { apply, sent } = await vpcWorld(PLAIN);
    await apply({
      routeTables: [{ ...publicTable, routes: [everywhere("tgw-0b2")] }],
      allowDestroy: true,
    });
    expect(sent()).toEqual(["ReplaceRoute"]);
  });

  it("fills a new table, moves the subnet with one call, and only then changes the table that it left", async () => {
    const { apply, sent } = await vpcWorld({
      ...PLAIN,
      routeTables: [{ name: "public", subnets: ["web", "app"], routes: [] }],
    });
    const result = await apply({
      routeTables: [publicTable, { ...privateTable, routes: [everywhere("tgw-0b2")] }],
    });
    expect(result.outcome).toBe("updated");
    expect(sent()).toEqual([
      "CreateRouteTable",
      "CreateRoute",
      "ReplaceRouteTableAssociation",
      "CreateRoute",
    ]);
  });

  it("builds a moved NAT gateway and routes to it before the old one goes", async () => {
    const { apply, sent, region } = await vpcWorld(WITH_NAT);
    const moved = { ...WITH_NAT, natGateways: [{ name: "out", subnet: "app" }] };
    const { planId } = await apply(moved);
    expect(await apply(moved, "--approve", planId)).toMatchObject({ outcome: "updated" });
    expect(sent()).toEqual([
      "AllocateAddress",
      "CreateNatGateway",
      "ReplaceRoute",
      "DeleteNatGateway",
      "ReleaseAddress",
    ]);
    expect(pictureOf(region.inventory)).toMatchObject({
      nats: ["out 10.0.2.0/24 available"],
      addresses: 1,
    });
  });

  it("keeps a NAT gateway's address when its subnet is replaced, and when it is renamed", async () => {
    const { apply, region, sent } = await vpcWorld(WITH_NAT);
    const { publicIp } = region.inventory.addresses[0]!;
    const moved = { ...WITH_NAT, subnets: [{ ...web, az: "us-east-1c" }, app] };
    expect(await apply({ ...moved, allowDestroy: true })).toMatchObject({
      outcome: "updated",
      natGateways: [{ publicIp }],
    });
    const renamed = await apply({ natGateways: [{ name: "egress", subnet: "web" }] });
    expect(renamed.natGateways).toMatchObject([{ name: "egress", publicIp }]);
    expect(sent()).toEqual(["CreateTags", "CreateTags"]);
    const back = {
      subnets: [web, app],
      natGateways: [{ name: "egress", subnet: "web" }],
      allowDestroy: true,
    };
    expect(await apply(back)).toMatchObject({ outcome: "updated", natGateways: [{ publicIp }] });
  });

  it("repairs a black hole without approval", async () => {
    const { apply, byHand, region, outputs, world } = await vpcWorld(WITH_NAT);
    const before = pictureOf(region.inventory);
    byHand("DeleteNatGateway", { NatGatewayId: outputs.natGateways.out });
    await world.clock.sleep(60_000);
    expect(pictureOf(region.inventory).tables.join()).toContain("blackhole");
    expect(await apply(WITH_NAT)).toMatchObject({ outcome: "updated" });
    expect(pictureOf(region.inventory)).toEqual(before);
  });

  it("warns of a black hole whose declared target is itself gone", async () => {
    const fields = { ...PLAIN, routeTables: [{ ...publicTable, routes: [everywhere("i-0c3")] }] };
    const { apply, region } = await vpcWorld(fields);
    region.inventory.targets = [];
    expect(await apply(fields)).toMatchObject({
      outcome: "unchanged",
      warnings: [expect.stringContaining("i-0c3 is stopped")],
    });
  });

  it("leaves local, propagated and gateway-endpoint routes alone", async () => {
    const { apply, region, sent } = await vpcWorld(PLAIN);
    const { routeSet } = named(region.inventory.tables, "public");
    routeSet[0] = {
      destinationCidrBlock: "10.0.0.0/16",
      networkInterfaceId: "eni-1",
      origin: "CreateRouteTable",
      state: "active",
    };
    routeSet.push(
      {
        destinationPrefixListId: "pl-63a5400a",
        gatewayId: "vpce-1",
        origin: "CreateRoute",
        state: "active",
      },
      {
        destinationCidrBlock: "172.16.0.0/12",
        gatewayId: "vgw-0d4",
        origin: "EnableVgwRoutePropagation",
        state: "active",
      },
    );
    expect(await apply({ ...PLAIN, allowDestroy: true })).toMatchObject({ outcome: "unchanged" });
    await apply({
      routeTables: [
        {
          ...publicTable,
          routes: [everywhere("igw"), { destination: "172.16.0.0/12", target: "pcx-0a1" }],
        },
      ],
    });
    expect(sent()).toEqual(["CreateRoute"]);
  });

  it("makes a filled table the main one", async () => {
    const { apply, sent, region } = await vpcWorld(PLAIN);
    const routeTables = [
      {
        ...publicTable,
        main: true,
        routes: [everywhere("igw"), { destination: "::/0", target: "igw" }],
      },
    ];
    expect(await apply({ routeTables, allowDestroy: ["routeTables"] })).toMatchObject({
      outcome: "updated",
    });
    expect(sent()).toEqual(["CreateRoute", "ReplaceRouteTableAssociation", "DeleteRouteTable"]);
    expect(pictureOf(region.inventory).tables).toEqual([
      "main [10.0.1.0/24] 0.0.0.0/0>igw active, ::/0>igw active",
    ]);
  });
});

describe("looking without touching", () => {
  it("shows the same difference in plan and drift", async () => {
    const { command, byHand, outputs, sent } = await vpcWorld(PLAIN);
    expect(await command("drift", PLAIN)).toMatchObject({ code: 0, drift: "in-sync" });
    byHand("DeleteRoute", {
      RouteTableId: outputs.routeTables.public,
      DestinationCidrBlock: "0.0.0.0/0",
    });
    const planned = await command("plan", PLAIN);
    expect(planned).toMatchObject({
      action: "update",
      outputs,
      changes: [{ action: "add", path: "routeTables/public/routes/0.0.0.0/0" }],
    });
    expect(sent()).toEqual([]);
    expect(await command("drift", PLAIN)).toMatchObject({
      code: 4,
      drift: "drifted",
      changes: planned.changes,
    });
    expect(await command("drift", { ...PLAIN, name: "other" })).toMatchObject({ drift: "absent" });
  });

  it("reads every page, with only the actions that it asks IAM for", async () => {
    const { apply, ec2, world } = await vpcWorld();
    const used = new Set<string>();
    world.aws.intercept = ({ service, action }) =>
      void (service === "ec2" && action.startsWith("Describe") && used.add(`ec2:${action}`));
    ec2.settings.pageSize = 1;
    await apply({ ...WITH_NAT, dnsHostnames: true });
    expect(await apply(WITH_NAT)).toMatchObject({ outcome: "unchanged" });
    expect(await apply({ state: "absent", allowDestroy: true })).toMatchObject({
      outcome: "deleted",
    });
    expect([...used].toSorted()).toEqual(VPC_ACTIONS.read);
  });
});
