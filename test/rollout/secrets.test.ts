import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { maskOutputs, SecretFlow } from "../../kinds/stack/secret-flow.ts";
import { parseOwn } from "../../kinds/stack/template.ts";
import { applyApp, declareApp, nested, outsider, ref, table, topic } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

const MARKER = 'MARKER-"7q3z"/x y';

const template = (make, Fail = "") => ({
  Parameters: {
    Password: { Type: "String", NoEcho: true },
    Version: { Type: "String", Default: "1" },
  },
  Resources: {
    Main: make(
      {
        Password: ref("Password"),
        ItemName: { "Fn::Sub": "db-${Password}" },
        Version: ref("Version"),
      },
      { Fail: { "Fn::Sub": Fail } },
    ),
  },
  Outputs: {
    Url: { Value: { "Fn::Sub": "postgres://admin:${Password}@db" } },
    Id: { Value: ref("Main") },
  },
});

function stored({ dir }) {
  const files = readdirSync(join(dir, ".stackhand"), {
    recursive: true,
    withFileTypes: true,
  }).filter((entry) => entry.isFile());
  return files
    .map(({ parentPath, name }) => readFileSync(join(parentPath, name), "utf8"))
    .join("\n");
}

describe.each([
  ["a $secret", { $secret: "db#password" }],
  ["a SecureString", { $ssm: "/db" }],
  ["a literal NoEcho value", MARKER],
  ["an $env value", { $env: "DB" }],
])("%s", (_, Password) => {
  it.each([[topic], [table]])(
    "is in no history, output, plan, result or ledger, even when quoted back",
    async (make) => {
      const world = await createWorld();
      world.aws.secrets.set("db", JSON.stringify({ password: MARKER }));
      world.aws.ssm.set("/db", MARKER, { secure: true });
      world.env.DB = MARKER;
      const runs = [];
      const all = async (...commands) => {
        for (const command of commands)
          runs.push(await world.run(command.split(" ")), await world.json(...command.split(" ")));
      };
      declareApp(world, template(make), { parameters: { Password } });
      await all("validate", "plan", "apply", "plan --markdown", "status");
      expect(world.cfn.stack("app").parameters.Password).toBe(MARKER);
      world.cfn.setDrift("app", "Main", { Password: `${MARKER}!` });
      declareApp(world, template(make, "the password ${Password} is too weak"), {
        parameters: { Password, Version: "2" },
      });
      await all("drift", "plan", "apply");
      expect(runs.at(-1).resources.app.error.causes[0].reason).toBe(
        "the password **** is too weak",
      );
      await all("destroy", "destroy --yes");
      expect(JSON.stringify([runs, world.history]) + stored(world)).not.toMatch(/MARKER|7q3z/);
    },
  );
});

describe("a secret", () => {
  it("cannot be guessed from a revision, a plan id or a token", async () => {
    const traces = await Promise.all(
      ["first-secret", "other-secret"].map(async (Password) => {
        const world = await createWorld();
        const plain = {
          ...template(table),
          Resources: { Main: table({ ItemName: ref("Version"), TableName: ref("Password") }) },
        };
        const { revision } = await applyApp(world, plain, { parameters: { Password } });
        const { planId } = await applyApp(world, plain, { parameters: { Password, Version: "2" } });
        return [revision, planId, world.cfn.operations[0].token.split("-")[2]];
      }),
    );
    expect(traces[0]).toEqual(traces[1]);
  });

  it("that we were never given is still masked in outputs, by apply and by describe", async () => {
    const world = await createWorld();
    const own = { ...template(topic), Resources: { Main: topic({ Version: ref("Version") }) } };
    await outsider(world, "CreateStack", { template: own, parameters: { Password: MARKER } });
    expect((await applyApp(world, own, { parameters: { Version: "2" } })).outputs.Url).toBe("****");
    expect((await world.json("describe", "app")).stdout).not.toContain("MARKER");
  });

  it("that was replaced is not shown by the plan or the rollback of its successor", async () => {
    const world = await createWorld();
    await applyApp(world, template(table), { parameters: { Password: MARKER } });
    declareApp(world, template(table, "boom"), {
      parameters: { Password: "the-next-one" },
      allowDestroy: true,
    });
    expect(JSON.stringify([await world.plan(), await world.apply()])).not.toContain("MARKER");
  });

  it("that is kept, and that a child named by URL hands back, is masked", async () => {
    const world = await createWorld();
    world.aws.s3.put(
      "shelf",
      "db.json",
      JSON.stringify({ ...template(topic), Resources: { Main: topic() } }),
    );
    const Properties = {
      TemplateURL: "https://shelf.s3.amazonaws.com/db.json",
      Parameters: { Password: ref("Password") },
    };
    const parent = {
      Parameters: template(topic).Parameters,
      Resources: { Db: { Type: "AWS::CloudFormation::Stack", Properties } },
      Outputs: { Url: { Value: { "Fn::GetAtt": ["Db", "Outputs.Url"] } } },
    };
    await outsider(world, "CreateStack", { template: parent, parameters: { Password: MARKER } });
    expect((await applyApp(world, parent)).outputs).toEqual({ Url: "****" });
  });

  it("is not passed on as a mask through $output", async () => {
    const world = await createWorld();
    const user = { Parameters: { Url: { Type: "String" } }, Resources: { Main: topic() } };
    world.declare({
      db: { kind: "stack", templateBody: template(topic), parameters: { Password: MARKER } },
      app: { kind: "stack", templateBody: user, parameters: { Url: { $output: "db.Url" } } },
    });
    expect([(await world.apply()).resources.app.error.code, world.cfn.stack("app")]).toEqual([
      "SecretOutput",
      undefined,
    ]);
  });

  it.each([
    [{ parameters: { Password: "x", Version: { $secret: "db" } } }],
    [{ parameters: { Password: "x", Version: { $ssm: "/db" } } }],
    [{ parameters: { Password: "x" }, tags: { a: { $secret: "db" } } }],
  ])("is refused where anyone could read it back: %j", async (fields) => {
    const world = await createWorld();
    world.aws.ssm.set("/db", MARKER, { secure: true });
    expect((await applyApp(world, template(topic), fields)).run).toMatchObject({
      code: 2,
      error: { code: "SecretNotAllowed" },
    });
  });

  it("on a broken line is not quoted by the error", async () => {
    const world = await createWorld();
    for (const value of [
      '"MARKER',
      "'a' MARKER",
      "*MARKER",
      "!MARKER",
      "@MARKER",
      "|MARKER",
      '"\\qMARKER"',
      "a: MARKER: b",
      "{ MARKER }",
      "[MARKER",
    ]) {
      world.write({
        "stackhand.yaml": `resources:\n  app:\n    kind: stack\n    parameters:\n      Password: ${value}\n`,
      });
      const { code, stdout, stderr } = await world.json("validate");
      expect([value, code, `${stdout}${stderr}`.includes("MARKER")]).toEqual([value, 2, false]);
    }
  });
});

describe("a secret that a resource does not name itself", () => {
  const Parameters = { Password: { Type: "String", NoEcho: true } };

  it("is masked in drift when a plain parameter holds its dynamic reference", async () => {
    const world = await createWorld();
    world.aws.secrets.set("db", MARKER);
    const plain = {
      Parameters: { Key: { Type: "String" } },
      Resources: { Main: topic({ Key: ref("Key") }) },
    };
    await applyApp(world, plain, { parameters: { Key: "{{resolve:secretsmanager:db}}" } });
    world.cfn.setDrift("app", "Main", { Key: `${MARKER}!` });
    const { code, stdout } = await world.json("drift");
    expect([code, stdout.includes("MARKER")]).toEqual([4, false]);
  });

  it("is masked in the outputs that a loop makes", () => {
    const loop = [
      "Name",
      ["A", "B"],
      { "Url${Name}": { Value: ref("Password") }, "Id${Name}": { Value: "x" } },
    ];
    const looped = parseOwn(JSON.stringify({ Parameters, Outputs: { "Fn::ForEach::Urls": loop } }));
    expect(
      maskOutputs({ UrlA: MARKER, IdA: "x" }, new SecretFlow({ template: looped }).outputs),
    ).toEqual({ UrlA: "****", IdA: "x" });
  });

  it("is masked in a property that Globals fill in", () => {
    const Globals = { Function: { Environment: { Variables: { KEY: ref("Password") } } } };
    const sam = parseOwn(
      JSON.stringify({ Parameters, Globals, Resources: { Main: { Properties: { Timeout: 3 } } } }),
    );
    const flow = new SecretFlow({ template: sam });
    expect([flow.mayShow("Main", "Environment"), flow.mayShow("Main", "Timeout")]).toEqual([
      false,
      true,
    ]);
  });
});

describe("a secret that we were not given, which a nested stack hands back", () => {
  it("is masked in the parent's outputs, and its other outputs are not", async () => {
    const world = await createWorld();
    const { Parameters, Outputs } = template(topic);
    world.write({
      "db.json": { Parameters, Outputs, Resources: { Main: topic({ Key: ref("Password") }) } },
    });
    const parent = {
      Parameters,
      Resources: { Db: nested("db.json", { Password: ref("Password"), Version: ref("Version") }) },
      Outputs: {
        Url: { Value: { "Fn::GetAtt": ["Db", "Outputs.Url"] } },
        Id: { Value: { "Fn::Sub": "${Db.Outputs.Id}" } },
      },
    };
    await applyApp(world, parent, { parameters: { Password: MARKER } });
    declareApp(world, parent, { tags: { a: "1" } });
    const runs = [
      await world.plan(),
      await world.apply(),
      await world.apply(),
      await world.json("describe", "app"),
    ];
    expect(JSON.stringify([runs, world.history]) + stored(world)).not.toMatch(/MARKER|7q3z/);
    const outputs = { Url: "****", Id: world.cfn.stack("app").outputs.Id };
    expect([runs[2].resources.app.outputs, runs[3].stacks.app.outputs]).toEqual([outputs, outputs]);
  });
});
