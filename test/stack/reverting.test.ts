import { describe, expect, it } from "vitest";
import { createInstalledWorld } from "../support/installed-world.ts";
import { createWorld } from "../support/world.ts";
import { applyApp, declareApp, nested, outsider, ref, service, table, topic } from "./templates.ts";

const text = (Default) => ({ Type: "String", Default });
const group = (make = topic) => ({
  Parameters: {
    Cidr: text("10.0.0.0/8"),
    Theirs: text("none"),
    Needed: text(),
    Password: { ...text("x"), NoEcho: true },
    Fail: text(""),
  },
  Resources: {
    Main: make(
      { Cidr: ref("Cidr"), Theirs: ref("Theirs"), Needed: ref("Needed"), Key: ref("Password") },
      { Fail: ref("Fail") },
    ),
  },
});
const OPEN = {
  parameters: { Cidr: "0.0.0.0/0", Needed: "n", Password: "hunter2222" },
  tags: { temporary: "yes" },
};

/** Someone else sets some values, and keeps the rest. */
function edit(world, parameters, tags = {}) {
  const stack = world.cfn.stack("app");
  const Tags = Object.entries({ ...stack.tags, ...tags }).map(([Key, Value]) => ({ Key, Value }));
  return outsider(world, "UpdateStack", {
    UsePreviousTemplate: true,
    parameters: { ...stack.parameters, ...parameters },
    Tags,
  });
}

describe.each([
  ["with the ledger", () => undefined],
  ["from a fresh checkout", (world) => world.loseLedger()],
])("taking a line out of the manifest, %s,", (_, forget) => {
  it.each([[topic], [table]])(
    "undoes it, and keeps what has no default, what is secret and what others set",
    async (make) => {
      const world = await createWorld();
      await applyApp(world, group(make), OPEN);
      await edit(world, { Theirs: "set" }, { owner: "them" });
      forget(world);
      declareApp(world, group(make));
      expect((await world.plan("--check")).code).toBe(4);
      expect((await world.apply()).resources.app.outcome).toBe("updated");
      const { parameters, tags } = world.cfn.stack("app");
      expect([parameters, tags]).toEqual([
        { Cidr: "10.0.0.0/8", Theirs: "set", Needed: "n", Password: "hunter2222", Fail: "" },
        { owner: "them" },
      ]);
      forget(world);
      expect((await world.plan("--check")).code).toBe(0);
    },
  );

  it("undoes it after an attempt that was rolled back", async () => {
    const world = await createWorld();
    await applyApp(world, group(), OPEN);
    expect((await applyApp(world, group(), { parameters: { Fail: "boom" } })).outcome).toBe(
      "rolled-back",
    );
    forget(world);
    await applyApp(world, group());
    expect(world.cfn.stack("app").parameters.Cidr).toBe("10.0.0.0/8");
  });

  it("leaves a value that someone else has changed since", async () => {
    const world = await createWorld();
    await applyApp(world, group(), OPEN);
    await edit(world, { Cidr: "192.0.2.0/24" }, { temporary: "no" });
    forget(world);
    expect((await applyApp(world, group())).outcome).toBe("unchanged");
  });

  it("leaves what $keep names", async () => {
    const world = await createWorld();
    await applyApp(world, group(), OPEN);
    forget(world);
    const kept = {
      parameters: { Cidr: { $keep: true }, Password: { $keep: true }, Theirs: "2" },
      tags: { temporary: { $keep: true } },
    };
    expect((await applyApp(world, group(), kept)).outcome).toBe("updated");
    expect(world.cfn.stack("app")).toMatchObject(OPEN);
  });

  it.each([
    [12, 6],
    [30, 10],
    [200, 49],
  ])(
    "works for %d parameters and %d tags, within a token's length",
    async (parameterCount, tagCount) => {
      const world = await createWorld({ sockets: false });
      const map = (length, value) =>
        Object.fromEntries(Array.from({ length }, (_item, index) => [`K${index}`, value]));
      const template = {
        Parameters: map(parameterCount, text("default")),
        Resources: { Main: topic() },
      };
      await applyApp(world, template, {
        parameters: map(parameterCount - 1, "ours"),
        tags: map(tagCount, "ours"),
      });
      await edit(world, { [`K${parameterCount - 1}`]: "theirs" }, { Added: "theirs" });
      forget(world);
      await applyApp(world, template, { parameters: map(2, "ours"), tags: map(2, "ours") });
      const { parameters, tags } = world.cfn.stack("app");
      expect(parameters).toEqual({
        ...map(parameterCount, "default"),
        ...map(2, "ours"),
        [`K${parameterCount - 1}`]: "theirs",
      });
      expect(tags).toEqual({ ...map(2, "ours"), Added: "theirs" });
      expect(world.cfn.operations.filter(({ token = "" }) => token.length > 128)).toEqual([]);
    },
  );
});

describe("what is undone", () => {
  it("includes a value that was there already when it was declared", async () => {
    const world = await createWorld();
    await outsider(world, "CreateStack", { template: group(), parameters: OPEN.parameters });
    expect((await applyApp(world, group(), { parameters: { Cidr: "0.0.0.0/0" } })).outcome).toBe(
      "unchanged",
    );
    await applyApp(world, group());
    expect(world.cfn.stack("app").parameters.Cidr).toBe("10.0.0.0/8");
  });

  it("includes a line of a parameter file in the bucket, and nothing for a deploy execution", async () => {
    const site = await createInstalledWorld();
    const app = { kind: "stack", name: "app", templateBody: service() };
    await site.execute("rollout", {
      resources: { app: { ...app, parameters: { Name: "declared" } } },
    });
    await site.execute("deploy", { ...app, parameters: { Version: "patched" } });
    expect(site.cfn.stack("app").parameters).toMatchObject({
      Name: "declared",
      Version: "patched",
    });
    await site.publish({
      "stacks/app.json": service(),
      "stacks/app.parameters.json": { Name: "filed" },
    });
    await site.publish({ "stacks/app.parameters.json": {} });
    expect(site.cfn.stack("app").parameters).toMatchObject({ Name: "first", Version: "patched" });
  });
});

describe("a nested stack that someone updated directly", () => {
  const parent = { Resources: { Child: nested("child.json", { Version: "1" }) } };

  async function tampered(others) {
    const world = await createWorld();
    world.write({ "child.json": service(), "app.json": parent });
    const more = Array.from({ length: others }, (_, index) => [
      `other${index}`,
      { kind: "stack", templateBody: service() },
    ]);
    world.declare({ app: { kind: "stack", template: "app.json" }, ...Object.fromEntries(more) });
    await world.apply();
    expect([(await world.plan("--check")).code, (await world.json("drift")).code]).toEqual([0, 0]);
    const { child } = world.cfn.stack("app").resources.Child;
    await outsider(world, "UpdateStack", {
      StackName: child.id,
      UsePreviousTemplate: true,
      parameters: { Version: "theirs" },
    });
    return { world, child };
  }

  it.each([
    [0, false],
    [5, false],
    [0, true],
  ])(
    "is a difference, and is put back (%d other stacks, ledger lost: %s)",
    async (others, lost) => {
      const { world, child } = await tampered(others);
      if (lost) world.loseLedger();
      expect([(await world.plan("--check")).code, (await world.json("drift")).code]).toEqual([
        4, 4,
      ]);
      expect([(await world.apply()).resources.app.outcome, child.parameters.Version]).toEqual([
        "updated",
        "1",
      ]);
      expect([(await world.plan("--check")).code, (await world.json("drift")).code]).toEqual([
        0, 0,
      ]);
    },
  );
});

describe("values are compared as CloudFormation compares them", () => {
  const ports = (Default) => ({
    Parameters: { Ports: { Type: "CommaDelimitedList", Default } },
    Resources: { Main: topic({ Ports: ref("Ports") }) },
  });

  it("so a list's new default is deployed", async () => {
    const world = await createWorld();
    await applyApp(world, ports("80, 443"));
    await applyApp(world, ports("80, 443, 8443"));
    expect(world.cfn.stack("app").parameters.Ports).toBe("80,443,8443");
  });

  it("so a list with spaces is no difference", async () => {
    const world = await createWorld();
    await applyApp(world, ports("1"), { parameters: { Ports: "80, 443" } });
    world.loseLedger();
    expect([(await world.plan("--check")).code, world.aws.count("CreateChangeSet")]).toEqual([
      0, 0,
    ]);
  });
});

describe("a value in SSM that has moved is seen, when the template", () => {
  const taking = (Value, Parameters = {}) =>
    JSON.stringify({ Parameters, Resources: { Main: topic({ Value }) } });

  it.each([
    [
      "escapes the reference",
      taking("{{resolve:ssm:/size}}").replace("{{resolve", "\\u007b{resolve"),
    ],
    ["joins the reference", taking({ "Fn::Join": ["", ["{{resolve:", "ssm:/size}}"]] })],
    [
      "takes the service from a parameter",
      taking({ "Fn::Sub": "{{resolve:${From}:/size}}" }, { From: text("ssm") }),
    ],
    [
      "escapes the parameter's type",
      taking(ref("Size"), {
        Size: { Type: "AWS::SSM::Parameter::Value<String>", Default: "/size" },
      }).replace("SSM", "\\u0053SM"),
    ],
  ])("%s", async (_, template) => {
    const world = await createWorld();
    world.aws.ssm.set("/size", "small");
    await applyApp(world, template);
    world.aws.ssm.set("/size", "large");
    expect((await world.apply()).resources.app.outcome).toBe("updated");
  });

  it("gets the reference from a parameter that someone else set", async () => {
    const world = await createWorld();
    const template = taking(ref("Size"), { Size: text() });
    world.aws.ssm.set("/size", "small");
    await outsider(world, "CreateStack", {
      TemplateBody: template,
      parameters: { Size: "{{resolve:ssm:/size}}" },
    });
    expect((await applyApp(world, template)).outcome).toBe("unchanged");
    world.aws.ssm.set("/size", "large");
    expect((await world.apply()).resources.app.outcome).toBe("updated");
  });
});

it("a plan warns of a value that release 0.1.0 may have set, when no ledger can say", async () => {
  const world = await createWorld();
  const ClientRequestToken = "stackhand-create-0123456789abcdef0123-0123456789abcdef-1";
  await outsider(world, "CreateStack", {
    template: group(),
    parameters: OPEN.parameters,
    ClientRequestToken,
  });
  declareApp(world, group(), { parameters: { Needed: "n" } });
  expect((await world.plan()).resources.app.warnings).toEqual([
    expect.stringContaining("who set the parameters Cidr"),
  ]);
});
