import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { manifestJsonSchema } from "../../scripts/schema.ts";
import { entriesOf } from "../support/manifests.ts";

const schema = JSON.parse(JSON.stringify(manifestJsonSchema()));
const validate = new Ajv({ strictTypes: true, allowUnionTypes: true }).compile(schema);
const ENVIRONMENT = {
  YES: "yes",
  TEN: "10",
  KIND: "stack",
  STATE: "absent",
  AWS_ACCOUNT_ID: "111122223333",
};

/** Whether the reader takes it, and whether the schema does. */
function verdicts(text) {
  let reader = true;
  try {
    entriesOf({ location: "stackhand.yaml", text }, ENVIRONMENT);
  } catch {
    reader = false;
  }
  return { reader, schema: validate(parse(text, { merge: true, logLevel: "error" })) };
}

const one = (fields) => `resources: { a: { ${fields} } }`;
const examples = readdirSync("examples", { recursive: true }).filter((path) =>
  path.endsWith("stackhand.yaml"),
);

describe("the manifest's JSON Schema", () => {
  it.each(examples)("accepts the example %s", (path) => {
    expect(verdicts(readFileSync(join("examples", path), "utf8"))).toEqual({
      reader: true,
      schema: true,
    });
  });

  it.each([
    one(
      "kind: stack, parameters: { A: 1.10, B: true, C: null, D: [1, x, false], E: '' }, tags: { a: 7, b: false, c: null }",
    ),
    one(
      "kind: stack, parameters: { A: { $output: b.c }, B: { $ssm: /x }, C: { $secret: s }, D: [{ $output: b.c }] }",
    ),
    one("kind: azure, scope: subscription"),
    one(
      "kind: stack, account: 012345670123, name: 12, wait: No, suspend: 'true', timeoutMinutes: '15', allowDestroy: on",
    ),
    one(
      "kind: stack, wait: { $env: YES }, timeoutMinutes: { $env: TEN }, state: { $env: STATE }, dependsOn: [{ $env: KIND }]",
    ),
    one(
      "kind: { $env: KIND }, parameters: { A: { $ssm: { $env: KIND } } }, tags: { a: { $env: TEN } }",
    ),
    one(
      "kind: stack, templateBody: { Resources: { A: { Type: T } } }, stackPolicy: { Statement: [] }, stackPolicyDuringUpdate: {}",
    ),
    one("kind: stack, parameters: null, tags: null"),
    one(
      "kind: vpc, subnets: [{ name: 1, cidr: { $env: TEN }, publicIps: yes }], routeTables: [{ routes: [{ destination: a, target: igw }] }]",
    ),
    one(
      "kind: azure, resourceGroup: grüppe, templateBody: { resources: [] }, parameters: { a: { deep: [1] } }",
    ),
    `defaults: { kind: stack, cidr: 10.0.0.0/16 }\nresources: { a: { template: t }, b: { kind: vpc, subnets: [] } }`,
    `defaults: { kind: azure, resourceGroup: g, parameters: { a: { deep: 1 } } }\n${one("mode: complete")}`,
    `defaults: { kind: { $env: KIND } }\n${one("template: t")}`,
    "$schema: s.json\ndefaults:\nresources: { a: &a { kind: stack }, ü-1: { <<: *a, template: t } }",
  ])("accepts, as the reader does: %s", (text) => {
    expect(verdicts(text)).toEqual({ reader: true, schema: true });
  });

  it.each([
    "stacks: {}",
    "resources: {}\nextra: 1",
    "resources: { a.b: { kind: stack } }",
    "defaults: { regoin: eu-west-1 }\nresources: {}",
    `defaults: { kind: stack }\n${one("cidr: 10.0.0.0/16")}`,
    `defaults: { kind: azure }\n${one("location: x")}`,
    ...[
      "template: t",
      "kind: stak",
      "kind: stack, stack_name: x",
      "kind: vpc, template: t",
      "kind: { $env: KIND }, nonsense: 1",
      "kind: vpc, subnets: [{ cidr: a, zone: b }]",
      "kind: vpc, subnets: [{ name: a }]",
      "kind: azure",
      "kind: stack, wait: maybe",
      "kind: stack, region: 5",
      "kind: stack, timeoutMinutes: 0",
      "kind: stack, state: gone",
      "kind: stack, dependsOn: { $env: KIND }",
      "kind: stack, tags: { a: { $secret: s } }",
      "kind: stack, parameters: { A: { $outptu: b.c } }",
    ].map(one),
  ])("rejects, as the reader does: %s", (text) => {
    expect(verdicts(text)).toEqual({ reader: false, schema: false });
  });

  it.each(["stack", "vpc", "azure"])(
    "has a text for editors to show with each field of a %s",
    (kind) => {
      const bare = Object.entries(schema.definitions[kind].properties).filter(
        ([, { description }]) => !description,
      );
      expect(bare.map(([name]) => name)).toEqual(["kind"]);
    },
  );
});
