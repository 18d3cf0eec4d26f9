import { describe, expect, it } from "vitest";
import { STORED } from "../../core/runs/stored.ts";
import { service, table, topic, writes } from "../stack/templates.ts";
import { createInstalledWorld } from "../support/installed-world.ts";

const app = (Version, Seconds = 600, more = {}) => ({
  kind: "stack",
  name: "app",
  templateBody: service(topic, { Seconds }),
  parameters: { Version },
  ...more,
});

async function timed(site, input) {
  const began = site.clock.now();
  const result = await site.execute("deploy", input);
  return { ...result, seconds: (site.clock.now() - began) / 1000 };
}

describe("waiting", () => {
  it("ends at once on the status event, and a ten-minute create is cheap", async () => {
    const site = await createInstalledWorld();
    const { outcome, seconds } = await timed(site, app("1", 605));
    expect(outcome).toBe("created");
    expect(seconds).toBeLessThan(606);
    expect(site.aws.calls.length).toBeLessThanOrEqual(20);
    expect(site.history.length).toBeLessThanOrEqual(60);
  });

  it("ends on the timer when every event is lost", async () => {
    const site = await createInstalledWorld();
    site.route = () => undefined;
    expect(await timed(site, app("1", 10))).toMatchObject({ outcome: "created", seconds: 60 });
  });

  it("does not lose an event that comes before the wait begins", async () => {
    const site = await createInstalledWorld();
    site.intercept = async (step, invoke) => (
      step === "wait" && (await site.clock.sleep(5_000)),
      invoke()
    );
    expect(await timed(site, app("1", 1))).toMatchObject({ outcome: "created", seconds: 5 });
  });

  it("does not fall back to the slow timer when the read after an event is stale", async () => {
    const site = await createInstalledWorld();
    site.aws.settings.staleReadSeconds = 8;
    expect((await timed(site, app("1", 2))).seconds).toBeLessThan(12);
  });

  it("polls every two seconds in a region that forwards no events", async () => {
    const site = await createInstalledWorld();
    site.route = () => undefined;
    expect((await timed(site, app("1", 21, { region: "eu-west-1" }))).seconds).toBe(22);
  });

  it.each([["us-east-1"], ["eu-west-1"]])(
    "for many hours stays inside the history limit in %s",
    async (region) => {
      const site = await createInstalledWorld();
      const { resources } = await site.execute("rollout", {
        resources: { app: app("1", 15 * 3600, { region }) },
      });
      expect(resources.app.outcome).toBe("created");
      expect((await timed(site, app("2", 23 * 3600, { region }))).outcome).toBe("updated");
    },
  );
});

describe("one writer", () => {
  it("lets the running operation end, skips the middle request and runs the newest", async () => {
    const site = await createInstalledWorld();
    const runs = [];
    for (const version of ["1", "2", "3"]) {
      runs.push(await site.start("deploy", app(version)));
      await site.clock.sleep(5_000);
    }
    const results = await Promise.all(runs.map(({ result }) => result()));
    expect(results.map(({ outcome }) => outcome)).toEqual(["created", "superseded", "updated"]);
    expect(site.cfn.operations.map(({ parameters }) => parameters.Version)).toEqual(["1", "3"]);
  });

  it("counts a request that changes nothing as the newest", async () => {
    const site = await createInstalledWorld();
    await site.execute("deploy", app("1", 1));
    site.intercept = async (step, invoke) => (
      step === "prepare" && (await site.clock.sleep(30_000)),
      invoke()
    );
    const older = await site.start("deploy", app("2", 1));
    await site.clock.sleep(1_000);
    expect(
      (await site.execute("rollout", { resources: { app: app("1", 1) } })).resources.app.outcome,
    ).toBe("unchanged");
    expect((await older.result()).outcome).toBe("superseded");
  });

  it("takes an aborted execution's lock at once, and its redrive does not write over the successor", async () => {
    const site = await createInstalledWorld();
    await site.execute("deploy", app("1", 1));
    site.intercept = (step, invoke, { id }) =>
      step === "update" ? (site.engine.stop(id), Promise.reject(new Error("stopped"))) : invoke();
    const aborted = await site.start("deploy", app("2", 1));
    await site.settle();
    site.intercept = undefined;
    await site.clock.sleep(1_000);
    expect(await timed(site, app("3", 1))).toMatchObject({
      outcome: "updated",
      seconds: expect.toSatisfy((seconds) => seconds < 3),
    });
    site.engine.redrive(aborted.id);
    expect((await aborted.result()).outcome).toBe("superseded");
    expect(site.cfn.stack("app").parameters.Version).toBe("3");
  });

  it("does not let a late approval undo what newer requests did to the rollout's other resources", async () => {
    const site = await createInstalledWorld();
    const data = (Name) => ({ kind: "stack", templateBody: service(table), parameters: { Name } });
    await site.execute("rollout", { resources: { data: data("first") } });
    const held = await site.execute("rollout", {
      resources: { data: data("second"), app: app("1", 1) },
    });
    await site.execute("deploy", app("2", 1));
    const { resources } = await site.approve(held.resources.data.planId);
    expect([resources.data.outcome, resources.app.outcome]).toEqual(["updated", "superseded"]);
    expect(site.cfn.stack("app").parameters.Version).toBe("2");
  });

  it("ends a rollout whose child was aborted", async () => {
    const site = await createInstalledWorld();
    const rollout = await site.start("rollout", {
      resources: { app: app("1"), next: app("1", 1, { name: "next", dependsOn: ["app"] }) },
    });
    await site.clock.sleep(5_000);
    site.engine.stop(site.deploys()[0].id);
    expect((await rollout.result()).resources).toMatchObject({
      app: { error: { code: "ExecutionLost" } },
      next: { dependency: "app" },
    });
  });
});

describe("a deploy execution", () => {
  it("fails with the result as its cause", async () => {
    const site = await createInstalledWorld();
    const { execution } = await site.execute("deploy", {
      ...app("1", 1),
      parameters: { Fail: "no capacity" },
    });
    expect(execution).toMatchObject({ status: "FAILED", error: { Error: "StackRolledBack" } });
    expect(JSON.parse(JSON.parse(execution.error.Cause).errorMessage).error.causes[0].reason).toBe(
      "no capacity",
    );
    expect(site.events.map(({ type }) => type)).toEqual([
      "rollback-started",
      "resource-changed",
      "run-finished",
    ]);
  });

  it("is guarded too, and runs once approved", async () => {
    const site = await createInstalledWorld();
    const data = { kind: "stack", name: "app", templateBody: service(table) };
    await site.execute("deploy", data);
    const { outcome, planId } = await site.execute("deploy", { ...data, state: "absent" });
    expect([outcome, site.cfn.destroyed]).toEqual(["needs-approval", []]);
    expect((await site.approve(planId)).outcome).toBe("deleted");
  });

  it.each([
    ["deploy", (resource) => resource],
    ["rollout", (resource) => ({ resources: { app: resource } })],
  ])("%s refuses a literal secret in its input", async (machine, wrap) => {
    const site = await createInstalledWorld();
    const templateBody = {
      Parameters: { Key: { Type: "String", NoEcho: true } },
      Resources: { Main: topic() },
    };
    const { error } = await site.execute(
      machine,
      wrap({ kind: "stack", name: "app", templateBody, parameters: { Key: "hunter2222" } }),
    );
    expect(error).toMatchObject({
      code: "LiteralSecret",
      hint: expect.stringContaining("$secret"),
    });
    expect(writes(site)).toEqual([]);
  });

  it("is cancelled with its rollout: the update rolls back and nothing more starts", async () => {
    const site = await createInstalledWorld();
    await site.execute("deploy", app("1"));
    const { run, result } = await site.start("rollout", {
      resources: { app: app("2"), next: app("1", 1, { name: "next", dependsOn: ["app"] }) },
    });
    await site.clock.sleep(5_000);
    await site.ports.store.put(STORED.cancel(run), true);
    await site.ports.wakeups.wake(run);
    expect((await result()).resources).toMatchObject({
      app: { outcome: "cancelled" },
      next: { outcome: "cancelled" },
    });
    expect(site.cfn.stacks()).toMatchObject([{ status: "UPDATE_ROLLBACK_COMPLETE" }]);
  });
});
