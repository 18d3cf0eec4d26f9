import { describe, expect, it } from "vitest";
import { archiveAt, lambda, propertiesOf } from "../code/projects.ts";
import { app, outcomesOf, shop, shopWorld, versionsIn } from "./shop.ts";

const MINUTE = 60_000;
const startOf = (world, name) =>
  world.cfn.operations.findLast(({ stackName }) => stackName === name).at;

it("a failure starts no further environment", async () => {
  const world = await shopWorld();
  await world.promote(shop("1"));
  const run = await world.promote(shop("2", { staging: { variables: { fail: "no" } } }));
  expect([run.code, outcomesOf(run), versionsIn(world)]).toEqual([
    1,
    ["updated", "rolled-back", "skipped"],
    ["2", "1", "1"],
  ]);
  expect(run.resources["prod/app"]).toMatchObject({
    dependency: "staging/app",
    stage: { environment: "prod", resource: "app" },
  });
});

it("the first target goes alone, then a batch at a time, and a failure starts no further one", async () => {
  const world = await shopWorld();
  const regions = ["eu-west-1", "eu-west-2", "eu-west-3", "us-west-1", "us-west-2"];
  const manifest = { ...shop("1"), environments: { prod: { regions, batch: 2 } } };
  await world.promote(manifest);
  const starts = regions.map((region) => world.aws.cloudformation(region).operations[0].at);
  expect(starts.map((at) => [...new Set(starts)].indexOf(at))).toEqual([0, 1, 1, 2, 2]);
  world.aws.intercept = ({ action, region, input }) => {
    if (action === "UpdateStack" && region === "eu-west-2")
      input.Parameters.find(({ ParameterKey }) => ParameterKey === "Fail").ParameterValue = "no";
  };
  expect(outcomesOf(await world.promote(manifest, "--var", "version=2"))).toEqual([
    "updated",
    "rolled-back",
    "updated",
    "skipped",
    "skipped",
  ]);
});

it("what is suspended in one environment does not go on to the next", async () => {
  const world = await shopWorld();
  await world.promote(shop("1"));
  await world.promote(shop("2", { staging: { suspend: true } }));
  expect(versionsIn(world)).toEqual(["2", "1", "1"]);
});

describe("baking", () => {
  const baked = (version) =>
    shop(version, { staging: { bakeMinutes: 30, alarms: ["errors-${environment}"] } });
  async function deployed() {
    const world = await shopWorld();
    world.alarms.set("errors-staging", "OK");
    expect((await world.promote(baked("1"))).code).toBe(0);
    return world;
  }

  it("follows a change, and nothing else", async () => {
    const world = await deployed();
    expect(startOf(world, "app-prod") - startOf(world, "app-staging")).toBeGreaterThan(30 * MINUTE);
    for (const loseLedger of [false, true]) {
      if (loseLedger) world.loseLedger();
      const start = world.clock.now();
      expect([(await world.promote(baked("1"))).code, world.clock.now() - start < MINUTE]).toEqual([
        0,
        true,
      ]);
    }
  });

  it.each([false, true])(
    "that an alarm has failed is not passed by running again (ledger lost: %s)",
    async (loseLedger) => {
      const world = await deployed();
      void world.clock.sleep(10 * MINUTE).then(() => world.alarms.set("errors-staging", "ALARM"));
      const run = await world.promote(baked("2"));
      expect([run.code, run.resources["staging/app"].error.code]).toEqual([1, "AlarmFired"]);
      if (loseLedger) world.loseLedger();
      expect([(await world.promote(baked("2"))).code, versionsIn(world)]).toEqual([
        1,
        ["2", "2", "1"],
      ]);

      world.alarms.set("errors-staging", "OK");
      if (loseLedger) world.loseLedger();
      const start = world.clock.now();
      expect((await world.promote(baked("2"))).code).toBe(0);
      expect(startOf(world, "app-prod") - start).toBeGreaterThanOrEqual(30 * MINUTE);
    },
  );

  it("fails for an alarm that does not exist", async () => {
    const world = await shopWorld();
    const { resources } = await world.promote(baked("1"));
    expect([resources["staging/app"].error.code, versionsIn(world)]).toEqual([
      "NoSuchAlarm",
      ["1", "1", undefined],
    ]);
  });

  it("gives prod the code and the template that staging had, whatever is edited meanwhile", async () => {
    const world = await shopWorld();
    world.write({ "fn.json": lambda("src"), "src/index.js": "tested" });
    world.aws.intercept = ({ action }) => {
      if (action === "CreateStack")
        world.write({ "fn.json": "broken", "src/index.js": "untested" });
    };
    const fields = { staging: { bakeMinutes: 30 }, prod: { region: "eu-west-1" } };
    const run = await world.promote(
      shop("1", fields, {
        app: { kind: "stack", name: "app-${environment}", template: "fn.json" },
      }),
    );
    const prod = { aws: world.aws, cfn: world.aws.cloudformation("eu-west-1") };
    expect([run.code, archiveAt(world, propertiesOf(prod, "Fn", "app-prod").Code)]).toEqual([
      0,
      { "index.js": "tested" },
    ]);
  });
});

describe("an environment with approval", () => {
  const gated = (version, Name = "first") =>
    shop(
      version,
      { prod: { approval: true, regions: ["us-east-1", "eu-west-1"] } },
      {
        app: app(),
        data: app({
          name: "data-${environment}",
          template: "data.json",
          parameters: { Name },
          environments: ["prod"],
        }),
      },
    );
  const planIdsOf = ({ resources }) => [
    ...new Set(Object.values(resources).flatMap(({ planId }) => planId ?? [])),
  ];

  async function deployed() {
    const world = await shopWorld();
    const [planId] = planIdsOf(await world.promote(gated("1")));
    expect((await world.promote(gated("1"), "--approve", planId)).code).toBe(0);
    return world;
  }

  it("holds all its changes under one plan id, which a plan gives ahead and which covers their losses", async () => {
    const world = await deployed();
    world.use(gated("2", "second"));
    const planned = planIdsOf(await world.plan());
    const held = await world.apply("--all");
    expect([held.code, planIdsOf(held), versionsIn(world)]).toEqual([3, planned, ["2", "2", "1"]]);
    expect([planned.length, outcomesOf(held).slice(2)]).toEqual([
      1,
      Array(4).fill("needs-approval"),
    ]);
    world.loseLedger();
    expect((await world.apply("--all", "--approve", planned[0])).code).toBe(0);
    expect([versionsIn(world), world.cfn.destroyed.length]).toEqual([["2", "2", "2"], 1]);
  });

  it("is held under --env too, and refuses an id that was for another change", async () => {
    const world = await deployed();
    world.use(gated("2"));
    const [planId] = planIdsOf(await world.apply("--env", "prod"));
    const run = await world.promote(gated("3"), "--approve", planId);
    expect([run.code, run.stdout.includes("StalePlan"), versionsIn(world)]).toEqual([
      3,
      true,
      ["3", "3", "1"],
    ]);
  });

  it("has no gate while there is nothing to change", async () => {
    const world = await deployed();
    world.loseLedger();
    expect(new Set(outcomesOf(await world.promote(gated("1"))))).toEqual(new Set(["unchanged"]));
  });
});
