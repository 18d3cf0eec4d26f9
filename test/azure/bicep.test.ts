import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { Compiled } from "../../cli/commands/push/compiled.ts";
import { bicepEnvironment } from "../../testkit/bicep.ts";
import { FakeAzure } from "../../testkit/fakes/azure/index.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { createInstalledWorld } from "../support/installed-world.ts";
import { createScene, lossesOf } from "./scene.ts";
import { STORAGE } from "./templates.ts";

const FILES = {
  "main.bicep": `param name string
@secure()
param key string = ''
@maxValue(9223372036854775807)
param size int = 1
module store 'modules/store.bicep' = {
  name: 'store'
  params: { name: name }
}
output id string = store.outputs.id
`,
  "modules/store.bicep": `param name string
resource account 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: name
  location: resourceGroup().location
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  tags: { team: loadTextContent('team.txt') }
}
output id string = account.id
`,
  "modules/team.txt": "shop",
  "main.bicepparam": "using 'main.bicep'\nparam name = 'logs'\n",
};
const BICEP = { template: "main.bicep", parametersFile: "main.bicepparam" };

let compiler;
beforeAll(async () => {
  compiler = await bicepEnvironment();
});

/** The real compiler is behind a script at `program`, which notes each call. */
async function project(program = "bin/bicep", forward = 'bicep "$@"') {
  const scene = await createScene();
  const { world } = scene;
  const log = join(world.dir, "calls");
  const script = `#!/bin/sh\necho "$@" >> "${log}"\nPATH="${compiler.PATH}"\nexec ${forward}\n`;
  world.write({ ...FILES, [program]: script });
  chmodSync(join(world.dir, program), 0o755);
  Object.assign(world.env, compiler, {
    HOME: world.dir,
    PATH: [join(world.dir, "bin"), join(world.dir, "none")].join(delimiter),
  });
  const calls = () => (existsSync(log) ? readFileSync(log, "utf8").trim().split("\n").length : 0);
  return { ...scene, calls };
}

describe("Bicep", () => {
  it("is compiled once for a run, and again only when one of its sources changes", async () => {
    const { azure, world, apply, run, calls } = await project();
    const twin = { kind: "azure", resourceGroup: "twin", location: "westeurope", ...BICEP };
    expect(await apply(undefined, BICEP, { twin })).toMatchObject({
      outcome: "created",
      outputs: { id: azure.id("shop", `${STORAGE}/logs`) },
    });
    expect([(await run("apply")).outcome, calls()]).toEqual(["unchanged", 2]);
    world.write({ "modules/team.txt": "media" });
    expect((await run("apply")).outcome).toBe("updated");
    expect(azure.resource("shop", `${STORAGE}/logs`).tags).toEqual({ team: "media" });
    const before = calls();
    world.write({ "bicepconfig.json": "{}" });
    expect([(await run("apply")).outcome, calls()]).toEqual(["unchanged", before + 2]);
  });

  it("follows the environment that a parameter file reads, and keeps none of it", async () => {
    const { world, apply, sent } = await project();
    world.write({
      "main.bicepparam": `${FILES["main.bicepparam"]}param key = readEnvironmentVariable('KEY')\n`,
    });
    for (const KEY of ["first-secret-1", "second-secret-2"]) {
      Object.assign(world.env, { KEY });
      const { printed } = await apply(undefined, BICEP);
      expect([sent().parameters.key.value, printed.includes(KEY)]).toEqual([KEY, false]);
    }
    const kept = readdirSync(join(world.dir, ".stackhand/bicep")).map((name) =>
      readFileSync(join(world.dir, ".stackhand/bicep", name), "utf8"),
    );
    expect([kept.length, kept.join().includes("-secret-")]).toEqual([1, false]);
  });

  it.each([
    [
      "modules/store.bicep",
      "param name string\n\noutput id string = nothing\n",
      "modules/store.bicep:3: BCP057",
    ],
    [
      "main.bicepparam",
      "using 'main.bicep'\nparam name = 'a'\nparam size = 'hunter2'\n",
      "main.bicepparam:3: BCP033",
    ],
  ])("has an error in %s reported at its line, without a value", async (file, text, message) => {
    const { world, declare, run } = await project();
    world.write({ [file]: text });
    declare(undefined, BICEP);
    const result = await run("validate");
    expect(result).toMatchObject({
      code: 2,
      error: { code: "InvalidBicep", message: expect.stringContaining(message) },
    });
    expect(result.printed).not.toContain("hunter2");
  });

  it.each([
    ["a stand-in for az", "bin/az", 'bicep "$2" "$4" "$5"'],
    ["the copy that az keeps", ".azure/bin/bicep", undefined],
  ])("is compiled by %s where there is no bicep", async (_, program, forward) => {
    const { apply, calls } = await project(program, forward);
    expect([(await apply(undefined, BICEP)).outcome, calls()]).toEqual(["created", 2]);
  });

  it("deletes nothing for an empty file, which the compiler takes for an empty template", async () => {
    const { azure, world, apply, run } = await project();
    const fields = { template: "main.bicep", mode: "stack", allowDestroy: true };
    world.write({
      "main.bicep": "module part 'part.bicep' = { name: 'part' }\n",
      "part.bicep":
        "module store 'modules/store.bicep' = { name: 'store', params: { name: 'logs' } }\n",
    });
    expect((await apply(undefined, fields)).outcome).toBe("created");
    for (const file of ["part.bicep", "main.bicep"]) {
      world.write({ [file]: "\n" });
      expect([(await run("apply")).error?.code, azure.destroyed]).toEqual(["EmptyFile", []]);
    }
  });

  it("says how to get a compiler, and needs none for a deletion", async () => {
    const { apply } = await project("elsewhere/bicep");
    expect((await apply(undefined, BICEP)).error).toMatchObject({
      code: "NoBicep",
      hint: expect.stringContaining("az bicep install"),
    });
    expect((await apply(undefined, { ...BICEP, state: "absent" })).outcome).toBe("unchanged");
  });

  it("is deployed from a bucket in its compiled form, and refused there as source", async () => {
    const { world } = await project();
    const compiled = new Compiled(world.dir, { cwd: world.dir, env: world.env });
    const json = async (name) => Buffer.from(await compiled.add(join(world.dir, name))).toString();
    const uploads = {
      "main.bicep": await json("main.bicep"),
      "main.bicepparam": await json("main.bicepparam"),
    };
    const clock = new VirtualClock();
    const azure = new FakeAzure(clock);
    const site = await createInstalledWorld({ clock, azure: azure.port() });
    const edge = { kind: "azure", resourceGroup: "shop", location: "westeurope", ...BICEP };
    await site.publish({ ...FILES, "stackhand.yaml": { resources: { edge } } });
    expect(JSON.stringify(site.problems())).toContain("stackhand push");
    await site.publish(uploads);
    expect(azure.names("shop")).toEqual(["logs"]);
  });

  it("is not pushed with values from the environment", async () => {
    const { world } = await project();
    world.write({
      "main.bicepparam": "using 'main.bicep'\nparam name = readEnvironmentVariable('N')\n",
    });
    const compiled = new Compiled(world.dir, { cwd: world.dir, env: world.env });
    await expect(compiled.add(join(world.dir, "main.bicepparam"))).rejects.toThrow(
      "environment variables",
    );
  });
});

describe("a secret that Bicep reads", () => {
  const MAIN = `@secure()\nparam key string = ''\nparam size int = 1\nparam name string = ''\nparam note string = ''\n`;
  const using = (...lines) => ["using 'main.bicep'", ...lines, ""].join("\n");

  it.each(["hunter2", `a"b'. hunter2`])("is in no error of the compiler's: %s", async (PW) => {
    const { world, declare, run } = await project();
    Object.assign(world.env, { PW });
    const read = "readEnvironmentVariable('PW')";
    world.write({
      "main.bicep": MAIN,
      "main.bicepparam": using(
        `param size = int(${read})`,
        `param key = [${read}]`,
        `param name = { a: 'b' }[${read}]`,
        "param note = readEnvironmentVariable('UNSET')",
      ),
    });
    declare(undefined, BICEP);
    const { printed } = await run("validate");
    for (const part of [":2: BCP338", ":3: BCP033", ":4: BCP053", "UNSET"])
      expect(printed).toContain(part);
    expect(printed).not.toContain("hunter2");
  });

  it.each([
    ["main.bicepparam", using("param key = loadTextContent('.pw')")],
    ["main.bicepparam", using("param key = trim(loadTextContent('pw.txt'))")],
    [
      "main.bicep",
      `${MAIN}module inner 'inner.bicep' = { name: 'inner', params: { key: loadTextContent('pw.txt') } }\n`,
    ],
    ["main.bicep", MAIN.replace("''", "loadTextContent('pw.txt')")],
    ["main.bicep", `${MAIN}output text string = loadTextContent('.pw')\n`],
  ])("is neither kept nor pushed from %s: %#", async (file, text) => {
    const { world, declare, run } = await project();
    world.write({
      ".pw": "hunter2",
      "pw.txt": "hunter2",
      "inner.bicep": MAIN,
      "main.bicep": MAIN,
      "main.bicepparam": using(),
      [file]: text,
    });
    declare(undefined, BICEP);
    expect((await run("validate")).code).toBe(0);
    const folder = join(world.dir, ".stackhand/bicep");
    const kept = existsSync(folder) ? readdirSync(folder) : [];
    expect(
      kept.filter((name) => readFileSync(join(folder, name), "utf8").includes("hunter2")),
    ).toEqual([]);
    const compiled = new Compiled(world.dir, { cwd: world.dir, env: world.env });
    await expect(compiled.add(join(world.dir, file))).rejects.toThrow("stored in the bucket");
  });

  it("is not suspected in a placeholder beside a loaded file", async () => {
    const { world } = await project();
    world.write({
      "main.bicep": MAIN,
      "main.bicepparam": using(
        "param key = 'unused'",
        "param name = loadTextContent('modules/team.txt')",
      ),
    });
    const compiled = new Compiled(world.dir, { cwd: world.dir, env: world.env });
    expect(
      Buffer.from(await compiled.add(join(world.dir, "main.bicepparam"))).toString(),
    ).toContain("shop");
  });
});

it("a number that is too large is reported by its parameter, not by a line of compiled JSON", async () => {
  const { world, declare, run } = await project();
  world.write({
    "main.bicepparam": `${FILES["main.bicepparam"]}param size = 9223372036854775807\n`,
  });
  declare(undefined, BICEP);
  expect((await run("validate")).error.message).toMatch(/main\.bicepparam: .*parameters\.size/);
});

it("a loop over subnets in Bicep is held when it shrinks", async () => {
  const { azure, world, apply } = await project();
  world.write({
    "main.bicep": `param names array
resource hub 'Microsoft.Network/virtualNetworks@2024-01-01' = {
  name: 'hub'
  location: resourceGroup().location
  properties: { subnets: [for name in names: { name: name }] }
}
`,
  });
  const naming = (...names) => ({ template: "main.bicep", parameters: { names } });
  await apply(undefined, naming("web", "db"));
  expect(azure.names("shop")).toEqual(["db", "hub", "web"]);
  expect(lossesOf(await apply(undefined, naming("web")))).toEqual(["db"]);
  expect(lossesOf(await apply(undefined, naming()))).toEqual(["web", "db"]);
});
