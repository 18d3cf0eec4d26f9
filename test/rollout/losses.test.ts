import { describe, expect, it } from "vitest";
import {
  applyApp,
  declareApp,
  nested,
  ref,
  resource,
  service,
  table,
  topic,
  writes,
} from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

const stackOf = (type, Properties, more = {}) => ({
  Resources: { Data: resource(`AWS::${type}`, Properties, undefined, more) },
});
const expiring = (...Rules) => ({
  LifecycleConfiguration: { Rules: Rules.map((rule) => ({ Status: "Enabled", ...rule })) },
});
const images = (countNumber) => ({
  LifecyclePolicy: {
    LifecyclePolicyText: JSON.stringify({
      rules: [{ selection: { tagStatus: "any", countType: "imageCountMoreThan", countNumber } }],
    }),
  },
});
const replicas = (...regions) => ({ Replicas: regions.map((Region) => ({ Region })) });
const backups = (DeleteAfterDays, RuleName = "daily") => ({
  BackupPlan: { BackupPlanRule: [{ RuleName, Lifecycle: { DeleteAfterDays } }] },
});

async function outcomeOf(before, after, fields = {}) {
  const world = await createWorld({ sockets: false });
  expect((await applyApp(world, before)).outcome).toBe("created");
  return (await applyApp(world, after, fields)).outcome;
}

describe("a change in place", () => {
  const DISCARDING = [
    ["Logs::LogGroup", { RetentionInDays: 3653 }, { RetentionInDays: 1 }],
    ["Logs::LogGroup", {}, { RetentionInDays: 3653 }],
    ["RDS::DBInstance", { BackupRetentionPeriod: 35 }, { BackupRetentionPeriod: 0 }],
    ["RDS::DBCluster", { BackupRetentionPeriod: 35 }, {}],
    ["S3::Bucket", {}, expiring({ ExpirationInDays: 1 })],
    ["S3::Bucket", expiring({ ExpirationInDays: 90 }), expiring({ ExpirationInDays: 30 })],
    [
      "S3::Bucket",
      expiring({ ExpirationInDays: 9, Prefix: "tmp/" }),
      expiring({ ExpirationInDays: 9 }),
    ],
    [
      "S3::Bucket",
      expiring({ ExpirationInDays: 9, Status: "Disabled" }),
      expiring({ ExpirationInDays: 9 }),
    ],
    ["S3::Bucket", {}, expiring({ NoncurrentVersionExpiration: { NoncurrentDays: 7 } })],
    ["DynamoDB::Table", {}, { TimeToLiveSpecification: { Enabled: true, AttributeName: "at" } }],
    [
      "DynamoDB::Table",
      { PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true } },
      {},
    ],
    ["DynamoDB::GlobalTable", replicas("us-east-1", "eu-west-1"), replicas("us-east-1")],
    ["SQS::Queue", {}, { MessageRetentionPeriod: 60 }],
    ["Kinesis::Stream", { RetentionPeriodHours: 168 }, { RetentionPeriodHours: 24 }],
    ["Events::Archive", { RetentionDays: 0 }, { RetentionDays: 30 }],
    ["SNS::Topic", { ArchivePolicy: { MessageRetentionPeriod: "30" } }, { ArchivePolicy: {} }],
    ["ECR::Repository", images(100), images(5)],
    ["ElastiCache::ReplicationGroup", { SnapshotRetentionLimit: 7 }, { SnapshotRetentionLimit: 0 }],
    ["Backup::BackupPlan", backups(365), backups(7)],
    ["Backup::BackupPlan", backups(365), backups(7, "renamed")],
    ["Backup::BackupPlan", backups(365), { BackupPlan: { BackupPlanRule: [] } }],
    [
      "EFS::FileSystem",
      { BackupPolicy: { Status: "ENABLED" } },
      { BackupPolicy: { Status: "DISABLED" } },
    ],
    [
      "SSM::Parameter",
      {},
      { Policies: '[{"Type":"Expiration","Attributes":{"Timestamp":"2027-01-05T00:00:00Z"}}]' },
    ],
  ];

  it.each(DISCARDING)("to a %s from %j to %j needs approval", async (type, before, after) => {
    expect(await outcomeOf(stackOf(type, before), stackOf(type, after))).toBe("needs-approval");
  });

  it.each([
    ...DISCARDING.map(([type, before, after]) => [type, after, before]),
    [
      "S3::Bucket",
      {},
      expiring({
        Transitions: [{ TransitionInDays: 30 }],
        AbortIncompleteMultipartUpload: { DaysAfterInitiation: 1 },
      }),
    ],
    [
      "S3::Bucket",
      expiring({ ExpirationInDays: 9 }),
      { ...expiring({ ExpirationInDays: 9, Id: "renamed" }), Other: "1" },
    ],
  ])("to a %s from %j to %j needs none", async (type, before, after) => {
    expect(await outcomeOf(stackOf(type, before), stackOf(type, after))).toBe("updated");
  });

  it("needs approval when it takes out the rule that shields some images from a later one", async () => {
    const rule = (rulePriority, tagStatus, countNumber) => ({
      rulePriority,
      selection: { tagStatus, countNumber },
    });
    const repository = (...rules) =>
      stackOf("ECR::Repository", {
        LifecyclePolicy: { LifecyclePolicyText: JSON.stringify({ rules }) },
      });
    const [releases, others] = [rule(1, "tagged", 9999), rule(2, "any", 5)];
    expect(await outcomeOf(repository(releases, others), repository(others))).toBe(
      "needs-approval",
    );
    expect(await outcomeOf(repository(releases, others), repository(releases))).toBe("updated");
  });

  it("is not excused by a policy that retains the resource, and is by allowDestroy", async () => {
    const logs = (RetentionInDays) =>
      stackOf(
        "Logs::LogGroup",
        { RetentionInDays },
        { DeletionPolicy: "Retain", UpdateReplacePolicy: "Retain" },
      );
    expect([
      await outcomeOf(logs(30), logs(1)),
      await outcomeOf(logs(30), logs(1), { allowDestroy: ["Data"] }),
    ]).toEqual(["needs-approval", "updated"]);
  });

  it.each([
    ["a parameter", ref("Days")],
    [
      "a condition and a mapping",
      { "Fn::If": ["Short", { "Fn::FindInMap": ["Keep", "short", "days"] }, 3653] },
    ],
  ])(
    "is seen through %s, inside a nested stack, and can be approved",
    async (_, RetentionInDays) => {
      const world = await createWorld({ sockets: false });
      const Parameters = { Days: { Type: "Number" } };
      const Conditions = { Short: { "Fn::Equals": [ref("Days"), "1"] } };
      world.write({
        "logs.json": {
          Parameters,
          Conditions,
          Mappings: { Keep: { short: { days: 1 } } },
          ...stackOf("Logs::LogGroup", { RetentionInDays }),
        },
      });
      const parent = {
        Parameters,
        Resources: { Logs: nested("logs.json", { Days: ref("Days") }) },
      };
      await applyApp(world, parent, { parameters: { Days: "3653" } });
      const { reason, planId } = await applyApp(world, parent, { parameters: { Days: "1" } });
      expect([reason, writes(world)]).toEqual([
        "It would discard data in Logs/Data.",
        ["CreateStack"],
      ]);
      expect((await world.apply("--approve", planId)).resources.app.outcome).toBe("updated");
    },
  );

  it("is held when an SSM value that the template reads has moved down", async () => {
    const world = await createWorld({ sockets: false });
    const template = {
      Parameters: { Days: { Type: "AWS::SSM::Parameter::Value<String>", Default: "/days" } },
      ...stackOf("Logs::LogGroup", { RetentionInDays: ref("Days") }),
    };
    const outcomes = [];
    for (const days of ["30", "90", "1"]) {
      world.aws.ssm.set("/days", days);
      outcomes.push((await applyApp(world, template)).outcome);
    }
    expect(outcomes).toEqual(["created", "updated", "needs-approval"]);
  });
});

describe("removing a resource", () => {
  const beside = (type, Properties) => ({
    Resources: { Main: topic(), ...stackOf(type, Properties).Resources },
  });
  const alone = { Resources: { Main: topic() } };

  it.each([
    ["SNS::Topic", { ArchivePolicy: { MessageRetentionPeriod: "30" } }],
    ["Lambda::LayerVersion", {}],
    ["StepFunctions::StateMachine", {}],
    ["Lambda::EventSourceMapping", { StartingPosition: "LATEST" }],
  ])("needs approval for a %s with %j", async (type, Properties) => {
    expect(await outcomeOf(beside(type, Properties), alone)).toBe("needs-approval");
  });

  it("needs none in a routine release of a function, an API and a service", async () => {
    const release = (number) => ({
      Resources: {
        Function: resource("AWS::Lambda::Function", {
          Code: { S3Bucket: "code", S3Key: `v${number}` },
        }),
        [`Version${number}`]: resource("AWS::Lambda::Version"),
        Queue: resource("AWS::Lambda::EventSourceMapping", { FunctionName: `v${number}` }),
        [`Deployment${number}`]: resource("AWS::ApiGateway::Deployment"),
        Task: resource("AWS::ECS::TaskDefinition", { ImageName: `v${number}` }),
        Service: resource("AWS::ECS::Service", { TaskDefinition: ref("Task") }),
        Machine: resource("AWS::StepFunctions::StateMachine", { Definition: `v${number}` }),
        Logs: resource("AWS::Logs::LogGroup", { RetentionInDays: 30 }),
      },
    });
    expect(await outcomeOf(release(1), release(2))).toBe("updated");
  });

  it("is in the result even when no change set was made", async () => {
    const world = await createWorld();
    await applyApp(world, beside("Lambda::Function", {}));
    const { changes } = await applyApp(world, alone);
    expect([world.aws.count("CreateChangeSet"), changes.at(-1)]).toMatchObject([
      0,
      { action: "remove", path: "Data", type: "AWS::Lambda::Function" },
    ]);
  });
});

describe("destroy --only", () => {
  const declared = (uses) => ({
    base: { kind: "stack", templateBody: service() },
    app: { kind: "stack", templateBody: service(), ...uses },
  });

  it.each([[{ parameters: { Version: { $output: "base.Id" } } }], [{ dependsOn: ["base"] }]])(
    "refuses to delete what a deployed resource needs through %j",
    async (uses) => {
      const world = await createWorld();
      world.declare(declared(uses));
      await world.apply();
      expect(await world.json("destroy", "--only", "base", "--yes")).toMatchObject({
        code: 2,
        error: { code: "NeedsAbsent" },
      });
      expect(world.cfn.stacks()).toHaveLength(2);
      await world.json("destroy", "--only", "app", "--yes");
      expect([
        (await world.json("destroy", "--only", "base", "--yes")).code,
        world.cfn.stacks(),
      ]).toEqual([0, []]);
    },
  );
});

describe("stackPolicyDuringUpdate", () => {
  it("leaves the stored policy alone, so Ctrl-C and a fresh checkout cannot lose it", async () => {
    const policy = (Effect) => ({
      Statement: [{ Effect, Action: "Update:*", Principal: "*", Resource: "*" }],
    });
    const world = await createWorld();
    const slow = service(table, { Seconds: 100 });
    await applyApp(world, slow, { stackPolicy: policy("Deny") });
    declareApp(world, slow, {
      parameters: { Version: "2" },
      stackPolicyDuringUpdate: policy("Allow"),
    });
    const interrupt = new AbortController();
    void world.clock.sleep(30_000).then(() => interrupt.abort());
    expect((await world.run(["apply"], { interrupt: interrupt.signal })).code).toBe(130);
    world.loseLedger();
    expect((await world.apply()).resources.app.outcome).toBe("updated");
    expect([JSON.parse(world.cfn.stack("app").policy), world.aws.count("CreateChangeSet")]).toEqual(
      [policy("Deny"), 1],
    );
  });
});

describe("an empty $env", () => {
  const Parameters = { Password: { Type: "String", NoEcho: true }, Suffix: { Type: "String" } };
  const template = { Parameters, Resources: { Main: topic({ Key: ref("Password") }) } };
  const parameters = { Password: { $env: "PASSWORD" }, Suffix: { $env: "SUFFIX" } };

  it.each([[""], [" "]])(
    "never overwrites a secret with %j, though a plain parameter may take it",
    async (empty) => {
      const world = await createWorld();
      Object.assign(world.env, { PASSWORD: "hunter2222", SUFFIX: empty });
      expect((await applyApp(world, template, { parameters })).outcome).toBe("created");
      world.env.PASSWORD = empty;
      expect([await world.apply(), world.cfn.stack("app").parameters.Password]).toMatchObject([
        { code: 2, error: { code: "EnvNotSet" } },
        "hunter2222",
      ]);
    },
  );
});
