import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { importVpcs } from "../../kinds/vpc/import.ts";
import { networks, type Fields } from "./networks.ts";
import { expectedPicture, pictureOf } from "./picture.ts";
import { Rig } from "./rig.ts";

// VPC_SEED and VPC_SCALE make a longer search of it.
const seed = Number(process.env.VPC_SEED ?? 1);
const runs = (count: number) => ({ seed, numRuns: count * Number(process.env.VPC_SCALE ?? 1) });

const NOTHING = { vpcs: [], gateways: [], subnets: [], nats: [], addresses: 0, tables: [] };

async function rigWith(first: Fields): Promise<Rig> {
  const rig = new Rig();
  expect(await rig.sync(first)).toMatchObject({ outcome: "created", changed: true });
  expect(pictureOf(rig.ec2.region().inventory)).toEqual(expectedPicture(first));
  return rig;
}

describe("between any two networks", () => {
  it("one sync reaches the second from the first, a further sync writes nothing, and absent leaves nothing", async () => {
    const property = fc.asyncProperty(networks, networks, async (first, second) => {
      const rig = await rigWith(first);
      const region = rig.ec2.region();
      const before = region.writes.length;
      const ending = await rig.sync(second);
      const changed = region.writes.length > before;
      expect(ending).toMatchObject({ outcome: changed ? "updated" : "unchanged", changed });
      expect(pictureOf(region.inventory)).toEqual(expectedPicture(second));

      rig.fake.calls.length = 0;
      expect(await rig.sync(second)).toMatchObject({ outcome: "unchanged", changed: false });
      const [imported] = Object.values((await importVpcs(rig.aws(), {})).vpcs);
      expect(await rig.sync(imported!)).toMatchObject({ outcome: "unchanged" });
      expect(rig.fake.calls.filter(({ action }) => !action.startsWith("Describe"))).toEqual([]);

      expect(await rig.sync({ state: "absent" })).toMatchObject({
        outcome: "deleted",
        changed: true,
      });
      expect(pictureOf(region.inventory)).toEqual(NOTHING);
    });
    await fc.assert(property, runs(30));
  });

  it("stopping after any write and running again reaches the same end, with or without the ledger", async () => {
    const property = fc.asyncProperty(networks, networks, async (first, second) => {
      for (let dieAt = 1; ; dieAt++) {
        const rig = await rigWith(first);
        if (await rig.sync(second, dieAt)) return;
        if (dieAt % 2 === 0) rig.notes = undefined;
        expect((await rig.sync(second))?.error).toBeUndefined();
        expect(pictureOf(rig.ec2.region().inventory)).toEqual(expectedPicture(second));
      }
    });
    await fc.assert(property, runs(3));
  });

  it("runs that die while reads lag and new ids are unknown make no twins and leave no orphans", async () => {
    const deaths = fc.array(fc.integer({ min: 1, max: 6 }), { maxLength: 4 });
    const property = fc.asyncProperty(
      networks,
      networks,
      deaths,
      fc.nat(40),
      async (first, second, dieAts, lag) => {
        const rig = new Rig();
        Object.assign(rig.ec2.settings, { readLagSeconds: lag, newIdSeconds: lag / 8 });
        for (const fields of [first, second, { state: "absent" as const }]) {
          for (const dieAt of dieAts) await rig.sync(fields, dieAt);
          expect((await rig.sync(fields))?.error).toBeUndefined();
          expect(pictureOf(rig.ec2.region().inventory)).toEqual(
            fields.state ? NOTHING : expectedPicture(fields),
          );
        }
        const made = (action: string): number =>
          rig.ec2.region().writes.filter((write) => write.action === action).length;
        expect(made("CreateVpc")).toBe(1);
        expect(made("CreateInternetGateway")).toBe(
          first.internetGateway || second.internetGateway ? 1 : 0,
        );
        expect(made("CreateNatGateway")).toBeLessThanOrEqual(
          first.natGateways!.length + second.natGateways!.length,
        );
      },
    );
    await fc.assert(property, runs(8));
  });
});
