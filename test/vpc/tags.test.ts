import { describe, expect, it } from "vitest";
import { importVpcs } from "../../kinds/vpc/import.ts";
import { FakeEc2 } from "../../testkit/fakes/ec2/index.ts";
import type { Tagged } from "../../testkit/fakes/ec2/state.ts";
import { createInstalledWorld } from "../support/installed-world.ts";
import { Rig } from "./rig.ts";
import { named, publicTable, vpcWorld, web } from "./setup.ts";

const cidr = "10.0.0.0/16";
const MARKER = "stackhand:declared";

const allTags = ({ tagSet }: Tagged) =>
  Object.fromEntries(tagSet.map(({ key, value }) => [key, value]));
const ownTags = (part: Tagged) =>
  Object.fromEntries(
    Object.entries(allTags(part)).filter(
      ([key]) => key !== "Name" && !key.startsWith("stackhand:"),
    ),
  );
const numbered = (count: number, prefix = "t") =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}${index}`, "x"]));
const everywhereTagged = (tags?: object) => ({
  cidr,
  internetGateway: true,
  tags,
  subnets: [{ ...web, tags }],
  routeTables: [
    { ...publicTable, tags },
    { main: true, tags },
  ],
});

describe("a tag that the manifest no longer names", () => {
  it("is removed from the VPC, its subnets and its tables, without the ledger", async () => {
    const { apply, command, world, region } = await vpcWorld(
      everywhereTagged({ team: "shop", open: "yes" }),
    );
    const { vpcs, subnets, tables } = region.inventory;
    const parts = [...vpcs, ...subnets, ...tables];
    for (const { tagSet } of parts) tagSet.push({ key: "cost", value: "theirs" });
    world.loseLedger();
    const planned = await command("plan", everywhereTagged({ team: "shop" }), "--check");
    expect(planned.code).toBe(4);
    expect(planned.changes.map(({ properties }) => properties)).toEqual(
      parts.map(() => [{ path: "tags.open", before: "yes" }]),
    );
    const result = await apply(everywhereTagged({ team: "shop" }));
    expect(parts.map(ownTags)).toEqual(parts.map(() => ({ team: "shop", cost: "theirs" })));
    expect(JSON.stringify(result)).not.toContain(MARKER);
    world.loseLedger();
    await apply(everywhereTagged());
    expect(parts.map(ownTags)).toEqual(parts.map(() => ({ cost: "theirs" })));
    expect(JSON.stringify(parts)).not.toContain(MARKER);
  });

  it("stays once someone else has changed its value", async () => {
    const { apply, region, byHand, outputs, sent } = await vpcWorld({
      cidr,
      tags: { team: "shop" },
    });
    byHand("CreateTags", { ResourceId: [outputs.vpcId], Tag: [{ Key: "team", Value: "web" }] });
    expect((await apply({ cidr })).outcome).toBe("unchanged");
    expect([sent(), ownTags(region.inventory.vpcs[0])]).toEqual([[], { team: "web" }]);
  });

  it("stays under $keep, and goes when that line does", async () => {
    const { apply, region, world, sent } = await vpcWorld(everywhereTagged({ team: "shop" }));
    const keeping = { team: { $keep: "yes" }, never: { $keep: true } };
    expect((await apply(everywhereTagged(keeping))).outcome).toBe("unchanged");
    expect(sent()).toEqual([]);
    await apply(everywhereTagged({ ...keeping, more: "1" }));
    expect(ownTags(named(region.inventory.subnets, "web"))).toEqual({ team: "shop", more: "1" });
    world.loseLedger();
    await apply(everywhereTagged());
    expect(ownTags(named(region.inventory.subnets, "web"))).toEqual({});
  });

  it("returns to the resource's name if it is Name", async () => {
    const fields = (tags?: object) => ({ cidr, tags, subnets: [{ ...web, tags }] });
    const { apply, region } = await vpcWorld(fields({ Name: "Shop" }));
    await apply(fields());
    expect(
      [...region.inventory.vpcs, ...region.inventory.subnets].map((part) => allTags(part).Name),
    ).toEqual(["net", "web"]);
  });

  it("goes by the ledger if it was there before it was declared, which wrote nothing", async () => {
    const { apply, region, byHand, sent } = await vpcWorld();
    const id = byHand("CreateVpc", { CidrBlock: cidr }, "vpc", { team: "shop", cost: "theirs" });
    expect((await apply({ id, tags: { team: "shop" } })).outcome).toBe("unchanged");
    expect((await apply({ id, tags: { team: "shop" } })).outcome).toBe("unchanged");
    expect(sent()).toEqual([]);
    await apply({ id });
    expect(allTags(region.inventory.vpcs[0])).toEqual({ cost: "theirs" });
  });

  it.each([1, 2])("goes although the run dies after write %i", async (dieAt) => {
    const rig = new Rig();
    await rig.sync({ cidr, tags: { old: "1", stays: "1" } });
    expect(await rig.sync({ cidr, tags: { stays: "1", fresh: "1" } }, dieAt)).toBeUndefined();
    rig.notes = undefined;
    await rig.sync({ cidr, tags: { fresh: "1" } });
    expect(ownTags(rig.ec2.region().inventory.vpcs[0])).toEqual({ fresh: "1" });
    await rig.sync({ cidr });
    expect(ownTags(rig.ec2.region().inventory.vpcs[0])).toEqual({});
  });
});

describe("EC2's limits", () => {
  it("leave room to mark as many tags as fit, and to swap them all", async () => {
    const { apply, region, world } = await vpcWorld({ cidr, tags: numbered(47) });
    world.loseLedger();
    expect((await apply({ cidr, tags: numbered(47, "u") })).outcome).toBe("updated");
    expect(ownTags(region.inventory.vpcs[0])).toEqual(numbered(47, "u"));
  });

  it("give the marker's room to a declared tag, which the ledger then covers", async () => {
    const { apply, region } = await vpcWorld({ cidr, tags: numbered(47) });
    expect(await apply({ cidr, tags: numbered(48) })).toMatchObject({
      outcome: "updated",
      warnings: [expect.stringContaining("no room")],
    });
    await apply({ cidr });
    expect(ownTags(region.inventory.vpcs[0])).toEqual({});
  });
});

it("a deploy execution undoes no tag, and its own outlive the manifest's", async () => {
  const site = await createInstalledWorld({ kinds: ["vpc"] });
  const ec2 = new FakeEc2(site.clock);
  site.aws.mount("ec2", ec2.handler);
  const rollOut = (tags?: object) =>
    site.execute("rollout", { resources: { net: { kind: "vpc", cidr, tags } } });
  await rollOut({ team: "shop" });
  await site.execute("deploy", { kind: "vpc", name: "net", tags: { hotfix: "1" } });
  expect(ownTags(ec2.region().inventory.vpcs[0])).toEqual({ team: "shop", hotfix: "1" });
  site.ports.ledger.items.clear();
  await rollOut();
  expect(ownTags(ec2.region().inventory.vpcs[0])).toEqual({ hotfix: "1" });
});

it("an import leaves the marker out, and changes nothing", async () => {
  const rig = new Rig();
  await rig.sync(everywhereTagged({ team: "shop", Name: "Shop" }));
  const { net } = (await importVpcs(rig.aws(), {})).vpcs;
  expect(JSON.stringify(net)).not.toContain(MARKER);
  expect(await rig.sync(net)).toMatchObject({ outcome: "unchanged" });
});
