import { describe, expect, it } from "vitest";
import { FakeEc2 } from "../../testkit/fakes/ec2/index.ts";
import { createInstalledWorld } from "../support/installed-world.ts";
import { vpcWorld } from "./setup.ts";

const cidr = "10.0.0.0/16";
const GOING = { kind: "vpc", state: "absent", allowDestroy: true };
const REFUSED = { code: 2, error: { code: "DeclaredTwice" } };

describe("one VPC under two declarations", () => {
  it.each([
    ["absent", GOING, []],
    ["present", { kind: "vpc", cidr, tags: { team: "old" } }, []],
    ["absent, and alone in the run", GOING, ["--only", "net"]],
  ])("is refused when the one that our tag leads to is %s", async (_, net, args) => {
    const { world, region, outputs } = await vpcWorld({ cidr });
    world.loseLedger();
    world.declare({ net, renamed: { kind: "vpc", id: outputs.vpcId } });
    expect(await world.apply(...args)).toMatchObject(REFUSED);
    expect(region.writes).toHaveLength(1);
  });

  it("is refused when the other is suspended", async () => {
    const { world, region, outputs } = await vpcWorld({ cidr });
    world.declare({ net: GOING, renamed: { kind: "vpc", id: outputs.vpcId, suspend: true } });
    expect(await world.apply()).toMatchObject(REFUSED);
    expect(region.inventory.vpcs).toHaveLength(1);
  });

  it("is refused when one finds it by Name and CIDR", async () => {
    const { world, region, byHand } = await vpcWorld();
    const id = byHand("CreateVpc", { CidrBlock: cidr }, "vpc", { Name: "net" });
    world.declare({ net: { ...GOING, cidr }, renamed: { kind: "vpc", id } });
    expect(await world.apply()).toMatchObject(REFUSED);
    expect(region.writes).toHaveLength(1);
  });

  it("is refused when one finds it by the ledger, and neither gives an id", async () => {
    const { world, region, byHand, apply } = await vpcWorld();
    await apply({ id: byHand("CreateVpc", { CidrBlock: cidr }, "vpc", { Name: "renamed" }) });
    world.declare({ net: GOING, renamed: { kind: "vpc", cidr } });
    expect(await world.apply()).toMatchObject(REFUSED);
    expect(region.writes).toHaveLength(1);
  });
});

describe("looking for such a pair", () => {
  const two = { one: { kind: "vpc", cidr }, two: { kind: "vpc", cidr } };

  it("lets one VPC go beside another, and costs `status` no EC2 call", async () => {
    const { world, region, byHand } = await vpcWorld();
    const resources = {
      ...two,
      adopted: { kind: "vpc", id: byHand("CreateVpc", { CidrBlock: cidr }) },
    };
    world.declare(resources);
    expect((await world.apply()).code).toBe(0);
    world.aws.calls.length = 0;
    expect((await world.json("status")).code).toBe(0);
    expect(world.aws.calls.filter(({ service }) => service === "ec2")).toEqual([]);
    world.declare({ ...resources, one: GOING });
    expect((await world.apply()).code).toBe(0);
    expect(region.inventory.vpcs).toHaveLength(2);
  });

  it("stops only the VPCs of a region that cannot be read", async () => {
    const { world, ec2, region, outputs } = await vpcWorld({ cidr });
    world.aws.mount("ec2", (request) => {
      if (request.region !== "us-east-1") return ec2.handler(request);
      const body =
        "<Response><Errors><Error><Code>UnauthorizedOperation</Code><Message>No</Message></Error></Errors></Response>";
      return { status: 403, headers: { "content-type": "text/xml" }, body };
    });
    const far = { kind: "vpc", cidr, region: "eu-west-1" };
    world.declare({ net: GOING, renamed: { kind: "vpc", id: outputs.vpcId }, far });
    expect((await world.apply("--only", "far")).resources.far.outcome).toBe("created");
    expect(await world.apply("--only", "net")).toMatchObject({
      code: 1,
      error: { code: "AccessDenied" },
    });
    expect(region.inventory.vpcs).toHaveLength(1);
  });
});

describe("a VPC that is managed under another name, by a declaration that the run cannot see,", () => {
  async function renamedInBucket() {
    const site = await createInstalledWorld({ kinds: ["vpc"] });
    const ec2 = new FakeEc2(site.clock);
    site.aws.mount("ec2", ec2.handler);
    const { id } = await site.execute("deploy", { kind: "vpc", name: "net", cidr });
    await site.publish({ "b/stackhand.yaml": { resources: { renamed: { kind: "vpc", id } } } });
    return { site, id, vpcs: () => ec2.region().inventory.vpcs };
  }

  it("is not deleted by a direct run, by its old name or by its id", async () => {
    const { site, id, vpcs } = await renamedInBucket();
    for (const fields of [{ name: "net" }, { name: "other", id }])
      expect((await site.execute("deploy", { ...GOING, ...fields })).error.code).toBe(
        "DeclaredInBucket",
      );
    expect(vpcs()).toHaveLength(1);
  });

  it("is not deleted while the manifest that declares it cannot be read", async () => {
    const { site, vpcs } = await renamedInBucket();
    await site.publish({
      "a/stackhand.yaml": { resources: { net: GOING } },
      "b/stackhand.yaml": "resources: [",
    });
    expect(vpcs()).toHaveLength(1);
  });

  it("is deleted from the CLI only by its id", async () => {
    const { world, region, outputs } = await vpcWorld({ cidr });
    world.declare({ renamed: { kind: "vpc", id: outputs.vpcId } });
    await world.apply();
    world.declare({ net: GOING });
    expect((await world.apply()).resources.net.error.code).toBe("DeclaredTwice");
    world.declare({ net: { ...GOING, id: outputs.vpcId } });
    expect([(await world.apply()).code, region.inventory.vpcs]).toEqual([0, []]);
  });
});
