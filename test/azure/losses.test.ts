import { describe, expect, it } from "vitest";
import { createScene, denial, lossesOf } from "./scene.ts";
import {
  machine,
  nested,
  network,
  NETWORK,
  resource,
  STORAGE,
  storage,
  template,
} from "./templates.ts";

const LOGS = template([storage("logs")]);
const ABSENT = { state: "absent", allowDestroy: true };

describe("an update", () => {
  it("that drops a subnet needs approval, even in incremental mode", async () => {
    const { azure, apply, run } = await createScene();
    await apply(template([network("hub", ["web", "db"])]));
    const held = await apply(template([network("hub", ["web"])]));
    expect(held).toMatchObject({ code: 3, outcome: "needs-approval" });
    expect([lossesOf(held), azure.destroyed]).toEqual([["db"], []]);
    expect((await run("apply", "--approve", held.planId)).outcome).toBe("updated");
    expect(azure.destroyed).toEqual([azure.id("shop", `${NETWORK}/hub/subnets/db`)]);
  });

  it("that drops another group's subnets needs approval, even from a new group", async () => {
    const { azure, apply } = await createScene();
    azure.addGroup("core");
    azure.addResource("core", `${NETWORK}/hub`, network("hub", ["web"]));
    const held = await apply(
      template([nested("inner", [network("hub", [])], { resourceGroup: "core" })]),
    );
    expect([held.outcome, lossesOf(held), azure.destroyed]).toEqual([
      "needs-approval",
      ["web"],
      [],
    ]);
    expect(held.changed).toBe(true);
  });

  it("in complete mode shows what it would delete, and an approval covers only that", async () => {
    const { azure, apply, run } = await createScene();
    azure.addGroup("shop");
    azure.addResource("shop", `${STORAGE}/old`);
    const held = await apply(LOGS, { mode: "complete" });
    expect(lossesOf(held)).toEqual(["old"]);
    azure.addResource("shop", `${STORAGE}/new`);
    const stale = await run("apply", "--approve", held.planId);
    expect([stale.error.code, azure.destroyed]).toEqual(["StalePlan", []]);
    expect((await run("apply", "--approve", stale.planId)).outcome).toBe("created");
    expect(azure.names("shop")).toEqual(["logs"]);
  });

  it.each(["GetResult", "PatchTags"])(
    "in complete mode spares what appears as late as %s",
    async (action) => {
      const { azure, apply, before } = await createScene();
      azure.addGroup("shop");
      before(action, () => azure.addResource("shop", `${STORAGE}/late`));
      const held = await apply(LOGS, { mode: "complete", tags: { team: "shop" } });
      expect([held.outcome, lossesOf(held), azure.destroyed]).toEqual([
        "needs-approval",
        ["late"],
        [],
      ]);
    },
  );

  it("in complete mode waits to see what another deployment builds", async () => {
    const { azure, apply } = await createScene();
    azure.addGroup("shop");
    azure.deploy("shop", "other", template([storage("theirs")]));
    expect(lossesOf(await apply(LOGS, { mode: "complete" }))).toEqual(["theirs"]);
  });

  it.each([{ mode: "complete" }, { ...ABSENT, deleteGroup: true }])(
    "with %j is refused in a group that the manifest shares",
    async (fields) => {
      const { azure, apply, run } = await createScene();
      const other = {
        kind: "azure",
        resourceGroup: "SHOP",
        location: "westeurope",
        template: "edge.json",
      };
      expect(await apply(LOGS, fields, { other })).toMatchObject({
        code: 2,
        error: { code: "SharedGroup" },
      });
      expect((await run("apply", "--only", "edge")).error.code).toBe("SharedGroup");
      expect(azure.calls).toEqual([]);
    },
  );
});

describe("state: absent", () => {
  it("removes what was deployed after approval, then the record, and keeps the group", async () => {
    const { azure, apply, run } = await createScene();
    await apply(
      template([network("hub", ["web"]), ...machine("front"), nested("inner", [storage("logs")])]),
    );
    azure.addResource("shop", `${STORAGE}/theirs`);
    const held = await apply(undefined, { state: "absent" });
    expect(lossesOf(held).toSorted()).toEqual(["front", "front-ip", "front-nic", "hub", "logs"]);
    expect([held.code, azure.destroyed]).toEqual([3, []]);
    expect((await run("apply", "--approve", held.planId)).outcome).toBe("deleted");
    expect(azure.names("shop")).toEqual(["theirs"]);
    expect(azure.cloud.deployments.size).toBe(0);
    expect(await run("apply")).toMatchObject({ outcome: "unchanged", changed: false });
  });

  it("spares other groups' resources, and says so", async () => {
    const { azure, apply } = await createScene();
    azure.addGroup("data");
    await apply(
      template([storage("logs"), nested("inner", [storage("far")], { resourceGroup: "data" })]),
    );
    expect(await apply(undefined, ABSENT)).toMatchObject({
      outcome: "deleted",
      warnings: [expect.stringContaining("far is left in place")],
    });
    expect(azure.destroyed).toEqual([azure.id("shop", `${STORAGE}/logs`)]);
  });

  it("stops at all that other deployments list or have a part in, failed ones too", async () => {
    const { azure, clock, apply } = await createScene();
    await apply(
      template([storage("logs"), storage("shared"), storage("half"), network("hub", ["web"])]),
    );
    azure.cloud.failures.set("broken", { error: { code: "No", message: "No." } });
    azure.deploy(
      "shop",
      "other",
      template([storage("shared"), resource(`${NETWORK}/subnets`, "hub/theirs")]),
    );
    azure.deploy("shop", "failed", template([storage("half"), storage("broken")]));
    azure.cloud.settings.pageSize = 1;
    await clock.sleep(60_000);
    const { causes } = (await apply(undefined, ABSENT)).error;
    expect(causes.map(({ path }) => path.split("/").at(-1)).toSorted()).toEqual([
      "half",
      "shared",
      "theirs",
    ]);
    await apply(undefined, { ...ABSENT, retainResources: ["half", "shared", "hub"] });
    expect(azure.destroyed).toEqual([azure.id("shop", `${STORAGE}/logs`)]);
  });

  it("fails when Azure has trimmed the record from the history", async () => {
    const { azure, apply, run } = await createScene();
    await apply(LOGS);
    azure.cloud.deployments.clear();
    expect(await apply(undefined, ABSENT)).toMatchObject({
      outcome: "failed",
      error: { code: "NoResourceList" },
    });
    expect((await run("apply")).error.code).toBe("NoResourceList");
  });

  it("deletes nothing when the other deployments cannot be read", async () => {
    const { azure, apply } = await createScene();
    await apply(LOGS);
    azure.intercept = ({ action }) => (action === "ListDeployments" ? denial() : undefined);
    expect([(await apply(undefined, ABSENT)).outcome, azure.destroyed]).toEqual(["failed", []]);
  });

  it("names what cannot go, and keeps the record for the next run", async () => {
    const { azure, apply, run } = await createScene();
    await apply(template([storage("logs"), storage("locked"), storage("stuck")]));
    azure.cloud.locks.add(azure.id("shop", `${STORAGE}/locked`));
    azure.cloud.deleteFailures.set("stuck", { code: "Busy", message: "It is busy." });
    const result = await apply(undefined, ABSENT);
    expect(result).toMatchObject({
      outcome: "failed",
      changed: true,
      error: { code: "DeleteFailed" },
    });
    expect(result.error.causes.map(({ code }: { code: string }) => code).toSorted()).toEqual([
      "Busy",
      "ScopeLocked",
    ]);
    azure.cloud.locks.clear();
    azure.cloud.deleteFailures.clear();
    expect([(await run("apply")).outcome, azure.names("shop")]).toEqual(["deleted", []]);
  });
});

describe("deleteGroup", () => {
  it("needs approval for what else the group holds", async () => {
    const { azure, apply, run } = await createScene();
    await apply(LOGS);
    azure.addResource("shop", `${STORAGE}/theirs`);
    const held = await apply(undefined, {
      state: "absent",
      deleteGroup: true,
      allowDestroy: ["logs"],
    });
    expect(held).toMatchObject({
      outcome: "needs-approval",
      reason: expect.stringContaining("theirs"),
    });
    expect((await run("apply", "--approve", held.planId)).outcome).toBe("deleted");
    expect(azure.group("shop")).toBeUndefined();
  });

  it("spares what appears after the plan", async () => {
    const { azure, apply } = await createScene();
    await apply(LOGS);
    azure.intercept = ({ action }) => {
      if (action === "GetGroup" && azure.count("ListResources") === 1)
        azure.addResource("shop", `${STORAGE}/late`);
    };
    const held = await apply(undefined, {
      state: "absent",
      deleteGroup: true,
      allowDestroy: ["logs"],
    });
    expect([held.outcome, azure.destroyed]).toEqual(["needs-approval", []]);
  });

  it("fails with the cause when the group stays", async () => {
    const { azure, apply, run } = await createScene();
    await apply(LOGS, { deleteGroup: true });
    azure.cloud.deleteFailures.set("logs", { code: "Busy", message: "It is busy." });
    expect(await run("destroy", "--yes")).toMatchObject({
      outcome: "failed",
      error: { causes: [{ code: "Busy" }] },
    });
  });
});

it("an Azure Monitor workspace is guarded with its managed group", async () => {
  const { azure, apply } = await createScene();
  await apply(template([resource("Microsoft.Monitor/accounts", "metrics")]));
  const group = "MA_metrics_westeurope_managed";
  azure.addResource(group, "Microsoft.Insights/dataCollectionRules/rule");
  const held = await apply(undefined, { state: "absent", allowDestroy: ["metrics"] });
  expect([held.outcome, azure.destroyed]).toEqual(["needs-approval", []]);
  expect(lossesOf(held).toSorted()).toEqual([group, "metrics", "rule"]);
});
