import { describe, expect, it } from "vitest";
import { badInput } from "../../core/basics/errors.ts";
import type { DeploymentSpec } from "../../kinds/azure/context.ts";
import { azure } from "../../kinds/azure/kind.ts";
import { template } from "./templates.ts";

const PARAMETERS = {
  Name: { type: "string" },
  count: { type: "int" },
  tier: { type: "string", allowedValues: ["Hot", "Cool"] },
  labels: { type: "object" },
  password: { type: "secureString" },
  login: { $ref: "#/definitions/login" },
};
const definitions = { login: { type: "object", properties: { secret: { type: "securestring" } } } };
const TEMPLATE = JSON.stringify(template([], { parameters: PARAMETERS, definitions }));
const reference = { keyVault: { id: "/vault" }, secretName: "admin" };

function load(
  fields: Partial<DeploymentSpec>,
  files: Record<string, string> = {},
  sharedParameters?: string[],
) {
  const texts: Record<string, string> = { "main.json": TEMPLATE, ...files };
  return azure.load(
    { kind: "azure", name: "edge", resourceGroup: "shop", template: "main.json", ...fields },
    {
      isDefault: (field, name) =>
        field === "parameters" && sharedParameters?.includes(name) === true,
      at: (...path) => `stackhand.yaml:${path.join(".")}`,
      async read(location) {
        if (texts[location] === undefined)
          throw badInput("NoSuchFile", `There is no ${location}`, "");
        return { location, text: texts[location] };
      },
    },
  );
}

describe("a template", () => {
  it("may have comments, trailing commas and strings of several lines", async () => {
    const text = `{ // it's "quoted\n/* "also */ "resources": [], "variables": { "script": "curl https://a/*b*/\n\techo \\"hi\\"", }, }`;
    const { source } = await load({}, { "main.json": text });
    expect(source.template?.variables).toEqual({ script: 'curl https://a/*b*/\n\techo "hi"' });
  });

  it("may have whole numbers of 64 bits, which are never rounded", async () => {
    const most = "9223372036854775807";
    const size = `{ "type": "int", "minValue": 1, "maxValue": ${most}, "defaultValue": ${most} }`;
    const text = `{ "resources": [], "parameters": { "size": ${size} }, "variables": { "maxValue": -${most} } }`;
    const { source } = await load({}, { "main.json": text });
    expect(source.template).toEqual({
      resources: [],
      parameters: { size: { type: "int", minValue: 1, defaultValue: `[json('${most}')]` } },
      variables: { maxValue: `[json('-${most}')]` },
    });
  });

  it.each([
    ['{ "a": "two\nlines",\n "resources" [] }', "main.json:3: not valid JSON: colon expected"],
    ["", "main.json:1: not valid JSON"],
    [
      '{ "resources": [], "parameters": { "n": { "allowedValues": [9007199254740993] } } }',
      "too large",
    ],
    ['{ "Resources": { "Queue": {} } }', "not an ARM template"],
    ['{ "resources": [], "parameters": { "key": { "type": "secure string" } } }', "unknown type"],
    ['{ "parameters": {} }', "has no `resources`"],
    [
      '{ "$schema": "x/subscriptionDeploymentTemplate.json#", "resources": [] }',
      "subscription scope",
    ],
  ])("is refused when it is %j", async (text, message) => {
    await expect(load({}, { "main.json": text })).rejects.toThrow(message);
  });

  it("is not needed for a deletion", async () => {
    expect(
      (await load({ state: "absent", template: "gone.json", parametersFile: "gone.json" })).source
        .template,
    ).toBeUndefined();
  });
});

describe("a parameter file", () => {
  const wrapped = { name: { value: "1.10" }, count: { value: 2 } };

  it.each([
    [
      "ARM's format",
      "p.json",
      `// prod\n${JSON.stringify({ $schema: "x", contentVersion: "1", parameters: wrapped })}`,
    ],
    ["only the parameters section", "p.json", JSON.stringify({ parameters: wrapped })],
    ["a map of wrapped values", "p.json", JSON.stringify(wrapped)],
    ["a plain map", "p.json", '{ "name": "1.10", "count": 2 }'],
    ["YAML", "p.yaml", "name: 1.10\ncount: { value: 2 }"],
    ["YAML with comments", "p.yaml", "name: 1.10 # live\ncount: { value: 2 } # two"],
    ["JSON with comments", "p.json", '{ "name": "1.10", "count": 2 // two\n}'],
    [
      "a map that gives one value twice",
      "p.json",
      '{ "name": "1.10", "count": { "value": 2 }, "count": {"value":2} }',
    ],
    [
      "a map that gives one value under two spellings",
      "p.json",
      '{ "name": "1.10", "count": 2, "Count": 2 }',
    ],
  ])("may be %s", async (_, parametersFile, text) => {
    expect((await load({ parametersFile }, { [parametersFile]: text })).spec.parameters).toEqual({
      name: "1.10",
      count: 2,
    });
  });

  it("loses to the manifest, whatever the case of the name", async () => {
    const loaded = await load(
      { parametersFile: "p.json", parameters: { NAME: "mine" } },
      { "p.json": JSON.stringify(wrapped) },
    );
    expect(loaded).toMatchObject({
      spec: { parameters: { NAME: "mine", count: 2 } },
      fromFile: ["count"],
    });
    expect(loaded.spec.parameters).not.toHaveProperty("name");
  });

  it.each([
    ['{ "count": 1,\n "count": 2 }', "p.json:2: count is given twice"],
    ['{ "count": 1, "Count": 2 }', "given twice"],
    ['{ "name": 1.10 }', "takes text, and is given a number"],
    ['{ "contentVersion": "1", "parameters": { "labels": { "valeu": {} } } }', "has neither"],
    ['[{ "ParameterKey": "name" }]', "not a map"],
    [TEMPLATE, "this is a template"],
  ])("is refused when it is %j", async (text, message) => {
    await expect(load({ parametersFile: "p.json" }, { "p.json": text })).rejects.toThrow(message);
  });
});

describe("parameters", () => {
  it("are sensitive when any part of their type is secure, unless Key Vault holds them", async () => {
    const loaded = await load({
      parameters: { PASSWORD: { reference }, login: { secret: "x" }, name: "n" },
    });
    expect(loaded).toMatchObject({ sensitive: ["login"], source: { vaulted: ["PASSWORD"] } });
  });

  it("keep a map whose key is `value` where it cannot be a wrapper", async () => {
    expect((await load({ parameters: { labels: { value: "high" } } })).spec.parameters).toEqual({
      labels: { value: "high" },
    });
    expect((await load({ parameters: { labels: { value: { a: 1 } } } })).spec.parameters).toEqual({
      labels: { a: 1 },
    });
  });

  it("from `defaults` apply only where they are declared", async () => {
    expect(
      (await load({ parameters: { name: "n", VpcId: "v" } }, {}, ["name", "VpcId"])).spec
        .parameters,
    ).toEqual({ name: "n" });
  });

  it("from `defaults` lose to the resource's own, whatever the case of the name", async () => {
    expect(
      (await load({ parameters: { Name: "shared", name: "own" } }, {}, ["Name"])).spec.parameters,
    ).toEqual({ name: "own" });
  });

  it("suggest the nearest name", async () => {
    await expect(load({ parameters: { cuont: "1" } })).rejects.toMatchObject({
      failure: { hint: "Did you mean count?" },
    });
  });
});

it.each<[Partial<DeploymentSpec>, string]>([
  [
    { parameters: { count: "1.5" } },
    "stackhand.yaml:parameters.count: parameter count must be a whole number",
  ],
  [{ parameters: { labels: '{ "id": 9007199254740993 }' } }, "parameter labels must be a map"],
  [{ parameters: { labels: { $keep: false } } }, "{ $keep: true }"],
  [{ parameters: { labels: { team: { $keep: true } } } }, "{ $keep: true }"],
  [{ tags: { "Stackhand-Tags-edge": "x" } }, "is reserved"],
  [{ parameters: { tier: "Warm" } }, "does not allow this value"],
  [{ parameters: { password: { reference: { keyVault: {} } } } }, "incomplete Key Vault reference"],
  [{ template: undefined }, "there is no template"],
  [{ templateBody: "{}" }, "exclude each other"],
  [{ template: undefined, templateLink: "main.json" }, "must be a URL"],
  [
    { parametersLink: "https://files.invalid/p.json", parameters: { name: "n" } },
    "no other parameters",
  ],
  [{ name: "a/b" }, "as a deployment's name"],
])("refuses %j", async (fields, message) => {
  await expect(load(fields)).rejects.toThrow(message);
});
