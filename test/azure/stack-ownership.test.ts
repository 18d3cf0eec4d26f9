import { describe, expect, it } from "vitest";
import { SUBSCRIPTION } from "../../testkit/fakes/azure/index.ts";
import { putStack } from "../../testkit/fakes/azure/stacks.ts";
import { createScene, lossesOf } from "./scene.ts";
import {
  module,
  network,
  NETWORK,
  resource,
  STORAGE,
  storage,
  template,
  unexpandable,
} from "./templates.ts";

const STACK = { mode: "stack" };
const FREE = { ...STACK, allowDestroy: true };
const DETACHING = { actionOnUnmanage: { resources: "detach" }, denySettings: { mode: "none" } };
const accounts = (...names) => template(names.map((name) => storage(name)));

function trim(azure, pattern) {
  for (const id of azure.cloud.deployments.keys())
    if (pattern.test(id)) azure.cloud.deployments.delete(id);
}

/** Updates the stack as a tool would that reads it and writes it back. */
async function rewrite({ azure, clock }, body) {
  const { id, tags, properties } = azure.stack("shop", "edge");
  putStack(azure.cloud, id, {
    tags,
    properties: { ...DETACHING, template: body, description: properties.description },
  });
  await clock.sleep(60_000);
}

describe("a subnet that moves into its network's list", () => {
  const looped = (count) =>
    resource(NETWORK, "hub", {
      copy: [
        {
          name: "subnets",
          count,
          input: { name: "[format('s{0}', copyIndex('subnets'))]", properties: {} },
        },
      ],
    });

  it.each([
    [
      "a computed name",
      "[concat('hub/', uniqueString('a'))]",
      network("hub", ["[uniqueString('a')]"]),
    ],
    ["a loop", "hub/s0", looped(1)],
    ["a module that what-if skips", "hub/s0", unexpandable("inner", [looped(1)])],
  ])("by %s stays", async (how, name, after) => {
    const { azure, world, apply, run } = await createScene();
    await apply(template([network("hub"), resource(`${NETWORK}/subnets`, name)]), STACK);
    const result = await apply(template([after]), how.includes("skips") ? FREE : STACK);
    world.loseLedger();
    expect([result.outcome, (await run("apply")).outcome, azure.destroyed]).toEqual([
      "updated",
      "unchanged",
      [],
    ]);
  });

  it.each([
    [1, ["s1"]],
    [0, ["s0", "s1"]],
  ])("is held when the loop shrinks to %i", async (count, lost) => {
    const { azure, apply } = await createScene();
    await apply(template([looped(2)]));
    expect([lossesOf(await apply(template([looped(count)]))), azure.destroyed]).toEqual([lost, []]);
  });
});

describe("what a live stack manages", () => {
  it("is left when a plain deployment that lists it is removed", async () => {
    const { azure, apply } = await createScene();
    await apply(accounts("logs", "files"));
    await apply(accounts("logs"), { ...STACK, name: "new" });
    trim(azure, /\/new-/);
    const result = await apply(undefined, { state: "absent", allowDestroy: true });
    expect([result.outcome, azure.names("shop")]).toEqual(["deleted", ["logs"]]);
  });

  it.each([{}, STACK])("from the subscription is left by a removal with %j", async (fields) => {
    const { azure, clock, apply } = await createScene();
    await apply(accounts("logs"), fields);
    const body = template([module("theirs", accounts("logs"), {}, { resourceGroup: "shop" })]);
    const id = `/subscriptions/${SUBSCRIPTION}/providers/Microsoft.Resources/deploymentStacks/zone`;
    putStack(azure.cloud, id, {
      location: "westeurope",
      properties: { ...DETACHING, template: body },
    });
    await clock.sleep(60_000);
    trim(azure, /theirs/);
    const result = await apply(undefined, { ...fields, state: "absent", allowDestroy: true });
    expect([result.outcome, azure.destroyed]).toEqual(["deleted", []]);
  });

  it("is not deleted with a part that another tool deployed into it", async () => {
    const { azure, clock, apply } = await createScene();
    await apply(accounts("logs"), STACK);
    azure.deploy("shop", "team", template([resource(`${STORAGE}/fileServices`, "logs/default")]));
    await clock.sleep(60_000);
    const result = await apply(undefined, { ...FREE, state: "absent" });
    expect([result.error?.code, azure.destroyed]).toEqual(["OwnerUnclear", []]);
  });

  it("is deleted with a part that only the stack's own earlier update lists", async () => {
    const { azure, apply } = await createScene();
    await apply(template([network("hub"), resource(`${NETWORK}/subnets`, "hub/web")]), STACK);
    await apply(template([network("hub", ["web"])]), STACK);
    const result = await apply(undefined, { ...FREE, state: "absent" });
    expect([result.outcome, azure.names("shop")]).toEqual(["deleted", []]);
  });

  it.each(["present", "absent"])(
    "is out of reach without mode: stack, after a takeover: %s",
    async (state) => {
      const { azure, clock, apply } = await createScene();
      azure.addGroup("shop");
      azure.deploy("shop", "edge", accounts("logs"));
      await clock.sleep(60_000);
      await apply(accounts("logs", "files"), STACK);
      expect((await apply(undefined, { state, allowDestroy: true })).error?.code).toBe(
        "ModeMismatch",
      );
    },
  );
});

describe("a resource that moves between two stacks", () => {
  const other = {
    kind: "azure",
    resourceGroup: "shop",
    location: "westeurope",
    template: "other.json",
    dependsOn: ["edge"],
    ...STACK,
  };

  it.each(["files", "[uniqueString('files')]"])(
    "is not pruned before the second has %s",
    async (name) => {
      const { azure, world, apply, run } = await createScene();
      world.write({ "other.json": accounts("images") });
      await apply(accounts("logs", name), STACK, { other });
      world.write({ "other.json": accounts("images", name) });
      const refused = await apply(accounts("logs"), FREE, { other });
      expect([refused.error?.code, azure.destroyed]).toEqual(["DeclaredTwice", []]);
      expect((await run("apply", "--only", "other")).code).toBe(0);
      expect([(await run("apply")).outcome, azure.destroyed]).toEqual(["updated", []]);
    },
  );

  it("is not suspected where each only changes its own, or a namesake in another group", async () => {
    const { azure, world, apply } = await createScene();
    const far = { ...other, resourceGroup: "far", template: "far.json" };
    world.write({ "other.json": accounts("images"), "far.json": accounts() });
    await apply(accounts("[uniqueString('a')]", "files"), STACK, { other, far });
    world.write({ "other.json": accounts("images", "videos"), "far.json": accounts("files") });
    expect((await apply(accounts("[uniqueString('a')]"), FREE, { other, far })).code).toBe(0);
    expect(azure.destroyed).toEqual([azure.id("shop", `${STORAGE}/files`)]);
  });
});

describe.each([true, false])(
  "another tool's update that keeps our marks, with the ledger: %s",
  (kept) => {
    it("is drift where it lifts the deny settings, which an apply puts back", async () => {
      const scene = await createScene();
      const { azure, world, apply, run } = scene;
      await apply(accounts("logs"), { ...STACK, denySettings: { mode: "denyDelete" } });
      await rewrite(scene, accounts("logs"));
      if (!kept) world.loseLedger();
      expect(await run("drift")).toMatchObject({
        drift: "drifted",
        changes: [{ properties: [{ path: "properties.denySettings.mode", before: "none" }] }],
      });
      expect((await run("apply")).outcome).toBe("updated");
      expect(azure.stack("shop", "edge").properties.denySettings.mode).toBe("denyDelete");
    });

    it.each([
      [["logs", "files"], "drifted"],
      [["logs"], "in-sync"],
    ])("does not get what it detached pruned, with %j declared", async (names, drift) => {
      const scene = await createScene();
      const { azure, world, apply, declare, run } = scene;
      await apply(accounts("logs", "files"), FREE);
      await rewrite(scene, accounts("logs"));
      if (!kept) world.loseLedger();
      declare(accounts(...names), FREE);
      expect((await run("drift")).drift).toBe(drift);
      expect([(await run("apply")).outcome, azure.destroyed]).toEqual(["updated", []]);
      expect(azure.stack("shop", "edge").properties.resources).toHaveLength(names.length);
    });
  },
);

it("a pruned name that is used again stays, without the history and the ledger", async () => {
  const { azure, world, apply, run } = await createScene();
  await apply(accounts("logs", "files"), STACK);
  await apply(accounts("logs"), FREE);
  azure.addResource("shop", `${STORAGE}/files`);
  trim(azure, /stackhand-/);
  world.loseLedger();
  const result = await run("apply");
  expect([result.code, azure.names("shop")]).toEqual([0, ["files", "logs"]]);
  expect(result.warnings).toEqual([expect.stringContaining("files is left in place")]);
  expect((await run("apply")).outcome).toBe("unchanged");
});

it("deny settings are refused in a management group, where Azure has none", async () => {
  const { declare, run } = await createScene();
  const place = { scope: "managementGroup", managementGroup: "platform", resourceGroup: undefined };
  declare(template([], { $schema: "managementGroupDeploymentTemplate.json" }), {
    ...STACK,
    ...place,
    denySettings: { mode: "denyDelete" },
  });
  expect((await run("validate")).error?.message).toContain("no deny settings");
});

it("what leaves a stack is pruned although the note is trimmed during the update", async () => {
  const { azure, apply } = await createScene();
  await apply(accounts("logs", "files"), STACK);
  let trimmed = false;
  azure.intercept = ({ action }) => {
    if (action !== "GetStack" || azure.count("PutStack") < 2 || trimmed) return;
    trim(azure, /stackhand-/);
    trimmed = true;
  };
  expect([(await apply(accounts("logs"), FREE)).outcome, azure.names("shop")]).toEqual([
    "updated",
    ["logs"],
  ]);
});
