import { describe, expect, it } from "vitest";
import { createWorld } from "../support/world.ts";
import {
  applyApp,
  declareApp,
  nested,
  outsider,
  service,
  table,
  topic,
  writes,
} from "./templates.ts";

describe("a stack that is found", () => {
  it("under someone else's operation is waited for, then planned afresh", async () => {
    const world = await createWorld();
    const slow = service(topic, { Seconds: 40 });
    await outsider(world, "CreateStack", { template: slow, parameters: { Name: "theirs" } }, 1);
    expect((await applyApp(world, slow, { parameters: { Version: "2" } })).outcome).toBe("updated");
    expect(world.cfn.stack("app").parameters).toMatchObject({ Name: "theirs", Version: "2" });
  });

  it("under someone else's update is never cancelled at our deadline", async () => {
    const world = await createWorld();
    await applyApp(world, service());
    await outsider(world, "UpdateStack", { template: service(topic, { Seconds: 3600 }) }, 1);
    expect((await applyApp(world, service(), { timeoutMinutes: 1 })).outcome).toBe("timed-out");
    expect(world.cfn.stack("app").status).toBe("UPDATE_IN_PROGRESS");
  });

  it("in ROLLBACK_COMPLETE is deleted and created again, even if protected", async () => {
    const world = await createWorld();
    await applyApp(world, service(table), {
      parameters: { Fail: "boom" },
      terminationProtection: true,
    });
    expect((await applyApp(world, service(table), { terminationProtection: true })).outcome).toBe(
      "created",
    );
    expect(writes(world)).toEqual(["CreateStack", "DeleteStack", "CreateStack"]);
    expect(world.cfn.stack("app").terminationProtection).toBe(true);
  });

  it("in REVIEW_IN_PROGRESS is created through a change set, and a plan leaves other people's alone", async () => {
    const world = await createWorld();
    await outsider(world, "CreateChangeSet", {
      template: service(),
      ChangeSetName: "theirs",
      ChangeSetType: "CREATE",
    });
    declareApp(world, service(), { terminationProtection: true });
    expect((await world.plan()).resources.app.action).toBe("create");
    expect(world.cfn.stack("app").changeSets).toHaveLength(1);
    expect((await world.apply()).resources.app.outcome).toBe("created");
    expect([writes(world), world.aws.count("DeleteChangeSet")]).toEqual([["ExecuteChangeSet"], 0]);
    expect(world.cfn.stack("app").terminationProtection).toBe(true);
  });

  it.each([[topic], [table]])(
    "in CREATE_FAILED or UPDATE_FAILED is updated in place",
    async (make) => {
      const world = await createWorld();
      const template = service(topic, { Seconds: 5 });
      template.Resources.Live = make();
      expect(
        await applyApp(world, template, { parameters: { Fail: "boom" }, onCreateFailure: "keep" }),
      ).toMatchObject({ outcome: "failed", code: 1 });
      expect((await applyApp(world, template, { parameters: { Fail: "" } })).outcome).toBe(
        "updated",
      );
      await applyApp(world, template, {
        parameters: { Version: "2", Fail: "boom" },
        disableRollback: true,
      });
      expect(world.cfn.stack("app").status).toBe("UPDATE_FAILED");
      expect((await applyApp(world, template, { parameters: { Fail: "" } })).outcome).toBe(
        "updated",
      );
      expect(world.cfn.destroyed.map(({ logicalId }) => logicalId)).not.toContain("Live");
    },
  );

  it("in UPDATE_ROLLBACK_FAILED has its rollback continued once, or the stuck resources named", async () => {
    const world = await createWorld();
    const template = service(topic, { FailRollback: "role is gone" });
    await applyApp(world, template);
    const stuck = await applyApp(world, template, { parameters: { Version: "2", Fail: "boom" } });
    expect(stuck).toMatchObject({
      outcome: "failed",
      error: { code: "RollbackStuck", causes: [{ reason: "boom" }, { reason: "role is gone" }] },
    });
    const still = await applyApp(world, template, { parameters: { Version: "3" } });
    expect(still.error).toMatchObject({ code: "RollbackStuck", causes: [{ path: "app/Main" }] });
    world.cfn.repair("app");
    expect(await applyApp(world, template, { parameters: { Version: "3" } })).toMatchObject({
      outcome: "updated",
      outputs: { Version: "3" },
    });
    expect(writes(world).slice(2)).toEqual([
      "ContinueUpdateRollback",
      "ContinueUpdateRollback",
      "UpdateStack",
    ]);
  });

  it("in ROLLBACK_FAILED names the blockers, and retainResources is the way out", async () => {
    const world = await createWorld();
    const Stuck = topic({}, { FailRollback: "in use", FailDelete: "in use" });
    await applyApp(world, {
      Resources: { Stuck, Broken: topic({}, { Seconds: 5, Fail: "boom" }) },
    });
    expect((await applyApp(world, service())).error).toMatchObject({
      code: "StackStuck",
      hint: expect.stringContaining("retainResources: [Stuck]"),
    });
    expect(writes(world)).toEqual(["CreateStack"]);
    expect((await applyApp(world, service(), { retainResources: ["Stuck"] })).outcome).toBe(
      "created",
    );
    expect(world.cfn.abandoned).toMatchObject([{ logicalId: "Stuck" }]);
  });

  it("in DELETE_FAILED names the blockers, and retainResources is the way out", async () => {
    const world = await createWorld();
    const template = { Resources: { Full: table({}, { FailDelete: "not empty" }) } };
    await applyApp(world, template);
    expect((await world.json("destroy", "--yes")).resources.app.error).toMatchObject({
      code: "DeleteFailed",
      causes: [{ reason: "not empty" }],
    });
    expect((await applyApp(world, template)).error.code).toBe("StackStuck");
    expect(
      (await applyApp(world, template, { state: "absent", retainResources: ["Full"] })).outcome,
    ).toBe("deleted");
    expect(world.cfn.destroyed).toEqual([]);
  });

  it("past timeoutMinutes has our update cancelled, and the rollback followed", async () => {
    const world = await createWorld();
    await applyApp(world, service());
    expect(
      await applyApp(world, service(topic, { Seconds: 3600 }), { timeoutMinutes: 2 }),
    ).toMatchObject({ outcome: "timed-out", code: 1 });
    expect(world.cfn.stack("app").status).toBe("UPDATE_ROLLBACK_COMPLETE");
  });

  it("past timeoutMinutes in a deletion says that the cloud may still be working", async () => {
    const world = await createWorld();
    await applyApp(world, service(topic, { Seconds: 400 }));
    const result = await applyApp(world, service(), { state: "absent", timeoutMinutes: 1 });
    expect(result).toMatchObject({
      outcome: "timed-out",
      changed: true,
      error: { message: expect.stringContaining("may still be working") },
    });
  });

  it("nested, or owned by a stack set, is refused with its owner's name", async () => {
    const world = await createWorld();
    world.write({ "child.json": service() });
    await applyApp(world, { Resources: { Child: nested("child.json") } });
    const child = world.cfn.stacks().find(({ name }) => name !== "app").name;
    expect(
      (await applyApp(world, service(), { name: child, state: "absent" })).run.error.message,
    ).toContain("belongs to the stack app");
    const name = "StackSet-baseline-0f6d2c80-bbbb-11f1-8000-0a1b2c3d4e5f";
    await outsider(world, "CreateStack", { StackName: name, template: service() });
    expect((await applyApp(world, service(), { name })).run.error.message).toContain(
      "belongs to the stack set baseline",
    );
  });

  it("to have moved between the plan and the update is planned again, under the guard", async () => {
    const world = await createWorld();
    await applyApp(world, service());
    let done = false;
    world.aws.intercept = ({ action }) => {
      if (
        done ||
        action !== "DescribeStacks" ||
        !world.history.some(({ state }) => state === "Update")
      )
        return;
      done = true;
      void outsider(world, "UpdateStack", { template: { Resources: { Data: table() } } }, 0);
    };
    expect((await applyApp(world, service(), { parameters: { Version: "2" } })).outcome).toBe(
      "needs-approval",
    );
    expect(world.cfn.stack("app").resources).toHaveProperty("Data");
  });
});

describe("retainResources", () => {
  it("names to CloudFormation only what is still there, since it refuses the rest", async () => {
    const world = await createWorld();
    const template = {
      Resources: { Full: table({}, { FailDelete: "not empty" }), Empty: table() },
    };
    await applyApp(world, template);
    await world.json("destroy", "--yes");
    expect(
      (await applyApp(world, template, { state: "absent", retainResources: ["Full", "Empty"] }))
        .outcome,
    ).toBe("deleted");
    expect(
      world.aws.calls.findLast(({ action }) => action === "DeleteStack").input.RetainResources,
    ).toEqual(["Full"]);
  });
});
