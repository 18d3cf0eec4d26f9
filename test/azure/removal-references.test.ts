import { describe, expect, it } from "vitest";
import { createScene } from "./scene.ts";
import { storage, template } from "./templates.ts";

const SUPPLIER = template([], { outputs: { name: { type: "string", value: "files" } } });
const base = { kind: "azure", resourceGroup: "base", location: "westeurope", template: "b.json" };
const OUTPUT = { $output: "base.name" };

async function deployed(type, name, value, fields = {}) {
  const scene = await createScene();
  scene.world.write({ "b.json": SUPPLIER });
  scene.world.aws.ssm.set("/name", "files");
  const edge = template([storage(name)], { parameters: { n: { type } } });
  const given = { parameters: { n: value }, ...fields };
  expect(await scene.apply(edge, given, { base })).toMatchObject({ outcome: "created" });
  return { ...scene, given };
}

describe("deleting a deployment whose parameters are references", () => {
  it.each([
    ["an output", "string", "[parameters('n')]", OUTPUT, {}],
    ["an output in a map", "object", "[parameters('n').name]", { name: OUTPUT }, {}],
    ["an output in a list", "array", "[parameters('n')[0]]", [OUTPUT], {}],
    ["a secure output", "securestring", "files", OUTPUT, {}],
    ["an SSM parameter", "string", "[parameters('n')]", { $ssm: "/name" }, {}],
    ["an output, as a stack", "string", "[parameters('n')]", OUTPUT, { mode: "stack" }],
    ["an output, with its group", "string", "[parameters('n')]", OUTPUT, { deleteGroup: true }],
  ])("needs no value for %s", async (_, type, name, value, fields) => {
    const { run } = await deployed(type, name, value, fields);
    expect(await run("plan", "--destroy")).toMatchObject({ action: "delete", code: 0 });
    expect(await run("destroy", "--yes")).toMatchObject({ outcome: "deleted", code: 0 });
    expect(await run("destroy", "--yes")).toMatchObject({ outcome: "unchanged", code: 0 });
  });

  it.each([{ $ssm: "/gone" }, { $secret: "gone" }])("does not need %o to exist", async (n) => {
    const { run, declare } = await deployed("securestring", "files", OUTPUT);
    declare(undefined, { parameters: { n } }, { base });
    expect(await run("destroy", "--yes")).toMatchObject({ outcome: "deleted", code: 0 });
  });

  it("does the same for state: absent", async () => {
    const { run, declare, given } = await deployed("string", "[parameters('n')]", OUTPUT);
    declare(undefined, { ...given, state: "absent" }, { base });
    expect((await run("drift")).error).toBeUndefined();
    const { planId } = await run("apply");
    expect(await run("apply", "--approve", planId)).toMatchObject({ outcome: "deleted", code: 0 });
  });
});
