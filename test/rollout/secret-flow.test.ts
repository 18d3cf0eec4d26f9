import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { STORED } from "../../core/runs/stored.ts";
import { FakeAzure } from "../../testkit/fakes/azure/index.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { storage, template } from "../azure/templates.ts";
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
} from "../stack/templates.ts";
import { createInstalledWorld } from "../support/installed-world.ts";
import { createWorld } from "../support/world.ts";

// Plain words, which nothing but the flow through the template can tell from any other text.
const [OLD, NEW] = ["swordfish", "marmalade"];
const attribute = (...target) => ({ "Fn::GetAtt": target });
const Parameters = {
  Password: { Type: "String", NoEcho: true },
  Version: { Type: "String", Default: "1" },
};
const Param = resource("AWS::SSM::Parameter", { Value: ref("Password") });

/** All that these commands print, as text and as JSON, and all that is then stored. */
async function everythingFrom(world, ...commands) {
  const seen = [];
  for (const command of commands) seen.push(await world.run(command.split(" ")));
  for (const command of ["status", "describe", "describe --all", "describe app --all"])
    seen.push(await world.json(...command.split(" ")));
  seen.push(await world.run(["report", "--output", "-"]));
  const files = readdirSync(join(world.dir, ".stackhand"), {
    recursive: true,
    withFileTypes: true,
  }).filter((entry) => entry.isFile());
  return JSON.stringify([
    seen,
    world.history,
    files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "utf8")),
  ]);
}

describe("a secret that is being replaced", () => {
  async function rotated(template, fields = {}) {
    const world = await createWorld();
    world.aws.secrets.set("db", OLD);
    await applyApp(world, template, { parameters: { Password: { $secret: "db" } }, ...fields });
    world.aws.secrets.set("db", NEW);
    return world;
  }

  it("is not shown where a property takes it through GetAtt", async () => {
    const Function = resource("AWS::Lambda::Function", {
      Environment: { Variables: { KEY: attribute("Param", "Value") } },
      Timeout: 3,
    });
    const world = await rotated({ Parameters, Resources: { Param, Function } });
    world.cfn.setDrift("app", "Function", { Environment: `${OLD}!` });
    const seen = await everythingFrom(
      world,
      "plan --markdown",
      "plan --json",
      "drift --json",
      "apply --json",
    );
    expect([seen.includes("Environment"), seen.match(new RegExp(`${OLD}|${NEW}`))]).toEqual([
      true,
      null,
    ]);
  });

  it("is not shown in the physical id that it is part of", async () => {
    const Resources = { Data: table({ TableName: { "Fn::Sub": "t-${Password}" } }) };
    const world = await rotated(
      { Parameters, Resources, Outputs: { Name: { Value: ref("Data") } } },
      { allowDestroy: true },
    );
    const seen = await everythingFrom(
      world,
      "plan --json",
      "apply --json",
      "plan --destroy --json",
    );
    expect([world.cfn.destroyed[0].physicalId, seen.match(new RegExp(`${OLD}|${NEW}`))]).toEqual([
      `t-${OLD}`,
      null,
    ]);
  });

  it("is not shown in the id of a resource whose successor no longer takes a secret", async () => {
    const world = await rotated({
      Parameters,
      Resources: { Data: table({ TableName: { "Fn::Sub": "t-${Password}" } }) },
    });
    declareApp(
      world,
      { Resources: { Data: table({ TableName: "plain" }) } },
      { allowDestroy: true },
    );
    expect(JSON.stringify([await world.plan(), await world.apply()])).not.toContain(OLD);
  });
});

describe("a secret that is kept", () => {
  const child = {
    Parameters: { Plain: { Type: "String" } },
    Resources: { Main: topic({ Key: ref("Plain") }) },
    Outputs: { Url: { Value: { "Fn::Sub": "db://${Plain}@host" } }, Id: { Value: ref("Main") } },
  };

  it.each([
    ["GetAtt", { Param }, attribute("Param", "Value")],
    [
      "a second resource",
      { Param, Copy: resource("AWS::SSM::Parameter", { Value: attribute("Param", "Value") }) },
      { "Fn::Sub": "${Copy.Value}" },
    ],
    [
      "a nested stack's plain parameter",
      { Child: nested("child.json", { Plain: ref("Password") }) },
      attribute("Child", "Outputs.Url"),
    ],
  ])("stays out of an output that reaches it through %s", async (_, Resources, Value) => {
    const world = await createWorld();
    world.write({ "child.json": child });
    const template = {
      Parameters,
      Resources: { ...Resources, Other: topic({ Version: ref("Version") }) },
      Outputs: { Leak: { Value } },
    };
    await applyApp(world, template, { parameters: { Password: OLD } });
    declareApp(world, template, { parameters: { Version: "2" } });
    const seen = await everythingFrom(
      world,
      "plan --json",
      "apply --json",
      "apply --json",
      "drift --json",
    );
    expect([world.cfn.stack("app").outputs.Leak.includes(OLD), seen.includes(OLD)]).toEqual([
      true,
      false,
    ]);
  });

  it("stays out of a failure's reason, which still says what went wrong", async () => {
    const world = await createWorld();
    const Fail = {
      "Fn::If": ["Second", { "Fn::Sub": "Invalid value ${Password} (Status Code: 400)" }, ""],
    };
    const template = {
      Parameters,
      Conditions: { Second: { "Fn::Equals": [ref("Version"), "2"] } },
      Resources: { Main: topic({ Key: ref("Password"), Version: ref("Version") }, { Fail }) },
    };
    await outsider(world, "CreateStack", { template, parameters: { Password: OLD } });
    const { error } = await applyApp(world, template, { parameters: { Version: "2" } });
    expect(error.causes[0].reason).toBe("Invalid value **** (Status Code: 400)");
    expect(await everythingFrom(world, "apply")).not.toContain(OLD);
  });

  it("stays out of the template that describe shows", async () => {
    const world = await createWorld();
    const template = {
      Parameters: { Password: { ...Parameters.Password, Default: OLD } },
      Resources: { Param },
    };
    await outsider(world, "CreateStack", { template });
    expect(
      JSON.parse((await world.json("describe", "app", "--template")).stacks.app.template).Parameters
        .Password.Default,
    ).toBe("****");
  });
});

describe("what a secret does not reach", () => {
  const database = {
    Parameters: { User: { Type: "String", NoEcho: true } },
    Resources: {
      Db: resource("AWS::RDS::DBInstance", {
        MasterUsername: ref("User"),
        "Endpoint.Address": "shop-postgres.example.com",
      }),
    },
    Outputs: {
      Host: { Value: attribute("Db", "Endpoint.Address") },
      Url: { Value: { "Fn::Sub": "db://${User}@${Db.Endpoint.Address}" } },
    },
  };

  it("is shown and passed on, whatever text it shares with the secret", async () => {
    const world = await createWorld();
    world.declare({
      db: { kind: "stack", templateBody: database, parameters: { User: "postgres" } },
      app: {
        kind: "stack",
        templateBody: service(),
        parameters: { Version: { $output: "db.Host" } },
      },
    });
    const { resources } = await world.apply();
    expect([resources.db.outputs, world.cfn.stack("app")?.parameters.Version]).toEqual([
      { Host: "shop-postgres.example.com", Url: "****" },
      "shop-postgres.example.com",
    ]);
  });

  it("includes all that is stored, when a secret output goes to a NoEcho parameter and is rotated by a sweep", async () => {
    const site = await createInstalledWorld();
    site.aws.secrets.set("user", OLD);
    const resources = {
      db: { kind: "stack", templateBody: database, parameters: { User: { $secret: "user" } } },
      app: {
        kind: "stack",
        templateBody: { Parameters, Resources: { Param } },
        parameters: { Password: { $output: "db.Url" } },
      },
    };
    await site.publish({ "stackhand.yaml": { resources } });
    expect(site.cfn.stack("app")?.parameters.Password).toBe(
      `db://${OLD}@shop-postgres.example.com`,
    );
    site.aws.secrets.set("user", NEW);
    await site.sweep();
    expect(site.cfn.stack("app").parameters.Password).toBe(`db://${NEW}@shop-postgres.example.com`);
    expect(JSON.stringify([storedIn(site), site.history, site.events])).not.toMatch(
      new RegExp(`${OLD}|${NEW}`),
    );
  });
});

function storedIn({ ports }, folder = "") {
  const items = [...ports.store.folders]
    .filter(([name]) => name.startsWith(folder))
    .flatMap(([, inside]) => [...inside.values()]);
  return [...items, ...[...ports.ledger.items.values()].map(({ text }) => text)].join("\n");
}

describe("a literal secret in the bucket", () => {
  const files = {
    "stacks/app.json": {
      Parameters,
      Resources: { Main: topic({ Key: ref("Password") }, { Seconds: 100 }) },
    },
    "stacks/app.parameters.json": { Password: OLD },
  };

  it("is never where followers read, and is gone when its run ends", async () => {
    const site = await createInstalledWorld();
    site.upload(files);
    await site.clock.sleep(50_000);
    expect([
      site.cfn.stack("app").parameters.Password,
      storedIn(site, "runs").includes(OLD),
    ]).toEqual([OLD, false]);
    await site.settle();
    await site.sweep();
    expect([site.cfn.stack("app").status, storedIn(site).includes(OLD)]).toEqual([
      "CREATE_COMPLETE",
      false,
    ]);
  });

  const withDefault = {
    ...files["stacks/app.json"],
    Parameters: { Password: { ...Parameters.Password, Default: OLD } },
  };
  it.each([
    ["a NoEcho default", { "stacks/app.json": withDefault }],
    [
      "what a parent passes to a NoEcho parameter",
      {
        "stacks/app.json": { Resources: { Child: nested("parts/child.json", { Password: OLD }) } },
        "stacks/parts/child.json": files["stacks/app.json"],
      },
    ],
  ])("is not stored when it is %s", async (_, uploads) => {
    const site = await createInstalledWorld();
    await site.publish(uploads);
    await site.sweep();
    expect([
      site.cfn.stack("app").status,
      site.deploys().length,
      storedIn(site).includes(OLD),
    ]).toEqual(["CREATE_COMPLETE", 1, false]);
  });

  it("is not stored when it is the default of an Azure template's secure parameter", async () => {
    const clock = new VirtualClock();
    const site = await createInstalledWorld({ clock, azure: new FakeAzure(clock).port() });
    const templateBody = template([storage("data")], {
      parameters: { password: { type: "securestring", defaultValue: OLD } },
    });
    const app = { kind: "azure", resourceGroup: "shop", location: "westeurope", templateBody };
    await site.publish({ "stackhand.yaml": { resources: { app } } });
    expect([site.published("resource-changed").length, storedIn(site).includes(OLD)]).toEqual([
      1,
      false,
    ]);
  });

  it("is removed by the next sweep when its run is aborted", async () => {
    const site = await createInstalledWorld();
    site.upload(files);
    await site.clock.sleep(50_000);
    for (const { id } of site.engine.executions.values()) site.engine.stop(id);
    await site.clock.sleep(900_000);
    await site.sweep();
    await site.sweep();
    expect(storedIn(site)).not.toContain(OLD);
  });

  it("does not stay in the bundle that an approval repeats", async () => {
    const site = await createInstalledWorld();
    const source = {
      template: { body: JSON.stringify(files["stacks/app.json"]), nested: [] },
      parameters: { Password: { noEcho: true } },
      keep: [],
      secretOutputs: [],
    };
    const app = {
      key: "app",
      at: "stackhand.yaml:1",
      spec: { kind: "stack", name: "app", parameters: { Password: OLD } },
      source,
      sensitive: ["Password"],
    };
    await site.ports.store.put(STORED.bundle("b"), [app]);
    await site.execute("rollout", { bundle: "b" });
    expect([site.cfn.stack("app").parameters.Password, storedIn(site).includes(OLD)]).toEqual([
      OLD,
      false,
    ]);
  });
});

describe("a secret that no template of today shows", () => {
  const plain = { Resources: { Main: topic({ Key: "plain" }) } };
  const quoting = (text) => ({ "Fn::Sub": `${text} \${Password} now` });
  const given = { parameters: { Password: OLD } };

  it.each([
    ["rolled back", { Fail: quoting("Invalid") }],
    ["could not roll back", { Fail: quoting("Invalid"), FailRollback: quoting("Cannot undo") }],
  ])("stays out after the update that brought it %s, and was reverted", async (_, failing) => {
    const world = await createWorld();
    await applyApp(world, plain);
    await applyApp(
      world,
      { Parameters, Resources: { Main: topic({ Key: ref("Password") }, failing) } },
      given,
    );
    world.loseLedger();
    declareApp(world, plain);
    expect(await everythingFrom(world, "plan", "apply")).not.toContain(OLD);
  });

  it("stays out of the events of a resource that it once named", async () => {
    const world = await createWorld();
    await applyApp(
      world,
      { Parameters, Resources: { Data: table({ TableName: { "Fn::Sub": "t-${Password}" } }) } },
      given,
    );
    await applyApp(
      world,
      { Resources: { Data: table({ TableName: "plain" }) } },
      { allowDestroy: true },
    );
    expect(await everythingFrom(world)).not.toContain(OLD);
  });

  it("stays out when it is a nested stack's own, in a listing and in a deletion that fails", async () => {
    const world = await createWorld();
    world.write({
      "child.json": {
        Parameters: { Password: { ...Parameters.Password, Default: OLD } },
        Resources: {
          Param,
          Main: topic({ Key: ref("Password") }, { FailDelete: quoting("Cannot delete") }),
        },
        Outputs: { Out: { Value: attribute("Param", "Value") } },
      },
    });
    await applyApp(world, {
      Resources: { Child: nested("child.json") },
      Outputs: { Out: { Value: attribute("Child", "Outputs.Out") } },
    });
    expect(await everythingFrom(world)).not.toContain(OLD);
    world.declare({ app: { kind: "stack", state: "absent", allowDestroy: true } });
    expect(await everythingFrom(world, "apply --json")).not.toContain(OLD);
  });

  it.each([
    [{ "Fn::Select": [1, { "Fn::Split": [":", ref("Password")] }] }, OLD],
    [{ "Fn::Base64": ref("Password") }, btoa(`admin:${OLD}`)],
  ])("stays out of a create's failure that quotes %j", async (part, shown) => {
    const world = await createWorld();
    const Main = topic({ Key: part }, { Fail: { "Fn::Sub": ["Invalid ${part}", { part }] } });
    declareApp(
      world,
      { Parameters, Resources: { Main } },
      { parameters: { Password: `admin:${OLD}` } },
    );
    expect(await everythingFrom(world, "apply --json")).not.toContain(shown);
  });

  it.each([
    { "Fn::FindInMap": ["Stores", "prod", "password"] },
    { "Fn::Join": [":", ["{{resolve", "secretsmanager", "db}}"]] },
    { "Fn::Sub": ["{{resolve:${store}:db}}", { store: "secretsmanager" }] },
  ])("is followed from the dynamic reference %j", async (Value) => {
    const Mappings =
      "Fn::FindInMap" in Value
        ? { Stores: { prod: { password: "{{resolve:secretsmanager:db}}" } } }
        : undefined;
    const Resources = { Param: resource("AWS::SSM::Parameter", { Value }) };
    const { outputs } = await applyApp(await createWorld(), {
      Mappings,
      Resources,
      Outputs: { Out: { Value: attribute("Param", "Value") } },
    });
    expect(outputs).toEqual({ Out: "****" });
  });
});

describe("what is no secret", () => {
  it.each([
    attribute("Broker", "AmqpEndpoints"),
    attribute("Broker", "ReadEndPoint.Ports"),
    "shop-prod-eu1.example.com",
  ])("is shown beside one: %j", async (Value) => {
    const Resources = { Broker: resource("AWS::AmazonMQ::Broker", { Users: ref("Password") }) };
    const fields = { parameters: { Password: "shop-prod-eu1" } };
    const { outputs } = await applyApp(
      await createWorld(),
      { Parameters, Resources, Outputs: { Out: { Value } } },
      fields,
    );
    expect(outputs.Out).toMatch(/^[^*]+$/);
  });
});
