import { describe, expect, it } from "vitest";
import {
  applyApp,
  declareApp,
  nested,
  outsider,
  ref,
  resource,
  service,
  table,
  topic,
  writes,
} from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

const replaced = { parameters: { Name: "second" } };

async function deployed(template = service(table), files = {}) {
  const world = await createWorld();
  world.write(files);
  expect((await applyApp(world, template)).outcome).toBe("created");
  return world;
}

describe("the guard holds", () => {
  it.each([
    ["a replacement", table({ TableName: "a" }), { Data: table({ TableName: "b" }) }, "replace"],
    [
      "a conditional replacement",
      table({ TableClass: "a" }),
      { Data: table({ TableClass: "b" }) },
      "may-replace",
    ],
    ["a removal", table(), { Other: topic() }, "remove"],
    ["the removal of a subnet", resource("AWS::EC2::Subnet"), { Other: topic() }, "remove"],
    ["the removal of an unknown type", resource("Custom::Thing"), { Other: topic() }, "remove"],
    [
      "a removal that only leaves a snapshot",
      table({}, undefined, { DeletionPolicy: "Snapshot" }),
      { Other: topic() },
      "remove",
    ],
    [
      "a replacement that only DeletionPolicy would retain",
      table({ TableName: "a" }),
      { Data: table({ TableName: "b" }, undefined, { DeletionPolicy: "Retain" }) },
      "replace",
    ],
  ])("%s", async (_, Data, Resources, action) => {
    const world = await deployed({ Resources: { Data } });
    const result = await applyApp(world, { Resources });
    expect(result).toMatchObject({
      code: 3,
      outcome: "needs-approval",
      changed: false,
      planId: expect.any(String),
    });
    expect(result.changes.filter(({ destructive }) => destructive)).toMatchObject([
      { path: "Data", action },
    ]);
    expect([writes(world), world.cfn.stack("app").changeSets]).toEqual([["CreateStack"], []]);
  });

  it("a loss on a late page that property values would hide", async () => {
    const many = (Version) =>
      Object.fromEntries(
        Array.from({ length: 9 }, (_, index) => [`A${index}`, topic({ Version })]),
      );
    const world = await deployed({ Resources: { ...many("1"), Zed: table({ TableName: "a" }) } });
    Object.assign(world.aws.settings, { pageSize: 2, propertyValuesHideChanges: true });
    declareApp(world, { Resources: { ...many("2"), Zed: table({ TableName: "b" }) } });
    expect((await world.plan()).resources.app.reason).toBe("It would destroy Zed.");
    expect((await world.apply()).code).toBe(3);
  });

  it("a loss deep in nested stacks, by replacement or with the nested stack", async () => {
    const parent = { Resources: { Data: nested("data.json") } };
    const world = await deployed(parent, {
      "data.json": { Resources: { Inner: nested("inner.json") } },
      "inner.json": { Resources: { Table: table({ TableName: "a" }) } },
    });
    world.write({ "inner.json": { Resources: { Table: table({ TableName: "b" }) } } });
    expect((await applyApp(world, parent)).reason).toBe("It would destroy Data/Inner/Table.");
    expect((await applyApp(world, service())).reason).toBe("It would destroy Data/Inner/Table.");
    expect((await applyApp(world, service(), { state: "absent" })).reason).toBe(
      "It would destroy Data/Inner/Table.",
    );
    expect((await applyApp(world, parent, { allowDestroy: ["Data"] })).outcome).toBe("updated");
  });

  it("what allowDestroy does not name", async () => {
    const world = await deployed({ Resources: { Cache: table(), CacheBackup: table() } });
    expect((await applyApp(world, service(), { allowDestroy: ["Cache"] })).reason).toBe(
      "It would destroy CacheBackup.",
    );
  });
});

describe("the guard lets through", () => {
  it("what the policy retains, and what loses nothing", async () => {
    const retained = { DeletionPolicy: "Retain", UpdateReplacePolicy: "Retain" };
    const world = await deployed({
      Resources: {
        A: table({ TableName: "a" }, undefined, retained),
        B: table({}, undefined, retained),
        C: topic(),
      },
    });
    expect(
      (
        await applyApp(world, {
          Resources: { A: table({ TableName: "b" }, undefined, retained), D: topic() },
        })
      ).outcome,
    ).toBe("updated");
    expect((await applyApp(world, service(), { state: "absent" })).outcome).toBe("deleted");
    expect(world.cfn.destroyed.map(({ logicalId }) => logicalId)).toEqual(["C", "D"]);
  });

  it.each([[true], [["Main"]], [["AWS::DynamoDB::Table"]]])(
    "what allowDestroy: %j names",
    async (allowDestroy) => {
      expect(
        (await applyApp(await deployed(), service(table), { ...replaced, allowDestroy })).outcome,
      ).toBe("updated");
    },
  );
});

describe("an approval", () => {
  it("runs exactly the plan, on a machine without the ledger", async () => {
    const world = await deployed();
    declareApp(world, service(table), replaced);
    const { planId } = (await world.plan()).resources.app;
    expect((await world.apply()).resources.app.planId).toBe(planId);
    world.loseLedger();
    expect((await world.apply("--approve", planId)).resources.app.outcome).toBe("updated");
    expect((await world.apply("--approve", planId)).resources.app.outcome).toBe("unchanged");
  });

  it.each([
    [
      "the declaration",
      (world) => declareApp(world, service(table), { parameters: { Name: "third" } }),
    ],
    [
      "the declaration, to something harmless",
      (world) => declareApp(world, service(table), { parameters: { Version: "2" } }),
    ],
    [
      "the stack",
      (world) =>
        outsider(world, "UpdateStack", { template: service(table), parameters: { Version: "9" } }),
    ],
  ])("is refused once %s has moved", async (_, move) => {
    const world = await deployed();
    const { planId } = await applyApp(world, service(table), replaced);
    await move(world);
    expect(await world.apply("--approve", planId)).toMatchObject({
      code: 3,
      resources: { app: { error: { code: "StalePlan" } } },
    });
    expect(writes(world)).toEqual(["CreateStack"]);
  });

  it("for another resource is bad input", async () => {
    expect(await (await deployed()).apply("--approve", `00000000-${"0".repeat(20)}`)).toMatchObject(
      { code: 2, error: { code: "UnknownPlan" } },
    );
  });

  it.each([
    ["yes", 0, 1],
    ["", 3, 0],
  ])("is asked for on a terminal: %j", async (typed, code, destroyed) => {
    const world = await deployed();
    declareApp(world, service(table), replaced);
    expect([(await world.run(["apply"], { typed })).code, world.cfn.destroyed.length]).toEqual([
      code,
      destroyed,
    ]);
  });
});

describe("destroy", () => {
  it("deletes nothing without --yes or a typed yes, even what holds no data", async () => {
    const world = await deployed(service(topic));
    expect(await world.json("destroy")).toMatchObject({
      code: 3,
      ok: false,
      resources: { app: { outcome: "needs-approval" } },
    });
    expect((await world.run(["destroy"], { typed: "y" })).code).toBe(3);
    expect(writes(world)).toEqual(["CreateStack"]);
    expect([(await world.run(["destroy"], { typed: "yes" })).code, world.cfn.stacks()]).toEqual([
      0,
      [],
    ]);
  });

  it("is not what taking a resource out of the manifest does", async () => {
    const world = await deployed();
    world.declare({});
    expect([(await world.apply()).code, writes(world)]).toEqual([0, ["CreateStack"]]);
  });
});

describe("a plan", () => {
  it("shows property changes, tells may from will, and leaves nothing behind", async () => {
    const template = (value) => ({
      Resources: {
        Sure: table({ TableName: value }),
        Maybe: table({ TableClass: value }),
        Plain: topic({ Size: value }),
      },
    });
    const world = await deployed(template("a"));
    world.write({ "app.json": template("b"), "new.json": service() });
    world.declare({
      app: { kind: "stack", template: "app.json" },
      fresh: { kind: "stack", template: "new.json" },
    });
    const { code, resources } = await world.plan("--check");
    const byPath = Object.fromEntries(resources.app.changes.map((change) => [change.path, change]));
    expect(byPath).toMatchObject({
      Sure: { action: "replace" },
      Maybe: { action: "may-replace" },
      Plain: { action: "modify", properties: [{ path: "Size", before: "a", after: "b" }] },
    });
    expect(resources.fresh).toMatchObject({
      action: "create",
      changes: [{ action: "add", path: "Main" }],
    });
    expect([code, (await world.plan()).code]).toEqual([4, 0]);
    expect(world.cfn.stacks()).toMatchObject([{ name: "app", changeSets: [] }]);
    expect((await world.run(["plan"])).stdout).toMatch(
      /Maybe .*may be replaced[^]*To approve: stackhand apply --approve \w{8}-/,
    );
  });

  it("removes its change set on Ctrl-C, and those that dead runs left, but nobody else's", async () => {
    const world = await deployed();
    for (const ChangeSetName of ["theirs", "stackhand-dead"])
      await outsider(world, "CreateChangeSet", { template: service(table), ChangeSetName }, 4000);
    declareApp(world, service(table), replaced);
    const interrupt = new AbortController();
    world.aws.settings.changeSetSeconds = 10;
    world.aws.intercept = ({ action }) => void (action === "CreateChangeSet" && interrupt.abort());
    expect((await world.run(["plan"], { interrupt: interrupt.signal })).code).toBe(130);
    expect(world.cfn.stack("app").changeSets.map(({ name }) => name)).toEqual(["theirs"]);
  });

  it("shows what depends on an undeployed or changing output as unknown", async () => {
    const world = await createWorld();
    world.write({ "t.json": service() });
    const declare = (Name) =>
      world.declare(
        {
          a: { parameters: { Name } },
          b: { parameters: { Version: { $output: "a.Id" } } },
          c: { parameters: { Version: { $output: "a.Version" } } },
        },
        { kind: "stack", template: "t.json" },
      );
    declare("one");
    expect((await world.plan()).resources.b).toMatchObject({
      action: "create",
      parameters: { Version: { value: "(known after apply)", from: "$output a.Id" } },
    });
    await world.apply();
    expect((await world.plan("--check")).code).toBe(0);
    declare("two");
    expect((await world.plan()).resources).toMatchObject({
      a: { action: "update" },
      b: { action: "unknown" },
      c: { action: "none" },
    });
  });

  it("as Markdown keeps users' text inside code spans", async () => {
    const world = await createWorld();
    declareApp(
      world,
      { ...service(), Outputs: { Id: { Value: ref("Main") } } },
      { parameters: { Version: "`x` @team\n<img src=x>" } },
    );
    expect((await world.run(["plan", "--markdown"])).stdout).toContain(
      "- `` Version = `x` @team <img src=x> `` from `manifest`",
    );
  });
});

describe("a change whose action CloudFormation cannot tell", () => {
  const undecided = (world, logicalId) => {
    world.aws.intercept = () => {
      for (const change of world.cfn.stack("app").changeSets.flatMap(({ changes }) => changes))
        if (change.LogicalResourceId === logicalId)
          Object.assign(change, {
            Action: "Dynamic",
            Replacement: undefined,
            PolicyAction: undefined,
          });
    };
  };

  it("may be a removal, which UpdateReplacePolicy does not retain", async () => {
    const template = (Size) => ({
      Resources: { Data: table({ Size }, undefined, { UpdateReplacePolicy: "Retain" }) },
    });
    const world = await deployed(template("1"));
    undecided(world, "Data");
    expect((await applyApp(world, template("2"))).reason).toBe("It may destroy Data.");
  });

  it("does not hide a loss inside a retained nested stack", async () => {
    const parent = {
      Resources: {
        Data: { ...nested("data.json"), DeletionPolicy: "Retain", UpdateReplacePolicy: "Retain" },
      },
    };
    const world = await deployed(parent, {
      "data.json": { Resources: { Table: table({ TableName: "a" }) } },
    });
    world.write({ "data.json": { Resources: { Table: table({ TableName: "b" }) } } });
    undecided(world, "Data");
    expect((await applyApp(world, parent)).reason).toBe("It would destroy Data/Table.");
  });

  it("may remove a nested stack that has a condition", async () => {
    const Conditions = { On: { "Fn::Equals": ["a", "a"] } };
    const parent = { Conditions, Resources: { Data: { ...nested("data.json"), Condition: "On" } } };
    const world = await deployed(parent, { "data.json": { Resources: { Table: table() } } });
    undecided(world, "Data");
    expect((await applyApp(world, parent, { tags: { a: "1" } })).reason).toBe(
      "It may destroy Data.",
    );
  });
});

describe("an approval is refused once an input that only CloudFormation reads has moved:", () => {
  it("an SSM-typed parameter", async () => {
    const world = await createWorld();
    const template = service(table);
    template.Parameters.Name = { Type: "AWS::SSM::Parameter::Value<String>", Default: "/name" };
    world.aws.ssm.set("/name", "first");
    await applyApp(world, template);
    world.aws.ssm.set("/name", "second");
    const { planId } = (await world.plan()).resources.app;
    expect((await world.apply()).resources.app.planId).toBe(planId);
    world.aws.ssm.set("/name", "third");
    expect((await world.apply("--approve", planId)).resources.app.error?.code).toBe("StalePlan");
  });

  it("a nested template's URL", async () => {
    const world = await createWorld();
    const put = (Resources) =>
      world.aws.s3.put("shelf", "child.json", JSON.stringify({ Resources }));
    put({ Table: table({ TableName: "a" }), Alerts: topic() });
    await applyApp(world, {
      Resources: { Child: nested("https://shelf.s3.amazonaws.com/child.json") },
    });
    put({ Table: table({ TableName: "b" }), Alerts: topic() });
    const { planId } = (await world.plan()).resources.app;
    put({ Table: table({ TableName: "b" }) });
    expect((await world.apply("--approve", planId)).resources.app.error?.code).toBe("StalePlan");
  });
});

describe("a nested stack's export", () => {
  const importer = { Resources: { Main: topic({ Of: { "Fn::ImportValue": "shared" } }) } };
  const files = {
    "child.json": {
      Resources: { Main: topic({}, { Seconds: 30 }) },
      Outputs: { Id: { Value: ref("Main"), Export: { Name: "shared" } } },
    },
    "user.json": importer,
  };
  const parent = { Resources: { Child: nested("child.json"), Data: table() } };

  it("orders the stacks that import it", async () => {
    const world = await createWorld();
    world.write({ ...files, "app.json": parent });
    world.declare(
      { user: { template: "user.json" }, app: { template: "app.json" } },
      { kind: "stack" },
    );
    expect([(await world.apply()).code, (await world.json("destroy", "--yes")).code]).toEqual([
      0, 0,
    ]);
  });

  it("that an outsider imports stops the deletion before anything goes", async () => {
    const world = await deployed(parent, files);
    await outsider(world, "CreateStack", { StackName: "theirs", template: importer });
    expect([
      (await world.json("destroy", "--yes")).resources.app.error.code,
      world.cfn.destroyed,
    ]).toEqual(["ExportInUse", []]);
  });

  it("that only a sibling imports does not", async () => {
    const User = { ...nested("user.json"), DependsOn: "Child" };
    const world = await deployed({ Resources: { ...parent.Resources, User } }, files);
    expect((await world.json("destroy", "--yes")).code).toBe(0);
  });
});
