import { describe, expect, it } from "vitest";
import { SUBSCRIPTION } from "../../testkit/fakes/azure/index.ts";
import { createScene, lossesOf } from "./scene.ts";
import { module, network, resource, STORAGE, storage, template } from "./templates.ts";

const SUBSCRIBED = { scope: "subscription", resourceGroup: undefined };
const MANAGED = { scope: "managementGroup", managementGroup: "platform", resourceGroup: undefined };
const writtenFor = (scope, resources) =>
  template(resources, {
    $schema: `https://schema.management.azure.com/schemas/2018-05-01/${scope}DeploymentTemplate.json#`,
  });
const policy = (name) =>
  resource("Microsoft.Authorization/policyDefinitions", name, {}, { location: undefined });
const landingZone = (...resources) =>
  writtenFor("subscription", [
    policy("rule"),
    {
      type: "Microsoft.Resources/resourceGroups",
      apiVersion: "2024-03-01",
      name: "app",
      location: "westeurope",
    },
    module(
      "inner",
      template(resources.map((item) => ({ ...item, location: "westeurope" }))),
      {},
      { resourceGroup: "app", dependsOn: ["app"] },
    ),
  ]);
const all = (azure) => [...azure.cloud.resources.values()].map(({ name }) => name).toSorted();

describe.each(["incremental", "stack"])("with mode: %s", (mode) => {
  const [subscribed, managed] = [SUBSCRIBED, MANAGED].map((fields) => ({ ...fields, mode }));

  it("a subscription's deployment makes a group, guards what is in it, and leaves the group", async () => {
    const { azure, world, apply, run } = await createScene();
    const zone = (subnets) => landingZone(storage("logs"), network("hub", subnets));
    expect((await apply(zone(["web", "db"]), subscribed)).outcome).toBe("created");
    world.loseLedger();
    expect([(await run("apply")).outcome, (await run("drift")).drift]).toEqual([
      "unchanged",
      "in-sync",
    ]);
    expect(lossesOf(await apply(zone(["web"]), subscribed))).toEqual(["db"]);
    const moved = await apply(zone(["web", "db", "new"]), { ...subscribed, location: "eastus" });
    expect(moved.outcome).toBe("updated");
    expect(await run("destroy", "--yes")).toMatchObject({
      outcome: "deleted",
      warnings: [expect.stringContaining("app is left in place")],
    });
    expect([all(azure), azure.group("app")?.name]).toEqual([[], "app"]);
  });

  it("deleteGroup takes the groups that it made, after approval for all in them", async () => {
    const { azure, apply, run } = await createScene();
    await apply(landingZone(storage("logs")), subscribed);
    azure.addResource("app", `${STORAGE}/theirs`);
    const held = await apply(undefined, {
      ...subscribed,
      state: "absent",
      deleteGroup: true,
      allowDestroy: ["rule", "logs", "app"],
    });
    expect([held.outcome, lossesOf(held).toSorted()]).toEqual([
      "needs-approval",
      ["app", "logs", "rule", "theirs"],
    ]);
    expect((await run("apply", "--approve", held.planId)).outcome).toBe("deleted");
    expect([all(azure), azure.group("app")]).toEqual([[], undefined]);
  });

  it("a management group's deployment needs no subscription, and reaches into one", async () => {
    const { azure, world, apply, run } = await createScene();
    delete world.env.AZURE_SUBSCRIPTION_ID;
    const id = azure.addManagementGroup("platform");
    const below = module(
      "below",
      writtenFor("subscription", [policy("inner")]),
      {},
      { subscriptionId: SUBSCRIPTION, location: "westeurope" },
    );
    const result = await apply(writtenFor("managementGroup", [policy("outer"), below]), managed);
    expect([result.outcome, result.id.startsWith(id), all(azure)]).toEqual([
      "created",
      true,
      ["inner", "outer"],
    ]);
    expect((await run("apply")).outcome).toBe("unchanged");
    expect([(await run("destroy", "--yes")).outcome, all(azure)]).toEqual(["deleted", []]);
  });

  it("a failure in a group is traced from the subscription, and can be removed", async () => {
    const { azure, apply, run } = await createScene();
    azure.cloud.failures.set("broken", { error: { code: "No", message: "No." } });
    const { error } = await apply(landingZone(storage("logs"), storage("broken")), subscribed);
    expect(error.causes).toMatchObject([{ path: "edge/inner/broken", code: "No" }]);
    expect([(await run("destroy", "--yes")).outcome, all(azure)]).toEqual(["deleted", []]);
  });
});

it("a group that another deployment uses is not deleted from the subscription", async () => {
  const { azure, clock, apply } = await createScene();
  await apply(landingZone(), SUBSCRIBED);
  azure.deploy("app", "team", template([storage("theirs")]));
  await clock.sleep(60_000);
  const result = await apply(undefined, {
    ...SUBSCRIBED,
    state: "absent",
    deleteGroup: true,
    allowDestroy: true,
  });
  expect([result.error?.code, azure.destroyed]).toEqual(["OwnerUnclear", []]);
});

it.each([
  [landingZone(), {}, "Set scope: subscription."],
  [template([]), SUBSCRIBED, "Set scope: resourceGroup."],
  [template([]), { ...MANAGED, managementGroup: undefined }, "Give it, or set another `scope`."],
  [landingZone(), { scope: "subscription" }, "Remove it, or change `scope`."],
  [landingZone(), { ...SUBSCRIBED, mode: "complete" }, "Set mode: stack."],
  [landingZone(), { ...SUBSCRIBED, location: undefined }, "Give the region"],
])(
  "validate refuses a scope that does not fit, with the way out: %#",
  async (body, fields, hint) => {
    const { declare, run } = await createScene();
    declare(body, fields);
    expect(await run("validate")).toMatchObject({
      code: 2,
      error: { hint: expect.stringContaining(hint) },
    });
  },
);

it("a group and tags from `defaults` do not apply above a group", async () => {
  const { azure, world, run } = await createScene();
  world.write({ "edge.json": landingZone() });
  const edge = {
    kind: "azure",
    scope: "subscription",
    location: "westeurope",
    template: "edge.json",
  };
  world.declare({ edge }, { resourceGroup: "shop", tags: { team: "shop" } });
  expect([(await run("apply")).outcome, azure.group("shop")]).toEqual(["created", undefined]);
});

it.each([
  ["the template", false, landingZone()],
  ["the ledger", true, "gone"],
])(
  "deleteGroup that is added after the record has gone is refused, going by %s",
  async (_, hasLedger, body) => {
    const { azure, world, apply, run } = await createScene();
    const absent = { ...SUBSCRIBED, state: "absent", allowDestroy: true };
    await apply(landingZone(), SUBSCRIBED);
    expect((await apply(undefined, absent)).outcome).toBe("deleted");
    if (!hasLedger) world.loseLedger();
    expect((await apply(body, { ...absent, deleteGroup: true })).error?.code).toBe(
      "NoResourceList",
    );
    expect((await run("drift")).drift).toBe(hasLedger ? "unknown" : "drifted");
    azure.cloud.destroy(azure.id("app"));
    expect((await apply(landingZone(), { ...absent, deleteGroup: true })).outcome).toBe(
      "unchanged",
    );
  },
);
