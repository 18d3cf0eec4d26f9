import { describe, expect, it } from "vitest";
import { outsider, ref, service, topic, writes } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

const lasting = (Seconds, more = {}) => ({
  kind: "stack",
  templateBody: service(topic, { Seconds }),
  ...more,
});
const outcomes = ({ resources }) =>
  Object.fromEntries(Object.entries(resources).map(([key, { outcome }]) => [key, outcome]));
const order = (world, action) =>
  world.cfn.operations
    .filter((one) => one.action === action && !one.outsider)
    .map(({ stackName }) => stackName);
const exporter = (Value = "v1") => ({
  Resources: { Main: topic() },
  Outputs: { Id: { Value, Export: { Name: { "Fn::Sub": "${AWS::StackName}-Id" } } } },
});
const importer = {
  Parameters: { From: { Type: "String", Default: "base" } },
  Resources: { Main: topic({ Of: { "Fn::ImportValue": { "Fn::Sub": "${From}-Id" } } }) },
};
const stack = (templateBody, more = {}) => ({ kind: "stack", templateBody, ...more });

describe("a rollout", () => {
  it("starts each resource the moment its own dependencies finish, and passes outputs on", async () => {
    const world = await createWorld();
    world.declare({
      slow: lasting(300),
      quick: lasting(5, { wait: false }),
      next: lasting(5, { parameters: { Version: { $output: "quick.Id" } } }),
    });
    const { resources } = await world.apply();
    const started = Object.fromEntries(
      world.cfn.operations.map(({ stackName, at }) => [stackName, at]),
    );
    expect(started.next - started.quick).toBeLessThan(6_500);
    expect(resources.next.outputs.Version).toBe(resources.quick.outputs.Id);
  });

  it("skips only the dependants of a failure, and next time does only what is left", async () => {
    const world = await createWorld();
    const declare = (Fail) =>
      world.declare({
        a: lasting(1, { parameters: { Fail } }),
        b: lasting(1, { dependsOn: ["a"] }),
        c: lasting(1, { dependsOn: ["b"] }),
        d: lasting(1),
      });
    declare("boom");
    const failed = await world.apply();
    expect(outcomes(failed)).toEqual({
      a: "rolled-back",
      b: "skipped",
      c: "skipped",
      d: "created",
    });
    expect([failed.code, failed.ok, failed.resources.b.dependency]).toEqual([1, false, "a"]);
    declare("");
    expect(outcomes(await world.apply())).toEqual({
      a: "created",
      b: "created",
      c: "created",
      d: "unchanged",
    });
  });

  it("orders by exports and imports, and destroys in reverse", async () => {
    const world = await createWorld();
    world.declare({
      top: lasting(1, { dependsOn: ["user"] }),
      user: stack(importer),
      base: stack(exporter()),
    });
    await world.apply();
    expect((await world.json("destroy", "--yes")).code).toBe(0);
    expect([order(world, "CreateStack"), order(world, "DeleteStack")]).toEqual([
      ["base", "user", "top"],
      ["top", "user", "base"],
    ]);
  });

  it("lets an importer go of an export before its absent stack is deleted", async () => {
    const world = await createWorld();
    world.declare({ base: stack(exporter()), user: stack(importer) });
    await world.apply();
    world.declare({ base: { kind: "stack", state: "absent" }, user: lasting(20) });
    expect(outcomes(await world.apply())).toEqual({ base: "deleted", user: "updated" });
  });

  it("does not destroy what a suspended resource stands on", async () => {
    const world = await createWorld();
    world.declare({ base: lasting(1), top: lasting(1, { dependsOn: ["base"] }) });
    await world.apply();
    world.declare({ base: lasting(1), top: lasting(1, { dependsOn: ["base"], suspend: true }) });
    expect(await world.json("destroy", "--yes")).toMatchObject({
      code: 1,
      resources: { base: { dependency: "top" } },
    });
    expect(world.cfn.stacks()).toHaveLength(2);
  });

  it("lists all that would block a destroy before deleting anything", async () => {
    const world = await createWorld();
    world.declare({
      base: stack(exporter()),
      safe: lasting(1, { terminationProtection: true }),
      a: lasting(1),
      b: lasting(1),
    });
    await world.apply();
    await outsider(world, "CreateStack", { StackName: "stranger", template: importer });
    const { code, error } = await world.json("destroy", "--yes");
    expect([code, order(world, "DeleteStack")]).toEqual([1, []]);
    expect(error.message).toMatch(/imported by stranger[^]*safe has termination protection/);
  });

  it.each([
    ["changes", exporter("v2")],
    ["removes", service()],
  ])("names the importers before an update that %s an export in use", async (_, next) => {
    const world = await createWorld();
    world.declare({ base: stack(exporter()), user: stack(importer) });
    await world.apply();
    world.declare({ base: stack(next) });
    expect((await world.apply()).resources.base.error).toMatchObject({
      code: "ExportInUse",
      message: expect.stringContaining("by user"),
    });
    expect(order(world, "UpdateStack")).toEqual([]);
  });

  it.each([
    [
      "Cycle",
      {
        a: lasting(1, { dependsOn: ["b"] }),
        b: lasting(1, { parameters: { Version: { $output: "a.Id" } } }),
      },
      "a -> b -> a",
    ],
    ["UnknownReference", { a: lasting(1, { dependsOn: ["nope"] }) }, '"nope"'],
    [
      "UnknownOutput",
      { a: lasting(1), b: lasting(1, { parameters: { Version: { $output: "a.Idd" } } }) },
      '"Idd"',
    ],
    [
      "NeedsAbsent",
      { a: lasting(1, { state: "absent" }), b: lasting(1, { dependsOn: ["a"] }) },
      "declared absent",
    ],
    [
      "DeclaredTwice",
      { a: lasting(1), b: lasting(1, { name: "a", region: "us-east-1" }) },
      "the same stack",
    ],
    ["WrongAccount", { a: lasting(1, { account: "999988887777" }) }, "111122223333"],
    [
      "MissingParameter",
      {
        a: stack({
          Parameters: { Env: { Type: "String" } },
          Resources: { Main: topic({ Env: ref("Env") }) },
        }),
      },
      "Env",
    ],
    [
      "UnknownReference",
      { a: lasting(1, { parameters: { Version: { $ssm: "/nope" } } }) },
      "/nope",
    ],
  ])("refuses %s before any change", async (code, resources, text) => {
    const world = await createWorld();
    world.declare({ innocent: lasting(1), ...resources });
    expect(await world.apply()).toMatchObject({
      code: 2,
      error: { code, message: expect.stringContaining(text) },
    });
    expect(writes(world)).toEqual([]);
  });

  it("with --only, or past a suspended resource, reads the outputs of what it leaves alone", async () => {
    const world = await createWorld();
    const declare = (a) =>
      world.declare({
        a: lasting(1, a),
        b: lasting(1, { parameters: { Version: { $output: "a.Version" } } }),
      });
    declare({ parameters: { Version: "7" } });
    expect((await world.apply("--only", "b")).resources.b.error.code).toBe("NotDeployed");
    expect(outcomes(await world.apply("--only", "a"))).toEqual({ a: "created" });
    declare({ parameters: { Version: "8" }, suspend: true });
    expect(await world.apply()).toMatchObject({
      code: 0,
      resources: { a: { outcome: "skipped" }, b: { outputs: { Version: "7" } } },
    });
  });

  it("resolves $ssm and $env, and gives shared parameters only to templates that declare them", async () => {
    const world = await createWorld();
    world.aws.ssm.set("/shop/version", "42");
    world.env.TEAM = "shop";
    world.declare(
      { a: lasting(1), b: stack({ Resources: { Main: topic() } }) },
      { parameters: { Version: { $ssm: "/shop/version" } }, tags: { team: { $env: "TEAM" } } },
    );
    expect((await world.apply()).code).toBe(0);
    expect(world.cfn.stack("a")).toMatchObject({
      parameters: { Version: "42" },
      tags: { team: "shop" },
    });
  });

  it("works in another account through a role whose credentials are renewed", async () => {
    const world = await createWorld({ sockets: false });
    world.declare({
      far: lasting(3 * 3600, {
        assumeRole: "arn:aws:iam::999988887777:role/deploy",
        account: "999988887777",
        region: "eu-west-1",
      }),
    });
    expect((await world.apply()).resources.far.outcome).toBe("created");
    expect([
      world.aws.cloudformation("eu-west-1", "999988887777").stacks().length,
      world.aws.count("AssumeRole"),
    ]).toEqual([1, 4]);
  });

  it("queues a second process behind the first, and ends on the newest", async () => {
    const world = await createWorld();
    const runs = [];
    for (const Version of ["1", "2", "3"]) {
      world.declare({ app: lasting(40, { parameters: { Version } }) });
      runs.push(world.apply());
      await world.clock.during(new Promise((resolve) => setTimeout(resolve, 20)));
      await world.clock.sleep(5_000);
    }
    expect((await Promise.all(runs)).map(({ resources }) => resources.app.outcome)).toEqual([
      "created",
      "superseded",
      "updated",
    ]);
    expect(world.cfn.stack("app").parameters.Version).toBe("3");
  });

  it("is remembered by status: outcome, revision and time", async () => {
    const world = await createWorld();
    world.declare({
      a: lasting(1),
      b: lasting(1, { parameters: { Fail: "boom" } }),
      c: lasting(1, { dependsOn: ["b"] }),
    });
    const { revision } = (await world.apply()).resources.a;
    const { code, stdout } = await world.run(["status"]);
    expect(stdout).toMatch(
      new RegExp(
        `a +stack +created +${revision.slice(0, 8)} +2027-01-04T09:00:0\\dZ\\nb +stack +rolled-back .*\\nc +stack +never run`,
      ),
    );
    expect(code).toBe(0);
  });
});
