import { describe, expect, it } from "vitest";
import { applyApp, ref, service, topic } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

const template = {
  Parameters: { Env: { Type: "String", Default: "none" } },
  Resources: { Main: topic({ Env: ref("Env") }) },
};
const envOf = (world) => world.cfn.stack("app")?.parameters.Env;

async function fromFile(text) {
  const world = await createWorld();
  world.write({ values: text });
  const { run } = await applyApp(world, template, { parametersFile: "values" });
  return envOf(world) ?? run.error.code;
}

describe("a value keeps its text and nothing more", () => {
  it.each([
    ["Env=prod # live", "prod"],
    ["Env=prod\t# live # really", "prod"],
    ["Env= # none yet", ""],
    ["Env=#fff", "#fff"],
    ["Env=https://example.com/a#b", "https://example.com/a#b"],
    ["Env=see #42", "Ambiguous"],
    ["Env=prod // live", "Ambiguous"],
    ["Env=prod //live", "Ambiguous"],
    ["Env=prod /* live */", "Ambiguous"],
    ["Env=prod ; live", "Ambiguous"],
    ['# ours\n---\n{ "Env": 1 // one\n}', "BrokenFile"],
    ['{\n  "Env": 1 // one\n}', "1"],
    ['// ours\n{ "Env": 1.10 /* exactly */ }', "1.10"],
    ['{ "Env": "a // b" }', "a // b"],
    ["{\n  Env: prod // live\n}", "BrokenFile"],
    ["Env: !!int 5", "5"],
    ["Env: !!float 1.10", "1.10"],
    ["Env: a\nEnv: a", "a"],
    ["Env=a\nEnv=a", "a"],
    ["Env: a\nEnv: b", "BrokenFile"],
    ["Env=a\nEnv=b", "Ambiguous"],
  ])("in the parameter file %j: %j", async (text, expected) => {
    expect(await fromFile(text)).toBe(expected);
  });

  it("in a secret's JSON", async () => {
    const world = await createWorld();
    world.aws.secrets.set("db", '{ "pin": 12345678901234567890.10 }');
    const secret = { ...template, Parameters: { Env: { Type: "String", NoEcho: true } } };
    await applyApp(world, secret, { parameters: { Env: { $secret: "db#pin" } } });
    expect(envOf(world)).toBe("12345678901234567890.10");
  });
});

describe("defaults.parameters", () => {
  it("is refused for a name that no template declares", async () => {
    const world = await createWorld();
    world.declare(
      {
        app: { templateBody: template },
        other: { templateBody: service() },
        retired: { state: "absent" },
      },
      { kind: "stack", parameters: { Evn: "prod", Version: "2" } },
    );
    expect(await world.apply()).toMatchObject({
      code: 2,
      error: {
        code: "UnknownParameter",
        message: expect.stringMatching(/stackhand.yaml:\d+: .*"Evn"/),
      },
    });
  });

  it.each([
    ["the resource's own file", { parametersFile: "prod.json" }, {}, "filed"],
    ["a file that defaults names too", {}, { parametersFile: "prod.json" }, "default"],
  ])("against %s: the nearer one wins", async (_, own, shared, expected) => {
    const world = await createWorld();
    world.write({ "prod.json": { Parameters: { Env: "filed" }, Tags: { env: "filed" } } });
    world.declare(
      { app: { kind: "stack", templateBody: template, ...own } },
      { parameters: { Env: "default" }, tags: { env: "default" }, ...shared },
    );
    await world.apply();
    expect([envOf(world), world.cfn.stack("app").tags.env]).toEqual([expected, expected]);
  });
});

describe("a valid template is taken", () => {
  it.each([
    [
      "with a dynamic reference for a nested one",
      'Resources:\n  Child:\n    Type: AWS::CloudFormation::Stack\n    Properties:\n      TemplateURL: "{{resolve:ssm:/url:1}}"\n',
    ],
    [
      "with YAML's own tags",
      "Resources:\n  Main:\n    Type: AWS::SNS::Topic\n    Properties: { A: !!int 5, B: !!bool yes, C: !!str 1, D: !!binary aGk=, E: !!null , F: !!timestamp 2027-01-01 }\n",
    ],
    [
      "with a key that is given twice alike",
      "Resources:\n  Main:\n    Type: AWS::SNS::Topic\n    Properties: { A: [1, !Ref B] }\n    Properties:\n      A: ['1', !Ref B]\n",
    ],
  ])("%s", async (_, text) => {
    const world = await createWorld();
    world.write({ "app.yaml": text });
    world.declare({ app: { kind: "stack", template: "app.yaml" } });
    expect(await world.json("validate")).toMatchObject({ code: 0 });
  });
});

describe("text from the cloud is no command to a CI system", () => {
  it.each([
    ["no\n::error::forged"],
    ["no\r::add-mask::x"],
    ["no ##[error]forged ##vso[task.complete]"],
  ])("%j", async (Fail) => {
    const world = await createWorld();
    await applyApp(world, { ...service(), Description: Fail }, { parameters: { Fail } });
    const runs = [];
    for (const command of ["apply", "apply --json", "plan --markdown", "describe app --all"])
      runs.push(await world.run(command.split(" ")));
    expect(runs.map(({ stdout, stderr }) => stdout + stderr).join("\n")).not.toMatch(
      /^\s*::|##\w*\[/m,
    );
    expect(JSON.parse(runs[1].stdout).resources.app.error.causes[0].reason).toBe(Fail);
  });
});
