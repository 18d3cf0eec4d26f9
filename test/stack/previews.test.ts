import { describe, expect, it } from "vitest";
import { createWorld } from "../support/world.ts";
import {
  applyApp,
  declareApp,
  nested,
  outsider,
  ref,
  resource,
  table,
  topic,
  writes,
} from "./templates.ts";

// A change set overstates some changes, and cannot work others out. What is asked to be approved
// must be what will really happen.

const att = (target) => ({ "Fn::GetAtt": target });
const text = (Default = undefined, more = {}) => ({ Type: "String", Default, ...more });
const lost = ({ changes = [] }) =>
  changes.filter(({ destructive }) => destructive).map(({ path }) => path);
const destroyed = (world) => world.cfn.destroyed.map(({ logicalId }) => logicalId);

describe("what uses an attribute of a modified resource", () => {
  const using = (source, attribute) => ({
    Parameters: { Version: text("1"), Secret: text("a", { NoEcho: true }) },
    Resources: {
      Source: source,
      Url: resource("AWS::Lambda::Url", {
        TargetFunctionArn: { "Fn::Sub": `\${Source.${attribute}}\${Secret}` },
      }),
      Data: table({ TableName: att("Url.FunctionArn") }),
    },
  });
  const code = resource("AWS::Lambda::Function", { Code: ref("Version") });

  it("is not taken for replaced when only a function's code changes", async () => {
    const world = await createWorld();
    await applyApp(world, using(code, "Arn"));
    declareApp(world, using(code, "Arn"), { parameters: { Version: "2" } });
    const { changes } = (await world.plan()).resources.app;
    expect(changes.map(({ action, path }) => `${action} ${path}`)).toEqual([
      "modify (stack)",
      "modify Source",
    ]);
    expect((await world.apply()).resources.app.outcome).toBe("updated");
    expect(destroyed(world)).toEqual([]);
  });

  it.each([
    [
      "the attribute is a value that changes",
      resource("AWS::SSM::Parameter", { Value: ref("Version") }),
      "Value",
      {},
    ],
    ["it is a stream's ARN", table({ Stream: ref("Version") }), "StreamArn", {}],
    [
      "a custom resource gives it",
      resource("Custom::Thing", { Version: ref("Version") }),
      "Arn",
      {},
    ],
    [
      "the resource moves to another path",
      resource("AWS::IAM::User", { Path: ref("Version") }),
      "Arn",
      {},
    ],
    [
      "the resource is replaced",
      resource("AWS::Lambda::Function", { FunctionName: ref("Version") }),
      "Arn",
      {},
    ],
    ["a secret beside it changes too", code, "Arn", { Secret: "b" }],
  ])("needs approval when %s", async (_, source, attribute, more) => {
    const world = await createWorld();
    await applyApp(world, using(source, attribute));
    const held = await applyApp(world, using(source, attribute), {
      parameters: { Version: "2", ...more },
    });
    expect(held.outcome).toBe("needs-approval");
    expect(lost(held)).toEqual(expect.arrayContaining(["Url", "Data"]));
  });
});

it("a replacement that a secret's condition decides needs approval", async () => {
  const world = await createWorld();
  const named = (suffix) => ({ "Fn::Sub": `\${Topic.TopicArn}-${suffix}` });
  const template = {
    Parameters: { Version: text("1"), Token: text("", { NoEcho: true }) },
    Conditions: { IsOpen: { "Fn::Equals": [ref("Token"), ""] } },
    Resources: {
      Topic: topic({ Version: ref("Version") }),
      Table: table({ TableName: { "Fn::If": ["IsOpen", named("open"), named("closed")] } }),
    },
  };
  await applyApp(world, template);
  for (const Version of ["1", "2"])
    expect(
      lost(await applyApp(world, template, { parameters: { Version, Token: "s3cr3t-value" } })),
    ).toEqual(["Table"]);
});

describe("a nested stack that takes its sibling's output", () => {
  const network = {
    Parameters: { Version: text(), Zones: text() },
    Resources: {
      Main: topic({ Version: ref("Version") }),
      List: resource("AWS::SSM::Parameter", { Value: ref("Zones") }),
    },
    Outputs: { Arn: { Value: att("Main.TopicArn") }, Zones: { Value: att("List.Value") } },
  };
  const second = { "Fn::Select": [1, { "Fn::Split": [",", ref("Zones")] }] };
  const USES = {
    "in a name": { Resources: { Table: table({ TableName: ref("Zones"), Topic: ref("Topic") }) } },
    "in Fn::Select": { Resources: { Table: table({ TableName: second, Topic: ref("Topic") }) } },
    "in a condition that a placeholder makes false": {
      Conditions: { Wanted: { "Fn::Equals": [ref("Zones"), "a,b"] } },
      Resources: { Other: topic(), Table: table({}, undefined, { Condition: "Wanted" }) },
    },
    "in a condition that a placeholder makes true": {
      Conditions: { Wanted: { "Fn::Not": [{ "Fn::Equals": [ref("Zones"), "a,c"] }] } },
      Resources: { Other: topic(), Table: table({}, undefined, { Condition: "Wanted" }) },
    },
    "in a choice that a placeholder leaves as it is": {
      Conditions: { Moved: { "Fn::Equals": [ref("Zones"), "a,c"] } },
      Resources: { Table: table({ TableName: { "Fn::If": ["Moved", "new", "old"] } }) },
    },
    "in a choice of the name that another resource takes": {
      Conditions: { Moved: { "Fn::Equals": [ref("Zones"), "a,c"] } },
      Resources: {
        Named: topic({ TopicName: { "Fn::If": ["Moved", "new", "old"] } }),
        Table: table({ TableName: ref("Named") }),
      },
    },
    "in a choice of all properties": {
      Conditions: { Moved: { "Fn::Equals": [second, "c"] } },
      Resources: {
        Table: table({
          "Fn::If": [
            "Moved",
            { TableName: "new", Cron: "0 5 ? *" },
            { TableName: "old", Cron: "0 5 ? *" },
          ],
        }),
      },
    },
  };
  const root = {
    // The transform makes every run ask for a change set.
    Transform: "AWS::LanguageExtensions",
    Parameters: { Version: text("1"), Zones: text("a,b") },
    Resources: {
      Network: nested("network.json", { Version: ref("Version"), Zones: ref("Zones") }),
      Data: nested("data.json", {
        Zones: att("Network.Outputs.Zones"),
        Topic: att("Network.Outputs.Arn"),
      }),
    },
  };
  const dataWith = (use) => ({
    ...use,
    Parameters: { Zones: text(), Topic: text(), ...use.Parameters },
  });

  async function deployed(use, world = undefined) {
    world ??= await createWorld();
    world.write({ "network.json": network, "data.json": dataWith(use) });
    expect((await applyApp(world, root)).outcome).toBe("created");
    return world;
  }

  describe.each(Object.entries(USES))("%s", (_, use) => {
    it("is unchanged while nothing is edited, and lets its sibling change", async () => {
      const world = await deployed(use);
      expect((await world.apply()).resources.app.outcome).toBe("unchanged");
      const updated = await applyApp(world, root, { parameters: { Version: "2" } });
      expect(updated.outcome).toBe("updated");
      expect(updated.changes.map(({ path }) => path)).toEqual([
        "(stack)",
        "Network",
        "Network/Main",
      ]);
      expect(destroyed(world)).toEqual([]);
      expect(world.cfn.stack("app").changeSets).toEqual([]);
    });

    it("needs approval when that output may change", async () => {
      const world = await deployed(use);
      const fields = { parameters: { Zones: "a,c" } };
      const held = await applyApp(world, root, fields);
      expect([held.outcome, lost(held)]).toEqual(["needs-approval", ["Data/Table"]]);
      expect(destroyed(world)).toEqual([]);
      expect((await applyApp(world, root, fields, "--approve", held.planId)).outcome).toBe(
        "updated",
      );
      expect(destroyed(world)).toContain("Table");
    });
  });

  it("is judged by its own template where CloudFormation cannot preview it", async () => {
    const use = USES["in Fn::Select"];
    const world = await deployed({
      Resources: { ...use.Resources, Log: table(), Alerts: topic() },
    });
    world.write({
      "data.json": dataWith({
        Resources: { ...use.Resources, Alerts: topic({ Version: "2" }), New: table() },
      }),
    });
    const { changes, warnings } = (await world.plan()).resources.app;
    expect(lost({ changes })).toEqual(["Data/Log"]);
    expect(changes.map(({ action, path }) => `${action} ${path}`)).toEqual(
      expect.arrayContaining(["may-replace Data/Alerts", "add Data/New"]),
    );
    expect(warnings).toEqual([
      expect.stringMatching(/app\/Data: .*cannot select nonexistent value/),
    ]);
    expect(world.cfn.stack("app").changeSets).toEqual([]);
  });

  it("is not believed to stay after someone has changed the sibling directly", async () => {
    const world = await deployed(USES["in a name"]);
    const edited = { ...network, Outputs: { ...network.Outputs, Zones: { Value: "a,c" } } };
    const StackName = world.cfn.stack("app").resources.Network.child.id;
    await outsider(world, "UpdateStack", {
      StackName,
      template: edited,
      parameters: { Version: "1", Zones: "a,b" },
    });
    world.write({ "network.json": edited });
    expect(lost((await world.apply()).resources.app)).toEqual(["Data/Table"]);
  });

  it("cannot be judged by its template if that includes a file", async () => {
    const world = await createWorld();
    const include = {
      "Fn::Transform": { Name: "AWS::Include", Parameters: { Location: "s3://parts/name.json" } },
    };
    world.aws.s3.put("parts", "name.json", '{ "TableName": "a" }');
    await deployed({ Resources: { Zone: topic({ Zone: second }), Table: table(include) } }, world);
    world.aws.s3.put("parts", "name.json", '{ "TableName": "b" }');
    expect(lost((await world.apply()).resources.app)).toEqual(["Data"]);
  });

  it("has its SSM-typed parameters read again", async () => {
    const world = await createWorld();
    world.aws.ssm.set("/name", "first");
    const Name = { Type: "AWS::SSM::Parameter::Value<String>", Default: "/name" };
    await deployed(
      {
        Parameters: { Name },
        Resources: { Zone: topic({ Zone: second }), Table: table({ TableName: ref("Name") }) },
      },
      world,
    );
    expect((await world.apply()).resources.app.outcome).toBe("unchanged");
    world.aws.ssm.set("/name", "second");
    expect(lost((await world.apply()).resources.app)).toEqual(["Data/Table"]);
  });
});

it("a mistake in a nested template is refused with the nested stack's own reason", async () => {
  const world = await createWorld();
  const root = { Resources: { Middle: nested("middle.json") } };
  world.write({
    "middle.json": { Resources: { Inner: nested("inner.json") } },
    "inner.json": { Resources: { Table: table() } },
  });
  await applyApp(world, root);
  world.write({
    "inner.json": {
      Resources: { Table: table({ Size: { "Fn::FindInMap": ["No", "Such", "Key"] } }) },
    },
  });
  const { error } = await applyApp(world, root);
  expect(error.message).toMatch(/app\/Middle\/Inner: .*Unable to get mapping for No::Such::Key/);
  expect(writes(world)).toEqual(["CreateStack"]);
});
