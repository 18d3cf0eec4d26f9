import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { Compiled } from "../../cli/commands/push/compiled.ts";
import { bicepEnvironment } from "../../testkit/bicep.ts";
import { FakeAzure } from "../../testkit/fakes/azure/index.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { createInstalledWorld } from "../support/installed-world.ts";
import { createScene } from "./scene.ts";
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
