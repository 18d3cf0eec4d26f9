import { describe, expect, it } from "vitest";
import { createWorld } from "../support/world.ts";
import {
  applyApp,
  declareApp,
  nested,
  ref,
  resource,
  service,
  table,
  topic,
  writes,
} from "./templates.ts";

describe("when CloudFormation's own validation fails", () => {
  const invalid = service(topic, { FailValidation: ref("Fail") });
  const broken = { parameters: { Fail: "Unsupported property" } };

  it.each([
    ["a create", false, {}, "ROLLBACK_COMPLETE"],
    ["a create that deletes itself", false, { onCreateFailure: "delete" }, "DELETE_COMPLETE"],
    ["an update", true, {}, "UPDATE_ROLLBACK_COMPLETE"],
  ])("%s is followed to the end of its rollback", async (_, exists, fields, status) => {
    const world = await createWorld();
    if (exists) await applyApp(world, invalid);
    world.aws.settings.resourceSeconds = 8;
    const { outcome, error, id } = await applyApp(world, invalid, { ...broken, ...fields });
    expect([outcome, world.cfn.stack(id).status]).toEqual(["rolled-back", status]);
    expect(error.message).toContain("Unsupported property");
  });

  it("the failure is the end if rollback is off", async () => {
    const { outcome, error } = await applyApp(await createWorld(), invalid, {
      ...broken,
      disableRollback: true,
    });
    expect([outcome, error.code]).toEqual(["failed", "StackFailed"]);
  });
});

describe("a replacement with rollback off", () => {
  const off = { disableRollback: true, parameters: { Name: "second" } };
  const on = { ...off, disableRollback: false };

  it("is warned of, and goes through once rollback is on again", async () => {
    const world = await createWorld();
    await applyApp(world, service());
    declareApp(world, service(), off);
    expect((await world.plan()).resources.app.warnings).toEqual([
      expect.stringMatching(/Main.*disableRollback: false/),
    ]);
    expect((await applyApp(world, service(), off)).error.hint).toContain("disableRollback: false");
    expect((await applyApp(world, service(), on)).outcome).toBe("updated");
    expect(writes(world).slice(-2)).toEqual(["RollbackStack", "UpdateStack"]);
    expect(world.cfn.stack("app").parameters.Name).toBe("second");
  });

  it("is rolled back only with approval if that deletes data, in a nested stack too", async () => {
    const world = await createWorld();
    const root = {
      Parameters: service().Parameters,
      Resources: { Child: nested("child.json", { Name: ref("Name") }) },
    };
    world.write({ "child.json": service() });
    await applyApp(world, root);
    const { Resources } = service();
    const policy = { DeletionPolicy: "RetainExceptOnCreate" };
    world.write({
      "child.json": {
        ...service(),
        Resources: { ...Resources, Orders: table({}, undefined, policy) },
      },
    });
    expect((await applyApp(world, root, off)).outcome).toBe("failed");
    const held = await applyApp(world, root, on);
    expect(held.outcome).toBe("needs-approval");
    expect(held.changes.filter(({ destructive }) => destructive).map(({ path }) => path)).toEqual([
      "Child/Orders",
    ]);
    expect((await applyApp(world, root, on, "--approve", held.planId)).outcome).toBe("updated");
  });

  it("is rolled back only with approval if that shortens a retention", async () => {
    const world = await createWorld();
    const keeping = (RetentionInDays) => {
      const Resources = {
        Logs: resource("AWS::Logs::LogGroup", { RetentionInDays }),
        Main: { ...service().Resources.Main, DependsOn: "Logs" },
      };
      return { ...service(), Resources };
    };
    await applyApp(world, keeping(1));
    await applyApp(world, keeping(365), off);
    const { outcome, changes } = await applyApp(world, keeping(365), on);
    expect([
      outcome,
      changes.filter(({ destructive }) => destructive).map(({ path }) => path),
    ]).toEqual(["needs-approval", ["Logs"]]);
  });

  it("undoes nothing until the replacement itself is approved", async () => {
    const world = await createWorld();
    await applyApp(world, service(table));
    await applyApp(world, service(table), { ...off, allowDestroy: true });
    const held = await applyApp(world, service(table), on);
    expect([held.outcome, world.cfn.stack("app").status]).toEqual([
      "needs-approval",
      "UPDATE_FAILED",
    ]);
    expect((await applyApp(world, service(table), on, "--approve", held.planId)).outcome).toBe(
      "updated",
    );
  });

  it("that is asked of a stack which failed for another reason rolls it back first", async () => {
    const world = await createWorld();
    await applyApp(world, service());
    await applyApp(world, service(), {
      disableRollback: true,
      parameters: { Version: "2", Fail: "no" },
    });
    expect((await applyApp(world, service(), on)).outcome).toBe("updated");
    expect(writes(world).filter((action) => action === "RollbackStack")).toHaveLength(1);
  });
});

it("a change of type under one logical id is refused before anything changes", async () => {
  const world = await createWorld();
  await applyApp(world, service(topic));
  const { outcome, changed, error } = await applyApp(world, service(table));
  expect([outcome, changed]).toEqual(["failed", false]);
  expect(error.message).toContain("Update of resource type is not permitted");
});

it("an operation is followed where events do not repeat its token", async () => {
  const world = await createWorld();
  world.aws.settings.eventsCarryToken = false;
  const outcomes = [];
  for (const parameters of [{}, { Version: "2" }, { Version: "3", Fail: "no" }, { Version: "4" }]) {
    outcomes.push((await applyApp(world, service(table), { parameters })).outcome);
    await world.clock.sleep(1000);
  }
  expect(outcomes).toEqual(["created", "updated", "rolled-back", "updated"]);
});

it.each(["CreateChangeSet", "DescribeChangeSet", "ExecuteChangeSet"])(
  "a %s that is always refused as out of date soon ends with that error",
  async (action) => {
    const world = await createWorld();
    await applyApp(world, service(table));
    world.aws.intercept = (call) => {
      if (call.action === action)
        call.input[action === "CreateChangeSet" ? "StackName" : "ChangeSetName"] = "arn:aws:other";
    };
    const start = world.clock.now();
    const { outcome, error } = await applyApp(world, service(table), {
      parameters: { Version: "2" },
    });
    expect([outcome, error.message]).toEqual([
      "failed",
      expect.stringContaining("[arn:aws:other] does not exist"),
    ]);
    expect(world.clock.now() - start).toBeLessThan(150_000);
  },
);
