import { describe, expect, it } from "vitest";
import { createWorld } from "../support/world.ts";
import { applyApp, declareApp, outsider, ref, service, table, topic, writes } from "./templates.ts";

const TOPIC = "arn:aws:sns:us-east-1:111122223333:news";
const ALARM = "arn:aws:cloudwatch:us-east-1:111122223333:alarm:errors";
const ROLE = "arn:aws:iam::111122223333:role/deployer";
const policy = (Effect) => ({
  Statement: [{ Effect, Action: "Update:*", Principal: "*", Resource: "*" }],
});
const described = (world) => world.cfn.call("DescribeStacks", { StackName: "app" }).Stacks[0];

describe.each([
  ["a direct update", topic],
  ["a change set", table],
])("omitted means untouched in %s", (_, make) => {
  it("for every setting and list", async () => {
    const world = await createWorld();
    const options = {
      tags: { a: "1" },
      notificationArns: [TOPIC],
      rollbackAlarms: [ALARM],
      roleArn: ROLE,
    };
    await applyApp(world, service(make), {
      ...options,
      terminationProtection: true,
      stackPolicy: policy("Allow"),
      parameters: { Name: "mine" },
    });
    expect(
      (
        await applyApp(world, service(make), {
          tags: { a: "1" },
          parameters: { Name: "mine", Version: "2" },
        })
      ).outcome,
    ).toBe("updated");
    expect(described(world)).toMatchObject({
      NotificationARNs: [TOPIC],
      RoleARN: ROLE,
      RollbackConfiguration: { RollbackTriggers: [{ Arn: ALARM }] },
    });
    expect(world.cfn.stack("app")).toMatchObject({
      tags: { a: "1" },
      terminationProtection: true,
      parameters: { Name: "mine" },
    });
    expect(JSON.parse(world.cfn.stack("app").policy)).toEqual(policy("Allow"));
  });

  it("while null removes, and an empty list empties", async () => {
    const world = await createWorld();
    await applyApp(world, service(make), {
      tags: { a: "1", b: "2" },
      notificationArns: [TOPIC],
      parameters: { Version: "5" },
    });
    await applyApp(world, service(make), {
      tags: { a: "1", b: null, c: "3" },
      parameters: { Version: null },
    });
    expect([world.cfn.stack("app").tags, world.cfn.stack("app").parameters.Version]).toEqual([
      { a: "1", c: "3" },
      "1",
    ]);
    expect(
      (await applyApp(world, service(make), { tags: { a: null, c: null }, notificationArns: [] }))
        .outcome,
    ).toBe("updated");
    expect([world.cfn.stack("app").tags, described(world).NotificationARNs ?? []]).toEqual([
      {},
      [],
    ]);
  });

  it("so a tag edit never sends a mask as the secret", async () => {
    const world = await createWorld();
    const template = {
      Parameters: { Key: { Type: "String", NoEcho: true, Default: "none" } },
      Resources: { Main: make({ Key: ref("Key") }) },
    };
    await outsider(world, "CreateStack", { template, parameters: { Key: "the-real-secret" } });
    expect((await applyApp(world, template, { tags: { a: "1" } })).outcome).toBe("updated");
    expect(world.cfn.stack("app").parameters.Key).toBe("the-real-secret");
    expect((await applyApp(world, template, { parameters: { Key: "****" } })).run.error.code).toBe(
      "MaskedValue",
    );
  });
});

describe("an omitted parameter", () => {
  const withDefault = (Default) => ({
    Parameters: { Set: { Type: "String", Default }, Left: { Type: "String", Default } },
    Resources: { Main: topic({ A: ref("Set"), B: ref("Left") }) },
  });

  it("keeps a value that someone set, and otherwise follows the new default", async () => {
    const world = await createWorld();
    await outsider(world, "CreateStack", {
      template: withDefault("café"),
      parameters: { Set: "mine" },
    });
    declareApp(world, withDefault("new"));
    expect((await world.plan()).resources.app.parameters).toEqual({
      Set: { value: "mine", from: "deployed value" },
      Left: { value: "new", from: "template default" },
    });
    await world.apply();
    expect(world.cfn.stack("app").parameters).toEqual({ Set: "mine", Left: "new" });
  });

  it("is refused if the new template would show its secret", async () => {
    const world = await createWorld();
    const template = (NoEcho) => ({
      Parameters: { Key: { Type: "String", NoEcho } },
      Resources: { Main: topic({ Key: ref("Key") }) },
    });
    await outsider(world, "CreateStack", {
      template: template(true),
      parameters: { Key: "the-real-secret" },
    });
    expect((await applyApp(world, template(false))).run.error.code).toBe("SecretNotAllowed");
  });
});

describe("settings", () => {
  it("change without an update, and are put back when someone changes them", async () => {
    const world = await createWorld();
    await applyApp(world, service());
    world.write({
      "policy.yaml":
        "Statement:\n  - { Effect: Deny, Action: 'Update:*', Principal: '*', Resource: '*' }\n",
    });
    const fields = { terminationProtection: true, stackPolicy: "policy.yaml" };
    expect((await applyApp(world, service(), fields)).outcome).toBe("updated");
    expect((await applyApp(world, service(), fields)).outcome).toBe("unchanged");
    world.cfn.call("SetStackPolicy", {
      StackName: "app",
      StackPolicyBody: JSON.stringify(policy("Allow")),
    });
    expect((await applyApp(world, service(), fields)).outcome).toBe("updated");
    expect([JSON.parse(world.cfn.stack("app").policy), writes(world)]).toEqual([
      policy("Deny"),
      ["CreateStack"],
    ]);
  });

  it.each([
    [topic, "", "updated"],
    [table, "", "updated"],
    [table, "boom", "rolled-back"],
  ])("stackPolicyDuringUpdate lasts for the one update", async (make, Fail, outcome) => {
    const world = await createWorld();
    await applyApp(world, service(make), { stackPolicy: policy("Deny") });
    expect((await applyApp(world, service(make), { parameters: { Version: "2" } })).outcome).toBe(
      "rolled-back",
    );
    const result = await applyApp(world, service(make), {
      parameters: { Version: "2", Fail },
      stackPolicyDuringUpdate: policy("Allow"),
    });
    expect([result.outcome, JSON.parse(world.cfn.stack("app").policy)]).toEqual([
      outcome,
      policy("Deny"),
    ]);
  });

  it("a create-only option has no effect on an existing stack", async () => {
    const world = await createWorld();
    await applyApp(world, service(table));
    expect(
      (
        await applyApp(world, service(table), {
          onCreateFailure: "delete",
          timeoutMinutes: 9,
          capabilities: [],
        })
      ).outcome,
    ).toBe("unchanged");
  });

  it("onCreateFailure: delete leaves no stack, and is a rollback with its cause", async () => {
    const world = await createWorld();
    const result = await applyApp(world, service(), {
      onCreateFailure: "delete",
      terminationProtection: true,
      parameters: { Fail: "boom" },
    });
    expect([result.outcome, result.error.causes[0].reason, world.cfn.stacks()]).toEqual([
      "rolled-back",
      "boom",
      [],
    ]);
  });

  it("a firing rollback alarm rolls the update back, and is named", async () => {
    const world = await createWorld();
    await applyApp(world, service(), { rollbackAlarms: [ALARM] });
    world.cfn.setAlarm(ALARM);
    const result = await applyApp(world, service(), { parameters: { Version: "2" } });
    expect(result).toMatchObject({
      outcome: "rolled-back",
      error: { message: expect.stringContaining(ALARM) },
    });
  });
});

describe("what the manifest cannot say is kept:", () => {
  it("the monitoring time and a composite alarm's type, when the alarms change", async () => {
    const world = await createWorld();
    const composite = { Arn: `${ALARM}-all`, Type: "AWS::CloudWatch::CompositeAlarm" };
    const RollbackConfiguration = { RollbackTriggers: [composite], MonitoringTimeInMinutes: 1 };
    await outsider(world, "CreateStack", { template: service(), RollbackConfiguration }, 200);
    await applyApp(world, service(), { rollbackAlarms: [composite.Arn, ALARM] });
    expect(described(world).RollbackConfiguration).toMatchObject({
      RollbackTriggers: [composite, { Arn: ALARM }],
      MonitoringTimeInMinutes: 1,
    });
  });

  it("a value outside ASCII that GetTemplate cannot tell from the default", async () => {
    const world = await createWorld();
    const template = service();
    template.Parameters.Version.Default = "東京";
    await outsider(world, "CreateStack", { template, parameters: { Version: "大阪" } });
    await applyApp(world, template);
    expect(world.cfn.stack("app").parameters.Version).toBe("大阪");
  });
});

describe("an update", () => {
  it("that CloudFormation finds empty says which option it left, and is tried again", async () => {
    const world = await createWorld();
    await applyApp(world, service());
    world.aws.intercept = ({ input }) => void delete input.NotificationARNs;
    const { warnings } = await applyApp(world, service(), { notificationArns: [TOPIC] });
    expect(warnings).toEqual([expect.stringContaining("left notificationArns")]);
    world.aws.intercept = undefined;
    expect((await world.apply()).resources.app.outcome).toBe("updated");
  });

  it("is not refused over an export in use that CloudFormation only spells differently", async () => {
    const world = await createWorld();
    const template = {
      ...service(),
      Outputs: { Release: { Value: "1.10", Export: { Name: "release" } } },
    };
    await applyApp(world, template);
    const importer = { Resources: { Main: topic({ Of: { "Fn::ImportValue": "release" } }) } };
    await outsider(world, "CreateStack", { StackName: "theirs", template: importer });
    world.cfn.stack("app").outputList[0].value = "1.1";
    declareApp(world, template, { parameters: { Version: "2" } });
    expect((await world.plan()).resources.app.action).toBe("update");
  });

  it("that a hook stops gives the hook's reason", async () => {
    const world = await createWorld();
    await applyApp(world, service());
    const hook = {
      HookType: "Acme::Guard::Topics",
      HookStatus: "HOOK_COMPLETE_FAILED",
      HookStatusReason: "it has no key",
    };
    world.aws.intercept = () => {
      const { events } = world.cfn.stack("app");
      const begun = events.find(
        (event) =>
          event.LogicalResourceId === "Main" && event.ResourceStatus === "UPDATE_IN_PROGRESS",
      );
      Object.assign(begun ?? {}, hook);
    };
    const { error } = await applyApp(world, service(), {
      parameters: { Version: "2", Fail: `The following hook(s) failed: [${hook.HookType}]` },
    });
    expect(error.causes[0].reason).toContain("it has no key");
  });
});
