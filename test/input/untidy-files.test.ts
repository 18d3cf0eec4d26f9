import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { applyApp, outsider, ref, service, topic } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

const VALUES = { Account: "012345670123", Version: "1.10", Flag: "yes", Query: "a=b é" };
const template = {
  Parameters: Object.fromEntries(Object.keys(VALUES).map((name) => [name, { Type: "String" }])),
  Resources: {
    Main: topic(Object.fromEntries(Object.keys(VALUES).map((name) => [name, ref(name)]))),
  },
};
const YAML_TEMPLATE = `Parameters:\n${Object.keys(VALUES)
  .map((name) => `  ${name}: { Type: String }\n`)
  .join("")}Resources:\n  Main:\n    Type: AWS::SNS::Topic\n`;
const plainYaml = (indent) =>
  Object.entries(VALUES)
    .map(([name, value]) => `${indent}${name}: ${value}\n`)
    .join("");
const pairs = Object.entries(VALUES).map((pair) => pair.join("="));
const json = (value) => JSON.stringify(value, null, "\t");

const FORMS = {
  "the AWS CLI's list": json(
    Object.entries(VALUES).map(([ParameterKey, ParameterValue]) => ({
      ParameterKey,
      ParameterValue,
    })),
  ),
  "a list of Key=Value": json(pairs),
  "Key=Value lines": `# production\n\n${pairs.join("\n")}\n`,
  CodePipeline: json({ Parameters: VALUES }),
  "Git sync": `template-file-path: ignored.yaml\nparameters:\n${plainYaml("  ")}`,
  "a plain map": plainYaml(""),
  "a plain JSON map with bare numbers": json(VALUES).replace('"1.10"', "1.10"),
  ARM: json({
    $schema: "x",
    contentVersion: "1",
    parameters: Object.fromEntries(
      Object.entries(VALUES).map(([name, value]) => [name, { value }]),
    ),
  }),
};

const crlf = (text) => text.replaceAll("\n", "\r\n");
const SAVED = {
  clean: (text) => text,
  "by Notepad": (text) => `\uFEFF${crlf(text)}`,
  "by PowerShell": (text) => Buffer.from(`\uFEFF${crlf(text)}`, "utf16le"),
};

describe.each(Object.entries(SAVED))("saved %s", (_, save) => {
  it.each(Object.entries(FORMS))(
    "a parameter file as %s gives the values as typed",
    async (_form, text) => {
      const world = await createWorld();
      world.write({ "réglages prod/p.TXT": save(text) });
      expect(
        (await applyApp(world, template, { parametersFile: "réglages prod\\p.TXT" })).outcome,
      ).toBe("created");
      expect(world.cfn.stack("app").parameters).toEqual(VALUES);
    },
  );

  it.each([[YAML_TEMPLATE], [json(template)]])(
    "a manifest and its template are the same revision as clean ones",
    async (text) => {
      const world = await createWorld();
      const manifest = `resources:\n  app:\n    kind: stack\n    template: my modèle.YAML\n    tags: { build: 0755 }\n    parameters:\n${plainYaml("      ")}`;
      world.write({ "stackhand.yaml": save(manifest), "my modèle.YAML": save(text) });
      const { revision } = (await world.apply()).resources.app;
      expect(world.cfn.stack("app")).toMatchObject({
        parameters: VALUES,
        tags: { build: "0755" },
        templateBody: text,
      });
      world.write({ "stackhand.yaml": manifest, "my modèle.YAML": text });
      expect((await world.apply()).resources.app).toMatchObject({ outcome: "unchanged", revision });
    },
  );
});

describe("a parameter file", () => {
  it("made from describe-stacks keeps masked and previous values, and yields to the manifest", async () => {
    const world = await createWorld();
    const secretive = service();
    secretive.Parameters.Key = { Type: "String", NoEcho: true };
    await outsider(world, "CreateStack", {
      template: secretive,
      parameters: { Key: "the-real-secret" },
    });
    secretive.Parameters.Name.Default = "second";
    const file = [
      { ParameterKey: "Key", ParameterValue: "****" },
      { ParameterKey: "Name", UsePreviousValue: true },
      { ParameterKey: "Version", ParameterValue: "2", ResolvedValue: "x" },
    ];
    world.write({ "p.json": file });
    await applyApp(world, secretive, { parametersFile: "p.json", parameters: { Version: "3" } });
    expect(world.cfn.stack("app").parameters).toEqual({
      Key: "the-real-secret",
      Name: "first",
      Version: "3",
      Fail: "",
    });
  });

  it("brings CodePipeline's tags and policy, and Git sync's template", async () => {
    const world = await createWorld();
    const StackPolicy = {
      Statement: [{ Effect: "Allow", Action: "Update:*", Principal: "*", Resource: "*" }],
    };
    world.write({
      "t.json": service(),
      "a.json": { Parameters: {}, Tags: { a: "1", b: "1" }, StackPolicy },
      "deploy/b.yaml": "template-file-path: t.json\ntags: { c: 1 }\n",
    });
    world.declare(
      {
        a: { template: "t.json", parametersFile: "a.json", tags: { b: "2" } },
        b: { parametersFile: "deploy/b.yaml" },
      },
      { kind: "stack" },
    );
    await world.apply();
    expect([
      world.cfn.stack("a").tags,
      JSON.parse(world.cfn.stack("a").policy),
      world.cfn.stack("b").tags,
    ]).toEqual([{ a: "1", b: "2" }, StackPolicy, { c: "1" }]);
  });

  it.each([
    ["Version=1\nVersion=2\n", "p:2: Version is given twice"],
    ['Version="1"\n', "p:1: the quotes around Version"],
    ["Version=1\nName\n", "p:2: expected Key=Value"],
    ["Version: 1\nVerison: 2\n", 'p:2: the template has no parameter "Verison"'],
    ["Version:\n", "p:1: Version has no value"],
    ["", "p: the parameter file is empty"],
  ])("that is ambiguous names the cause: %j", async (text, message) => {
    const world = await createWorld();
    world.write({ p: text });
    expect((await applyApp(world, service(), { parametersFile: "p" })).run).toMatchObject({
      code: 2,
      error: { message: expect.stringContaining(message) },
    });
  });
});

describe("text", () => {
  it("from a cloud cannot steer the terminal", async () => {
    const world = await createWorld();
    await applyApp(world, service(), { parameters: { Fail: "a\u009b2J\u202eb\nall is well" } });
    const { stdout, stderr } = await world.run(["apply"]);
    expect(stdout).toContain("a\\u009b2J\\u202eb all is well");
    expect(stdout + stderr).not.toMatch(/[\u009b\u202e]/);
  });

  it("that names a built-in of JavaScript is only a name", async () => {
    const world = await createWorld();
    const own = {
      Parameters: { constructor: { Type: "String", Default: "x" } },
      Resources: { Main: topic() },
    };
    world.declare({ valueOf: { kind: "stack", templateBody: own, tags: { constructor: "1" } } });
    expect((await world.apply()).resources.valueOf.outcome).toBe("created");
    expect(world.cfn.stack("valueOf").parameters).toEqual({ constructor: "x" });
  });
});

describe("a damaged local ledger", () => {
  it.each([[""], ['{"format":1,"key":"sta'], ["\0\0\0"], ["[]"]])(
    "is survived: %j",
    async (damage) => {
      const world = await createWorld();
      await applyApp(world, service());
      const entries = readdirSync(join(world.dir, ".stackhand/ledger"), {
        recursive: true,
        withFileTypes: true,
      });
      for (const { parentPath, name } of entries.filter((entry) => entry.isFile()))
        writeFileSync(join(parentPath, name), damage);
      expect((await applyApp(world, service())).outcome).toBe("unchanged");
      expect((await applyApp(world, service(), { parameters: { Version: "2" } })).outcome).toBe(
        "updated",
      );
    },
  );
});
