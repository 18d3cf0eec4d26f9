import { describe, expect, it } from "vitest";
import { createScene, lossesOf } from "./scene.ts";
import { nested, network, NETWORK, storage, template, unexpandable } from "./templates.ts";

const LINK = "https://templates.invalid/main.json";
const older = (resource) => ({ ...resource, apiVersion: "2023-05-01" });
const SKIPPED = {
  level: "Warning",
  code: "NestedDeploymentSkippedFromInternalExpansion",
  message: "Skipped.",
};

/** The groups `shop` and `core` each have a network `hub` with the subnet `web`. */
async function withNetworks() {
  const scene = await createScene();
  for (const group of ["shop", "core"]) {
    scene.azure.addGroup(group);
    scene.azure.addResource(group, `${NETWORK}/hub`, network("hub", ["web"]));
  }
  return scene;
}

describe("a network that the template gives no subnets", () => {
  it("keeps them from API 2023-09-01 on, with no approval and no drift", async () => {
    const { azure, apply, run } = await withNetworks();
    const result = await apply(template([{ ...network("hub"), apiVersion: "2023-09-01" }]));
    expect([result.outcome, azure.destroyed]).toEqual(["created", []]);
    expect(JSON.stringify(result.changes ?? [])).not.toContain("subnets");
    expect((await run("drift")).drift).toBe("in-sync");
  });

  it.each([
    ["an older API", older(network("hub"))],
    ["an empty list, which what-if shows alike", network("hub", [])],
  ])("loses them with %s", async (_, hub) => {
    const { azure, apply, run } = await withNetworks();
    const held = await apply(template([hub]));
    expect(lossesOf(held)).toEqual(["web"]);
    await run("apply", "--approve", held.planId);
    expect(azure.names("shop")).toEqual(["hub"]);
  });
});

describe.each([{}, { resourceGroup: "core" }])("a module with %j that what-if skips", (place) => {
  const holding = (resource) => template([unexpandable("inner", [resource], place)]);

  it.each([
    ["lists other subnets", network("hub", ["db"])],
    ["lists none, by an older API", older(network("hub"))],
    ["has a computed name", network("[uniqueString('hub')]", ["db"])],
  ])("is held when its network %s", async (_, hub) => {
    const { azure, apply } = await withNetworks();
    expect([(await apply(holding(hub))).outcome, azure.destroyed]).toEqual(["needs-approval", []]);
  });

  it.each([
    ["has no network", storage("logs")],
    ["has a new network", network("spoke", ["db"])],
    ["lists the subnets that are there", network("hub", ["web", "db"])],
    ["keeps the subnets by listing none", network("hub")],
  ])("is not held when it %s", async (_, resource) => {
    const { azure, apply } = await withNetworks();
    expect([(await apply(holding(resource))).outcome, azure.destroyed]).toEqual(["created", []]);
  });

  it("is held when it is behind a link, and so cannot be read", async () => {
    const { azure, apply } = await withNetworks();
    if (place.resourceGroup) azure.cloud.destroy(azure.id("shop", `${NETWORK}/hub`));
    azure.cloud.links.set(LINK, holding(network("hub", ["db"])));
    const held = await apply(undefined, { template: undefined, templateLink: LINK });
    expect([held.outcome, lossesOf(held)]).toEqual(["needs-approval", ["hub"]]);
  });
});

it("a warning on a preview that is whole holds no network, and leaves drift known", async () => {
  const { azure, apply, run } = await withNetworks();
  azure.cloud.whatIfWarnings.push(SKIPPED);
  const result = await apply(
    template([nested("inner", [network("[uniqueString('own')]", ["db"])])]),
  );
  expect([result.outcome, (await run("drift")).drift]).toEqual(["created", "in-sync"]);
});

describe("a what-if that fails inside Azure", () => {
  const INTERNAL = { code: "InternalServerError", message: "Encountered internal server error." };
  const LOGS = template([storage("logs")]);

  it("is tried again", async () => {
    const { azure, apply } = await createScene();
    azure.cloud.whatIfFailures.push(INTERNAL, INTERNAL);
    expect([(await apply(LOGS)).outcome, azure.count("WhatIf")]).toEqual(["created", 3]);
  });

  it.each(["result", "WhatIf", "GetResult"])(
    "every time, at its %s, leaves approval without a preview",
    async (where) => {
      const { azure, apply, run } = await createScene();
      if (where === "result") azure.cloud.whatIfFailures.push(...Array(20).fill(INTERNAL));
      azure.intercept = ({ action }) => (action === where ? "error" : undefined);
      const held = await apply(LOGS, { allowDestroy: ["logs", "edge"] });
      expect([held.outcome, azure.count("PutDeployment")]).toEqual(["needs-approval", 0]);
      expect((await run("apply", "--approve", held.planId)).outcome).toBe("created");
      expect((await run("drift")).drift).toBe("unknown");
    },
  );

  it("in complete mode lists all that the group holds", async () => {
    const { azure, apply } = await withNetworks();
    azure.cloud.whatIfFailures.push(...Array(20).fill(INTERNAL));
    const { changes } = await apply(LOGS, { mode: "complete" });
    expect(changes).toContainEqual(
      expect.objectContaining({ path: `${NETWORK}/hub`, action: "remove" }),
    );
  });
});
