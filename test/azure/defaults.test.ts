import { describe, expect, it } from "vitest";
import { createScene } from "./scene.ts";
import { template } from "./templates.ts";

const EDGE = {
  kind: "azure",
  resourceGroup: "shop",
  location: "westeurope",
  template: "edge.json",
};
const FILES = {
  "edge.json": template([], { parameters: { env: { type: "string" } } }),
  "values.json": { env: "file" },
};

describe("`defaults.parameters`", () => {
  it.each([
    ["loses to the resource's own file", { parametersFile: "values.json" }, {}, "file"],
    ["wins over a file from `defaults`", {}, { parametersFile: "values.json" }, "default"],
  ])("%s", async (_, own, shared, value) => {
    const { world, run, sent } = await createScene();
    world.write(FILES);
    world.declare({ edge: { ...EDGE, ...own } }, { ...shared, parameters: { Env: "default" } });
    await run("apply");
    expect(sent().parameters).toEqual({ env: { value } });
  });

  it("may not hold a name that no template has", async () => {
    const { azure, world, run } = await createScene();
    world.write(FILES);
    world.declare({ edge: EDGE }, { parameters: { ENV: "prod", Evn: "prod" } });
    expect(await run("apply")).toMatchObject({
      code: 2,
      error: { code: "UnknownParameter", message: expect.stringContaining("Evn") },
    });
    expect(azure.calls).toEqual([]);
  });
});
