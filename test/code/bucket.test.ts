import { expect, it } from "vitest";
import { resource, service } from "../stack/templates.ts";
import { createInstalledWorld } from "../support/installed-world.ts";
import { archiveAt, lambda, objectAt, propertiesOf } from "./projects.ts";

it("a folder that a bucket template names is deployed whenever it changes", async () => {
  const site = await createInstalledWorld();
  const code = () => archiveAt(site, propertiesOf(site).Code);
  await site.publish({
    "stacks/app.json": lambda("../src"),
    "src/index.js": "one",
    "src/lib/a.js": "a",
    "src-other/x": "x",
  });
  expect(code()).toEqual({ "index.js": "one", "lib/a.js": "a" });
  await site.publish({ "src/index.js": "two", "src/lib/a.js": null });
  expect(code()).toEqual({ "index.js": "two" });
  await site.publish({ "src/index.js": "two" });
  await site.sweep();
  expect(site.cfn.operations).toHaveLength(2);
});

it("so is an archive, from a copy that a later upload cannot change", async () => {
  const site = await createInstalledWorld();
  await site.publish({ "stacks/app.json": lambda("../app.zip"), "app.zip": "PK\x03\x04 one" });
  const first = propertiesOf(site).Code;
  await site.publish({ "app.zip": "PK\x03\x04 two" });
  expect([first, propertiesOf(site).Code].map((code) => objectAt(site, code).toString())).toEqual([
    "PK\x03\x04 one",
    "PK\x03\x04 two",
  ]);
});

it("missing code changes nothing, and is deployed when it comes", async () => {
  const site = await createInstalledWorld();
  await site.publish({ "stacks/app.json": lambda("../src") });
  expect([site.cfn.stacks(), site.problems()[0].message]).toEqual([
    [],
    expect.stringMatching(/app\.json:\d+: there is no s3:\/\/uploads\/src/),
  ]);
  await site.publish({ "src/index.js": "one" });
  expect(site.cfn.stack("app").status).toBe("CREATE_COMPLETE");
});

it("a definition under stacks/ is no stack, and a folder of code hides none", async () => {
  const site = await createInstalledWorld();
  const api = {
    Resources: {
      ...lambda(".").Resources,
      Api: resource("AWS::ApiGateway::RestApi", { BodyS3Location: "openapi.yaml" }),
    },
  };
  await site.publish({
    "stacks/app.json": api,
    "stacks/openapi.yaml": "openapi: 3.0.0",
    "stacks/other.json": service(),
  });
  expect([
    site.cfn
      .stacks()
      .map(({ name }) => name)
      .toSorted(),
    site.problems(),
  ]).toEqual([["app", "other"], []]);
});

it("a file that is uploaded into a pushed folder is not passed over in silence", async () => {
  const site = await createInstalledWorld();
  await site.publish({
    "stacks/app.json": lambda("../src"),
    "src/.stackhand-code.zip": "PK\x03\x04 pushed",
  });
  expect(objectAt(site, propertiesOf(site).Code).toString()).toBe("PK\x03\x04 pushed");
  await site.publish({ "src/index.js": "by hand" });
  expect(site.problems()).toMatchObject([{ code: "Ambiguous" }]);
});

it("code goes to the stack's own region", async () => {
  const site = await createInstalledWorld();
  const resources = { app: { kind: "stack", template: "app.json", region: "eu-west-1" } };
  await site.publish({
    "stackhand.yaml": { resources },
    "app.json": lambda("src"),
    "src/index.js": "one",
  });
  const { Code } = site.aws.cloudformation("eu-west-1").stack("app").resources.Fn.properties;
  expect(site.aws.s3.buckets.get(Code.S3Bucket).region).toBe("eu-west-1");
});

it("a CDK app in the bucket is refused, with the way to deploy it", async () => {
  const site = await createInstalledWorld();
  await site.publish({
    "stackhand.yaml": { resources: { app: { kind: "cdk", assembly: "cdk.out" } } },
  });
  expect(site.problems()).toMatchObject([{ hint: expect.stringContaining("--remote") }]);
});
