import { describe, expect, it } from "vitest";
import { createScene } from "./scene.ts";
import { storage, template } from "./templates.ts";

async function deployedByAnotherTool(body, values = {}) {
  const scene = await createScene();
  scene.azure.addGroup("shop");
  const parameters = Object.entries(values).map(([name, value]) => [name, { value }]);
  scene.azure.deploy("shop", "edge", body, Object.fromEntries(parameters));
  await scene.clock.sleep(60_000);
  return scene;
}

describe("adopting another tool's deployment", () => {
  const derived = (suffix) => ({
    type: "string",
    defaultValue: `[concat(parameters('stage'), uniqueString(resourceGroup().id), '${suffix}')]`,
  });
  const DERIVED = template([], {
    parameters: {
      stage: { type: "string" },
      key: { type: "securestring" },
      left: derived("a"),
      set: derived("b"),
    },
  });

  it("lets a default that is an expression follow, and keeps a value that someone set", async () => {
    const { apply, sent } = await deployedByAnotherTool(DERIVED, {
      stage: "dev",
      key: "k",
      set: "mine",
    });
    for (const stage of ["test", "prod"]) {
      await apply(DERIVED, { parameters: { stage, key: "some-key" } });
      expect(Object.keys(sent().parameters)).toEqual(["stage", "key", "set"]);
    }
  });

  const parameters = { token: { type: "securestring", defaultValue: "" } };

  it("gives its default to a secure parameter that no resource takes", async () => {
    const body = template([storage("logs")], { parameters });
    const { apply } = await deployedByAnotherTool(body);
    expect((await apply(body)).outcome).toBe("updated");
  });

  it("asks once before it gives its default to one that a resource takes", async () => {
    const body = template([storage("logs", { token: "[parameters('token')]" })], { parameters });
    const { apply, run } = await deployedByAnotherTool(body);
    const held = await apply(body);
    expect([held.outcome, held.reason]).toEqual([
      "needs-approval",
      expect.stringContaining("token"),
    ]);
    expect((await run("apply", "--approve", held.planId)).outcome).toBe("updated");
    expect((await apply({ ...body, contentVersion: "2.0.0.0" })).outcome).toBe("updated");
  });
});
