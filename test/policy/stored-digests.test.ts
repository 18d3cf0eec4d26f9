import { expect, it } from "vitest";
import { declarationOf } from "../../core/policy/newest-request.ts";
import { dependencyMarkOf, revisionsOf, steeringOf } from "../../core/policy/revision.ts";
import { awsPlace } from "../../core/ports/aws-place.ts";
import { loadManifest } from "../../orchestrator/input/manifest.ts";

// The digests that release 0.1.0 gave. If one changed, an upgrade would retry what had failed, or
// delete a second time.

const template =
  '{"Parameters":{"A":{"Type":"String"}},"Resources":{"T":{"Type":"AWS::SNS::Topic"}}}\n';
const stack = {
  kind: "stack",
  region: "eu-west-1",
  template: "t.json",
  stackPolicy: { Statement: [] },
  timeoutMinutes: 5,
};
const azure = { kind: "azure", resourceGroup: "g" };

it.each([
  [
    "stack",
    { ...stack, parameters: { A: "1" }, tags: { a: "b" } },
    "5bd011d2a4278546862b",
    "19fa4df4",
  ],
  [
    "vpc",
    { kind: "vpc", cidr: "10.0.0.0/16", assumeRole: "arn:aws:iam::111122223333:role/r" },
    "eda23e89b10ad7f17996",
    "68325929",
  ],
  [
    "azure",
    { ...azure, templateBody: { $schema: "x", contentVersion: "1.0.0.0", resources: [] } },
    "81d23ca026b70b3ca2e1",
    "b065ee5f",
  ],
  ["gone", { kind: "stack", state: "absent" }, "b900128387260656b9bc", "b065ee5f"],
  [
    "kept",
    { kind: "stack", state: "absent", retainResources: ["A"] },
    "27be14905da340b2b514",
    "b065ee5f",
  ],
  ["group", { ...azure, state: "absent", deleteGroup: true }, "5b9a208b7ba71e063d7f", "b065ee5f"],
])("the revision of %s is as the ledger has it", async (key, fields, revision, steering) => {
  const texts = { manifest: JSON.stringify({ resources: { [key]: fields } }), "t.json": template };
  const files = { read: async (location) => ({ location, bytes: Buffer.from(texts[location]) }) };
  const [resource] = await loadManifest("manifest", files, {});
  expect([revisionsOf({ resource, outputs: {} }).revision, steeringOf(resource)]).toEqual([
    revision,
    steering,
  ]);
});

it("the digest of a declaration, which keeps a cancellation in force, is as the ledger has it", async () => {
  const texts = {
    manifest: JSON.stringify({ resources: { stack } }),
    "t.json": template.replace('"String"', '"String","Default":"1"'),
  };
  const files = { read: async (location) => ({ location, bytes: Buffer.from(texts[location]) }) };
  const [resource] = await loadManifest("manifest", files, {});
  expect(declarationOf(resource)).toBe("17e5c747503a");
});

it("the mark of a dependency is as the ledger has it", () => {
  expect(dependencyMarkOf(awsPlace("111122223333", "us-east-1", "app"))).toBe("d18684bb");
});
