import { describe, expect, it } from "vitest";
import { parseDeployed } from "../../kinds/stack/template.ts";
import { applyApp, nested, resource } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";
import { archiveAt, lambda, objectAt, propertiesOf } from "./projects.ts";

const FILES = {
  "src/index.js": "code",
  "api.yaml": "definition",
  "fns/a/index.js": "A",
  "fns/b/index.js": "B",
};

/** What CloudFormation is sent for a template in YAML. */
async function sent(text, files = FILES) {
  const world = await createWorld();
  world.write({ ...files, "app.yaml": text });
  world.declare({ app: { kind: "stack", template: "app.yaml" } });
  const { error } = await world.apply();
  const body = world.aws.calls.find(({ action }) => action === "CreateStack")?.input.TemplateBody;
  return { world, error, body, root: body && parseDeployed(body).root };
}

it.each([
  ["AWS::ApiGateway::RestApi", "BodyS3Location", ["Bucket", "Key"]],
  ["AWS::ApiGatewayV2::Api", "BodyS3Location", ["Bucket", "Key"]],
  ["AWS::AppSync::FunctionConfiguration", "CodeS3Location", "s3"],
  ["AWS::AppSync::GraphQLSchema", "DefinitionS3Location", "s3"],
  ["AWS::AppSync::Resolver", "ResponseMappingTemplateS3Location", "s3"],
  ["AWS::CloudFormation::StackSet", "TemplateURL", "https"],
  ["AWS::ElasticBeanstalk::ApplicationVersion", "SourceBundle", ["S3Bucket", "S3Key"]],
  ["AWS::Glue::Job", "Command.ScriptLocation", "s3"],
  ["AWS::Serverless::GraphQLApi", "Resolvers.Query.orders.CodeUri", "s3"],
  ["AWS::Serverless::HttpApi", "DefinitionUri", "s3"],
  ["AWS::Serverless::StateMachine", "DefinitionUri", ["Bucket", "Key"]],
  ["AWS::StepFunctions::StateMachine", "DefinitionS3Location", ["Bucket", "Key"]],
])("the file in %s's %s is uploaded as it is", async (type, property, form) => {
  const world = await createWorld();
  world.write(FILES);
  const parts = property.split(".");
  await applyApp(world, {
    Resources: {
      It: resource(
        type,
        parts.reduceRight((value, key) => ({ [key]: value }), "api.yaml"),
      ),
    },
  });
  const location = parts.reduce((value, key) => value[key], propertiesOf(world, "It"));
  expect(typeof location === "string" ? location.split(":")[0] : Object.keys(location)).toEqual(
    form,
  );
  expect(objectAt(world, location).toString()).toBe("definition");
});

describe("in YAML", () => {
  const functionWith = (code) =>
    `# A comment\nResources:\n  Fn:\n    Type: AWS::Lambda::Function\n    Properties:\n      Code: ${code}\n      Role: !Sub '\${AWS::Region}' # kept\n`;

  it.each([
    "./src",
    '"src"',
    "'src/'",
    "src # why",
    "\n        src",
    ">-\n        src",
    "src\\",
    "!Sub ./src",
  ])("only the path %j changes", async (written) => {
    const { world, body, root } = await sent(functionWith(written));
    expect(archiveAt(world, root.Resources.Fn.Properties.Code)).toEqual({ "index.js": "code" });
    expect(body).toMatch(/^# A comment\n[^]*\n {6}Role: !Sub '\$\{AWS::Region\}' # kept\n$/);
  });

  it.each(["{ S3Bucket: b, S3Key: k }", "{ ZipFile: src }", "s3://b/k", "!Sub '${AWS::Region}/k'"])(
    "%s is no path",
    async (written) => {
      expect((await sent(functionWith(written))).body).toBe(functionWith(written));
    },
  );

  it("each branch of a choice is uploaded", async () => {
    const { world, root } = await sent(
      `Conditions: { A: !Equals [a, a] }\n${functionWith("!If [A, fns/a, 'fns/b']")}`,
    );
    const [, ...branches] = root.Resources.Fn.Properties.Code["Fn::If"];
    expect(branches.map((code) => archiveAt(world, code)["index.js"])).toEqual(["A", "B"]);
  });

  it.each([
    ["!Sub ./build/${AWS::Region}", "depends on AWS::Region"],
    ["!Sub ['build/${A}', { A: b }]", "depends on A"],
    ["!Ref Folder", "depends on Folder"],
    ["&code src", "anchor or alias"],
  ])("%s is refused", async (written, words) => {
    const { error } = await sent(
      `${functionWith(written)}Parameters: { Folder: { Type: String, Default: ./src } }`,
    );
    expect(error.message).toMatch(new RegExp(`^app\\.yaml:6: .*${words}`));
  });
});

describe("in a SAM template", () => {
  const sam = (rest) => `Transform: AWS::Serverless-2016-10-31\n${rest}`;
  const fn = (properties) =>
    `Resources:\n  Fn:\n    Type: AWS::Serverless::Function\n    Properties:${properties}\n`;

  it("Globals may name the code", async () => {
    const { world, root } = await sent(
      sam(`Globals:\n  Function: { CodeUri: src }\n${fn(" { Handler: a.b }")}`),
    );
    expect(archiveAt(world, root.Globals.Function.CodeUri)).toEqual({ "index.js": "code" });
    expect(root.Resources.Fn.Properties).toEqual({ Handler: "a.b" });
  });

  it.each([" { Handler: a.b, Runtime: x }", "\n      # why\n      Handler: a.b\n      Runtime: x"])(
    "a function that names none gets the template's folder",
    async (properties) => {
      const { world, root } = await sent(sam(fn(properties)));
      const { CodeUri, ...rest } = root.Resources.Fn.Properties;
      expect([rest, archiveAt(world, CodeUri)["src/index.js"]]).toEqual([
        { Handler: "a.b", Runtime: "x" },
        "code",
      ]);
    },
  );

  it("an image that is only on this machine is refused", async () => {
    const { error } = await sent(sam(fn(" { PackageType: Image, ImageUri: 'fn:latest' }")));
    expect(error.message).toMatch(/^app\.yaml:5: .*not in a registry/);
  });

  it("a mapping may name the code, as it does after sam build", async () => {
    const mappings =
      "Mappings:\n  Code:\n    a: { CodeUri: fns/a, Other: fns/b }\n    b: { CodeUri: s3://b/k }\n";
    const { world, root } = await sent(
      sam(mappings + fn(" { CodeUri: !FindInMap [Code, !Ref AWS::StackName, CodeUri] }")),
    );
    expect(archiveAt(world, root.Mappings.Code.a.CodeUri)).toEqual({ "index.js": "A" });
    expect([root.Mappings.Code.a.Other, root.Mappings.Code.b.CodeUri]).toEqual([
      "fns/b",
      "s3://b/k",
    ]);
  });

  it.each(["./fns/${Name}", "!Sub ./fns/${Name}"])("a loop may name %s", async (written) => {
    const loop = `Resources:\n  Fn::ForEach::All:\n    - Name\n    - [a, b]\n    - Fn\${Name}:\n        Type: AWS::Serverless::Function\n        Properties:\n          CodeUri: ${written}\n`;
    const { world, root } = await sent(sam(loop));
    const pattern =
      root.Resources["Fn::ForEach::All"][2]["Fn${Name}"].Properties.CodeUri["Fn::Sub"];
    expect(
      ["a", "b"].map((name) => archiveAt(world, pattern.replace("${Name}", name))["index.js"]),
    ).toEqual(["A", "B"]);
  });

  it.each([
    "Fn::Transform: { Name: AWS::Include, Parameters: { Location: part.yaml } }",
    "Body: !Transform { Name: AWS::Include, Parameters: { Location: part.yaml } }",
  ])("an included file is uploaded", async (line) => {
    const { world } = await sent(
      `Resources:\n  Fn:\n    Type: AWS::SNS::Topic\n    Properties:\n      ${line}\n`,
      { "part.yaml": "Included: here" },
    );
    expect(JSON.stringify(propertiesOf(world))).toContain('"Included":"here"');
  });
});

it("a nested template's paths count from its own folder, and the plan names its code", async () => {
  const world = await createWorld();
  world.write({ "parts/child.json": lambda("src"), "parts/src/index.js": "inner", ...FILES });
  await applyApp(world, { Resources: { Child: nested("parts/child.json") } });
  const { Code } = world.cfn.stack("app").resources.Child.child.resources.Fn.properties;
  expect(archiveAt(world, Code)).toEqual({ "index.js": "inner" });
  world.write({ "parts/src/index.js": "edited" });
  const { changes } = (await world.plan()).resources.app;
  expect(changes.filter(({ note }) => note)).toMatchObject([
    { path: "Child/Fn", note: "new code from src" },
  ]);
});
