import { describe, expect, it } from "vitest";
import type { Answer } from "../../testkit/fakes/azure/protocol.ts";
import { createScene } from "./scene.ts";
import { storage, template } from "./templates.ts";

const page = {
  text: "<html><body>Sign in to continue</body></html>",
  headers: { "content-type": "text/html" },
};
const REPLIES: [string, Answer][] = [
  ["a page with 200", { status: 200, ...page }],
  ["a page with 404", { status: 404, ...page }],
  ["an empty 200", { status: 200 }],
  ["an empty 404", { status: 404 }],
  ["other JSON with 200", { status: 200, body: { message: "OK" } }],
  [
    "other JSON with 404",
    { status: 404, body: { error: { code: "NotFound", message: "No route matched." } } },
  ],
];
const LOGS = template([storage("logs")]);

describe.each(REPLIES)("%s from a gateway", (_, reply) => {
  async function behindGateway(...actions: string[]) {
    const scene = await createScene();
    await scene.apply(LOGS);
    scene.azure.deploy("shop", "other", template([storage("theirs")]));
    await scene.clock.sleep(60_000);
    scene.azure.intercept = ({ action }) => (actions.includes(action) ? reply : undefined);
    return scene;
  }

  it.each(["GetGroup", "GetDeployment", "ListDeployments", "ListResources", "GetResource"])(
    "to %s fails a deletion",
    async (action) => {
      const { azure, world, run } = await behindGateway(action);
      world.loseLedger();
      expect(await run("destroy", "--yes")).toMatchObject({ code: 1, outcome: "failed" });
      expect([azure.destroyed, azure.deployment("shop", "edge")?.name]).toEqual([[], "edge"]);
    },
  );

  it.each(["GetGroup", "GetDeployment", "WhatIf", "GetResult"])(
    "to %s gives no verdict on drift",
    async (action) => {
      const { run } = await behindGateway(action);
      expect(await run("drift")).toMatchObject({ code: 1, outcome: "failed" });
    },
  );

  it.each(["GetGroup", "PatchTags"])("to %s fails a change of tags", async (action) => {
    const { azure, apply } = await behindGateway(action);
    expect(await apply(LOGS, { tags: { team: "shop" } })).toMatchObject({
      code: 1,
      outcome: "failed",
    });
    expect(azure.count("PutGroup")).toBe(1);
  });
});

it("a provider's own 404 without a body means that its resource is gone", async () => {
  const { azure, apply, run } = await createScene();
  await apply(LOGS);
  const gone = { status: 404, headers: { "x-ms-correlation-request-id": "1" } };
  azure.intercept = ({ action }) =>
    action === "GetResource" && azure.destroyed.length > 0 ? gone : undefined;
  expect((await run("destroy", "--yes")).outcome).toBe("deleted");
});
