import { describe, expect, it } from "vitest";
import { createWorld } from "../support/world.ts";
import {
  applyApp,
  declareApp,
  nested,
  outsider,
  ref,
  service,
  table,
  topic,
  writes,
} from "./templates.ts";

describe("a stack's life", () => {
  it("is created, found unchanged, updated and deleted", async () => {
    const world = await createWorld();
    const created = await applyApp(world, service());
    expect(created).toMatchObject({
      code: 0,
      outcome: "created",
      changed: true,
      id: world.cfn.stack("app").id,
      outputs: { Version: "1" },
    });
    expect(created.resources).toEqual([
      {
        logicalId: "Main",
        physicalId: expect.any(String),
        type: "AWS::SNS::Topic",
        status: "CREATE_COMPLETE",
      },
    ]);
    expect(world.cfn.stack("app").tags).toEqual({});

    const unchanged = await applyApp(world, service());
    expect(unchanged).toMatchObject({
      code: 0,
      outcome: "unchanged",
      changed: false,
      outputs: { Version: "1" },
    });
    expect(unchanged).not.toHaveProperty("events");

    const updated = await applyApp(world, service(), { parameters: { Version: "2" } });
    expect(updated).toMatchObject({ outcome: "updated", outputs: { Version: "2" } });
    expect(updated.events.map(({ status }) => status)).not.toContain("CREATE_COMPLETE");

    expect((await world.json("destroy", "--yes")).resources.app).toMatchObject({
      outcome: "deleted",
      outputs: {},
    });
    expect((await world.json("destroy", "--yes")).resources.app.outcome).toBe("unchanged");
    expect(writes(world)).toEqual(["CreateStack", "UpdateStack", "DeleteStack"]);
  });

  it("passes through wait, poll and rollback detection as states", async () => {
    const world = await createWorld();
    await applyApp(world, service(topic, { Seconds: 5 }));
    world.history.length = 0;
    const { run } = await applyApp(world, service(topic, { Seconds: 5 }), {
      parameters: { Version: "2", Fail: "no capacity" },
    });
    const states = world.history
      .filter(({ machine, state }) => machine === "deploy" && !state.endsWith("?"))
      .map(({ state }) => state);
    expect(states).toEqual([
      "Prepare",
      "Plan",
      "Update",
      "WaitForEvent",
      "Poll",
      "TellRollback",
      "WaitForEvent",
      "Poll",
      "Finish",
      "Fail",
    ]);
    expect(run.stderr).toContain("app: rolling back, because of app/Main: no capacity");
  });

  it("ends as started with wait: false, and a later run attaches to the operation", async () => {
    const world = await createWorld();
    const slow = service(topic, { Seconds: 300 });
    expect(await applyApp(world, slow, { wait: false })).toMatchObject({
      code: 0,
      outcome: "started",
    });
    expect(world.cfn.stack("app").status).toBe("CREATE_IN_PROGRESS");
    world.loseLedger();
    expect(await applyApp(world, slow)).toMatchObject({
      outcome: "created",
      outputs: { Version: "1" },
    });
    expect(writes(world)).toEqual(["CreateStack"]);
  });

  it("leaves the cloud running on Ctrl-C, and says how to go on", async () => {
    const world = await createWorld();
    declareApp(world, service(topic, { Seconds: 300 }));
    const interrupt = new AbortController();
    world.aws.intercept = ({ action }) => void (action === "ListStacks" && interrupt.abort());
    const stopped = await world.run(["apply"], { interrupt: interrupt.signal });
    expect(stopped).toMatchObject({
      code: 130,
      stderr: expect.stringMatching(/keeps running.*\n.*same command again/),
    });
    expect((await world.apply()).resources.app.outcome).toBe("created");
    expect(writes(world)).toEqual(["CreateStack"]);
  });
});

describe("the verdict", () => {
  it("is a rollback with its first real cause, past the noise and on any page", async () => {
    const world = await createWorld();
    world.aws.settings.pageSize = 3;
    const slow = Object.fromEntries(
      Array.from({ length: 12 }, (_, index) => [`Slow${index}`, topic({}, { Seconds: 60 })]),
    );
    const result = await applyApp(world, {
      Resources: { ...slow, Broken: table({}, { Seconds: 5, Fail: "table limit reached" }) },
    });
    expect(result).toMatchObject({
      code: 1,
      outcome: "rolled-back",
      changed: true,
      error: { code: "StackRolledBack" },
    });
    expect(result.error.causes).toEqual([
      { path: "app/Broken", type: "AWS::DynamoDB::Table", reason: "table limit reached" },
    ]);
  });

  it("finds the cause inside nested stacks", async () => {
    const world = await createWorld();
    world.write({
      "parts/data.json": {
        Resources: { Inner: nested("deep/inner.json"), Other: topic({}, { Seconds: 90 }) },
      },
      "parts/deep/inner.json": { Resources: { Table: table({}, { Fail: "name in use" }) } },
    });
    const { error } = await applyApp(world, { Resources: { Data: nested("parts/data.json") } });
    expect(error.causes).toEqual([
      { path: "app/Data/Inner/Table", type: "AWS::DynamoDB::Table", reason: "name in use" },
    ]);
  });

  it.each([topic, table])("finds the cause of a failed early validation", async (make) => {
    const world = await createWorld();
    await applyApp(world, { Resources: { Main: make() } });
    const result = await applyApp(world, {
      Resources: { Main: make({ Size: 1 }, { FailValidation: "Size is not a property" }) },
    });
    expect(result.code).toBe(1);
    expect(result.error.causes).toMatchObject([
      { path: "app/Main", reason: expect.stringContaining("Size is not a property") },
    ]);
    expect(world.cfn.stack("app").changeSets).toEqual([]);
  });

  it.each([
    ["a create", {}, undefined, "created"],
    ["an update", { Version: "2" }, service(), "updated"],
    ["an update by change set", { Version: "2" }, service(table), "updated"],
    ["a rollback", { Version: "2", Fail: "boom" }, service(), "rolled-back"],
  ])("is not fooled by stale reads after %s", async (_, parameters, before, outcome) => {
    const world = await createWorld();
    if (before) await applyApp(world, before);
    await world.clock.sleep(60_000);
    world.aws.settings.staleReadSeconds = 20;
    const result = await applyApp(world, before ?? service(), { parameters });
    expect(result.outcome).toBe(outcome);
    expect(result.outputs).toEqual(world.cfn.stack("app").outputs);
  });

  it("does not take a stale read for unchanged after an operation that nobody followed", async () => {
    const world = await createWorld();
    await applyApp(world, service(), { parameters: { Version: "1" } });
    await world.clock.sleep(60_000);
    world.aws.settings.staleReadSeconds = 20;
    await applyApp(world, service(), { parameters: { Version: "2" }, wait: false });
    expect((await applyApp(world, service(), { parameters: { Version: "1" } })).outcome).toBe(
      "updated",
    );
    expect(world.cfn.stack("app").parameters.Version).toBe("1");
  });

  it("is ours even when another operation follows at once", async () => {
    const world = await createWorld();
    await applyApp(world, service());
    let done = false;
    world.aws.intercept = () => {
      if (done || world.cfn.stack("app").status !== "UPDATE_ROLLBACK_COMPLETE") return;
      done = true;
      void outsider(world, "UpdateStack", { template: service(), parameters: { Version: "9" } }, 0);
    };
    expect(
      (await applyApp(world, service(), { parameters: { Version: "2", Fail: "boom" } })).outcome,
    ).toBe("rolled-back");
    expect(done).toBe(true);
  });

  it.each(["succeeds", "refused"])(
    "starts one operation when a reply is lost and the replay %s",
    async (identicalReplay) => {
      const world = await createWorld();
      world.aws.settings.identicalReplay = identicalReplay;
      const seen = new Set();
      world.aws.intercept = ({ action }) =>
        /^(Create|Update|Delete|Execute)/.test(action) && !seen.has(action) && seen.add(action)
          ? "lose-reply"
          : undefined;
      expect((await applyApp(world, service())).outcome).toBe("created");
      expect((await applyApp(world, { Resources: { Data: table() } })).outcome).toBe("updated");
      expect((await applyApp(world, { Resources: { Data: table(), More: topic() } })).outcome).toBe(
        "updated",
      );
      expect((await world.json("destroy", "--yes")).resources.app.outcome).toBe("deleted");
      expect(writes(world)).toEqual([
        "CreateStack",
        "UpdateStack",
        "ExecuteChangeSet",
        "DeleteStack",
      ]);
    },
  );

  it("does not fail a good deployment for reads that fail for a long while", async () => {
    const world = await createWorld();
    const until = world.clock.now() + 20 * 60_000;
    world.aws.intercept = ({ action }) =>
      world.cfn.stack("app") && /^(Describe|List)/.test(action) && world.clock.now() < until
        ? "throttle"
        : undefined;
    expect((await applyApp(world, service())).outcome).toBe("created");
  });

  it("never takes a denied read for an absent stack", async () => {
    const world = await createWorld();
    await applyApp(world, service());
    world.aws.settings.deny = ["DescribeStacks"];
    expect(await world.json("destroy", "--yes")).toMatchObject({
      code: 1,
      error: { code: "AccessDenied" },
    });
  });

  it("polls for itself when the role may not list stacks", async () => {
    const world = await createWorld();
    world.aws.settings.deny = ["ListStacks"];
    const began = world.clock.now();
    expect((await applyApp(world, service(topic, { Seconds: 30 }))).outcome).toBe("created");
    expect(world.clock.now() - began).toBeLessThan(35_000);
  });

  it("warns of what an update left behind", async () => {
    const world = await createWorld();
    await applyApp(world, {
      Resources: { Old: topic({}, { FailDelete: "in use" }), Kept: topic() },
    });
    const result = await applyApp(world, { Resources: { Kept: topic() } });
    expect(result).toMatchObject({
      outcome: "updated",
      warnings: [expect.stringMatching(/Old .* left behind: in use/)],
    });
  });
});

describe("templates", () => {
  it("sends YAML with short tags as written", async () => {
    const world = await createWorld();
    const text =
      "# café\nResources:\n  Main:\n    Type: AWS::SNS::Topic\n    Properties: { Code: 03303560 }\nOutputs:\n  Arn: { Value: !GetAtt Main.Arn }\n";
    expect((await applyApp(world, text)).outcome).toBe("created");
    expect(world.cfn.stack("app").templateBody).toBe(text);
  });

  it.each([
    ["child.json # the data", "TemplateURL: URL # the data"],
    ["'child.json'", "TemplateURL: 'URL'"],
    ['".\\\\child.json"', 'TemplateURL: "URL"'],
    [">-\n        child.json", "TemplateURL: >-\n        URL"],
    ["*file", "TemplateURL: URL"],
  ])(
    "fills in a nested template's URL, and changes nothing else: %j",
    async (written, expected) => {
      const world = await createWorld();
      world.write({ "child.json": service() });
      const head =
        "Metadata: { File: &file child.json }\nResources:\n  Child:\n    Type: AWS::CloudFormation::Stack\n    Properties:\n      ";
      expect((await applyApp(world, `${head}TemplateURL: ${written}\n`)).outcome).toBe("created");
      expect(world.cfn.stack("app").templateBody.replace(/https:[\w./-]+/, "URL")).toBe(
        `${head}${expected}\n`,
      );
    },
  );

  it("accepts brackets and quotes that go on at a lower indentation, as CloudFormation does", async () => {
    const world = await createWorld();
    declareApp(
      world,
      'Resources:\n  Main:\n    Type: AWS::SNS::Topic\n    Properties:\n      A: !Join ["", [\n  "x",\n]]\n      B: "one\n two"\n',
    );
    expect((await world.plan()).resources.app.changes).toMatchObject([{ path: "Main" }]);
  });

  it("takes a template written inside the manifest", async () => {
    const world = await createWorld();
    const body =
      "      Resources:\n        Main: { Type: AWS::SNS::Topic }\n      Outputs:\n        Region: { Value: !Sub '${AWS::Region}' }\n";
    world.write({
      "stackhand.yaml": `resources:\n  app:\n    kind: stack\n    templateBody:\n${body}`,
    });
    expect((await world.apply()).resources.app.outputs).toEqual({ Region: "us-east-1" });
  });

  it("stages a large one in a private bucket, under its hash", async () => {
    const world = await createWorld();
    const large = { ...service(), Metadata: { Filler: "x".repeat(60_000) } };
    expect((await applyApp(world, large)).outcome).toBe("created");
    expect(world.aws.s3.keys("stackhand-staging-111122223333-us-east-1")).toEqual([
      expect.stringMatching(/^templates\/[0-9a-f]{64}/),
    ]);
    expect(world.aws.count("PutPublicAccessBlock")).toBe(1);
    world.loseLedger();
    expect((await applyApp(world, large)).outcome).toBe("unchanged");
  });

  it("refuses a staging bucket that another account owns", async () => {
    const world = await createWorld();
    world.aws.s3.createBucket("stackhand-staging-111122223333-us-east-1", {
      account: "999988887777",
    });
    const result = await applyApp(world, {
      ...service(),
      Metadata: { Filler: "x".repeat(60_000) },
    });
    expect(result.error.code).toBe("StagingBucket");
    expect(world.aws.s3.keys("stackhand-staging-111122223333-us-east-1")).toEqual([]);
  });

  it("deploys an edit to a nested template", async () => {
    const world = await createWorld();
    const parent = {
      Resources: { Child: nested("child.json") },
      Outputs: { Word: { Value: { "Fn::GetAtt": ["Child", "Outputs.Word"] } } },
    };
    const child = (Value) =>
      world.write({ "child.json": { Resources: { Main: topic() }, Outputs: { Word: { Value } } } });
    child("one");
    await applyApp(world, parent);
    world.loseLedger();
    expect((await applyApp(world, parent)).outcome).toBe("unchanged");
    child("two");
    expect(await applyApp(world, parent)).toMatchObject({
      outcome: "updated",
      outputs: { Word: "two" },
    });
  });

  it.each([
    "s3://shelf/my app.json",
    "https://shelf.s3.amazonaws.com/my%20app.json",
    "https://s3.us-east-1.amazonaws.com/shelf/my+app.json",
  ])("reads %s, and notices when it changes", async (template) => {
    const world = await createWorld();
    world.declare({ app: { kind: "stack", template } });
    for (const Value of ["one", "two"]) {
      world.aws.s3.put(
        "shelf",
        "my app.json",
        JSON.stringify({ Resources: { Main: topic({ Value }) }, Outputs: { Word: { Value } } }),
      );
      expect((await world.apply()).resources.app.outputs).toEqual({ Word: Value });
    }
  });

  it("allows AWS's own transforms by default, and no others", async () => {
    const world = await createWorld();
    const Resources = { Main: topic({ Of: ref("AWS::Region") }) };
    expect((await applyApp(world, { Transform: "TheirMacro", Resources })).error.message).toContain(
      "CAPABILITY_AUTO_EXPAND",
    );
    expect(
      (await applyApp(world, { Transform: "AWS::Serverless-2016-10-31", Resources })).outcome,
    ).toBe("created");
  });
});
