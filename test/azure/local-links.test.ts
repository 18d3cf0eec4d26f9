import { describe, expect, it } from "vitest";
import { createScene } from "./scene.ts";
import { nested, storage, template } from "./templates.ts";

const link = (name, relativePath, parameters = {}) =>
  nested(name, [], {
    properties: { mode: "Incremental", templateLink: { relativePath }, parameters },
  });

describe("a relativePath", () => {
  it("is read from beside the file that has it, and a change in it is deployed", async () => {
    const { azure, world, apply, run } = await createScene();
    const leaf = (prefix) =>
      template([storage(`[concat('${prefix}', parameters('name'))]`)], {
        parameters: { name: { type: "string" } },
      });
    world.write({
      "parts/middle.json": template([link("leaf", "leaf.json", { name: { value: "logs" } })]),
      "parts/leaf.json": leaf("a"),
    });
    expect((await apply(template([link("middle", "parts/middle.json")]))).outcome).toBe("created");
    expect((await run("apply")).outcome).toBe("unchanged");
    world.write({ "parts/leaf.json": leaf("b") });
    expect([(await run("apply")).outcome, azure.names("shop")]).toEqual([
      "updated",
      ["alogs", "blogs"],
    ]);
  });

  it.each([
    ["[variables('path')]", "is an expression"],
    ["edge.json", "links back to itself"],
    ["missing.json", "there is no file missing.json"],
  ])("of %s is refused by validate", async (path, message) => {
    const { declare, run } = await createScene();
    declare(template([link("inner", path)]));
    expect(await run("validate")).toMatchObject({
      code: 2,
      error: { message: expect.stringContaining(message) },
    });
  });
});
