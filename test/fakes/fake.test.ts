import { describe as group, expect, test } from "vitest";
import { nested, ONE, queue, rig, template, TWO } from "./rig.ts";

const BROKEN = template({
  A: queue({ Delay: 1 }),
  B: queue({}, { Fail: "No room" }, { DependsOn: "A" }),
});

group("creating", () => {
  test("takes each resource's time, in dependency order", async () => {
    const { cfn, pass, status } = await rig();
    const TemplateBody = template({
      A: queue({}, { Seconds: 20 }),
      B: queue({ Target: { Ref: "A" } }),
      C: queue(),
    });
    await cfn.createStack({ StackName: "app", TemplateBody });
    pass(20);
    expect(await status()).toBe("CREATE_IN_PROGRESS");
    pass(1);
    expect(await status()).toBe("CREATE_COMPLETE");
  });

  test("a failure cancels its neighbours and rolls back under a new operation id", async () => {
    const { fake, cfn, create, describe, story } = await rig();
    fake.settings.rollbackEventsCarryToken = false;
    await create(template({ A: queue({}, { Fail: "No room" }), B: queue({}, { Seconds: 9 }) }), {
      ClientRequestToken: "op-1",
    });
    expect(await story()).toEqual(
      expect.arrayContaining([
        "A CREATE_FAILED No room",
        "B CREATE_FAILED Resource creation cancelled",
      ]),
    );
    expect((await describe()).StackStatusReason).toBeUndefined();
    const events = (await cfn.describeStackEvents({ StackName: "app" })).StackEvents!;
    expect(events.at(-1)!.ClientRequestToken).toBe("op-1");
    expect(events[0]!.ClientRequestToken).toBeUndefined();
    expect(events[0]!.OperationId).not.toBe(events.at(-1)!.OperationId);
  });

  test.each([
    ["ROLLBACK", "ROLLBACK_COMPLETE", ["A"]],
    ["DO_NOTHING", "CREATE_FAILED", []],
    ["DELETE", "DELETE_COMPLETE", ["A"]],
  ] as const)("OnFailure %s ends in %s", async (OnFailure, ending, destroyed) => {
    const { create, status, region } = await rig();
    expect(await status(await create(BROKEN, { OnFailure }))).toBe(ending);
    expect(region.destroyed.map(({ logicalId }) => logicalId)).toEqual(destroyed);
  });

  test("CREATE_FAILED is updated only with rollback off", async () => {
    const { create, update, status } = await rig();
    await create(BROKEN, { DisableRollback: true });
    await expect(update(ONE)).rejects.toThrow(
      "This stack is currently in a non-terminal [CREATE_FAILED] state.",
    );
    await update(template({ A: queue({ Delay: 1 }), B: queue() }), { DisableRollback: true });
    expect(await status()).toBe("UPDATE_COMPLETE");
  });

  test("times out, sticks in its rollback, or is cancelled by a delete", async () => {
    const { cfn, create, status, pass } = await rig();
    const slow = template({ A: queue({}, { Seconds: 1000 }) });
    expect(await status(await create(slow, { StackName: "late", TimeoutInMinutes: 1 }))).toBe(
      "ROLLBACK_COMPLETE",
    );
    expect(
      await status(await create(template({ A: queue({}, { Fail: "x", FailRollback: "y" }) }))),
    ).toBe("ROLLBACK_FAILED");
    const id = await create(slow, { StackName: "cut" });
    await cfn.deleteStack({ StackName: "cut" });
    pass(5);
    expect(await status(id)).toBe("DELETE_COMPLETE");
    await expect(status("cut")).rejects.toThrow("Stack with id cut does not exist");
  });

  test("evaluates YAML, masks NoEcho and mangles GetTemplate", async () => {
    const { fake, cfn, create, describe, region } = await rig();
    fake.ssm.set("/size", "large");
    const body = `# café <&>
Parameters:
  Password: { Type: String, NoEcho: true }
  Env: { Type: String, Default: dev, AllowedValues: [dev, prod] }
  Size: { Type: "AWS::SSM::Parameter::Value<String>", Default: /size }
Conditions:
  Prod: !Equals [!Ref Env, prod]
Resources:
  A: { Type: AWS::SQS::Queue, Properties: { QueueName: !Sub "\${AWS::StackName}-\${Size}" } }
  B: { Type: AWS::SQS::Queue, Condition: Prod }
Outputs:
  All:
    Value: !Join ["/", [!Ref Password, !GetAtt A.QueueName, !If [Prod, !Ref B, none]]]
`;
    const password = { ParameterKey: "Password", ParameterValue: "007" };
    await expect(create(body)).rejects.toThrow("Parameters: [Password] must have values");
    await expect(
      create(body, { Parameters: [password, { ParameterKey: "Env", ParameterValue: "qa" }] }),
    ).rejects.toThrow("AllowedValues");
    await create(body, { Parameters: [password] });
    expect(await describe()).toMatchObject({
      Parameters: expect.arrayContaining([
        { ParameterKey: "Password", ParameterValue: "****" },
        { ParameterKey: "Size", ParameterValue: "/size", ResolvedValue: "large" },
      ]),
      Outputs: [{ OutputValue: "007/app-large/none" }],
    });
    expect(Object.keys(region.stack("app")!.resources)).toEqual(["A"]);
    expect((await cfn.getTemplate({ StackName: "app" })).TemplateBody).toBe(body.replace("é", "?"));
  });

  test("refuses what AWS refuses", async () => {
    const { cfn, create, update } = await rig();
    await expect(create(ONE, { DisableRollback: true, OnFailure: "DELETE" })).rejects.toThrow(
      "both",
    );
    await expect(create(template({ R: { Type: "AWS::IAM::Role" } }))).rejects.toThrow(
      "Requires capabilities : [CAPABILITY_IAM]",
    );
    await expect(create(ONE, { ClientRequestToken: "a_b" })).rejects.toThrow("pattern");
    await expect(
      cfn.createStack({ StackName: "app", TemplateURL: "s3://files/a" }),
    ).rejects.toThrow("not a valid S3 domain");
    await expect(cfn.describeStackEvents({ StackName: "app" })).rejects.toThrow(
      "Stack [app] does not exist",
    );
    await cfn.deleteStack({ StackName: "app" });
    await create(ONE, { EnableTerminationProtection: true });
    await expect(create(ONE)).rejects.toMatchObject({
      name: "AlreadyExistsException",
      message: "Stack [app] already exists",
    });
    await expect(update(ONE)).rejects.toMatchObject({
      name: "ValidationError",
      message: "No updates are to be performed.",
    });
    await expect(cfn.deleteStack({ StackName: "app" })).rejects.toThrow(
      "while TerminationProtection is enabled",
    );
  });
});

group("updating", () => {
  test("omitted tags stay, empty ones go, and omitted parameters return to their default", async () => {
    const { create, update, region } = await rig();
    const body = template({ A: queue() }, { Parameters: { P: { Type: "String", Default: "d" } } });
    await create(body, {
      Tags: [{ Key: "k", Value: "v" }],
      Parameters: [{ ParameterKey: "P", ParameterValue: "x" }],
    });
    await expect(
      update(body, { Parameters: [{ ParameterKey: "P", UsePreviousValue: true }] }),
    ).rejects.toThrow("No updates");
    await update(body);
    expect([region.stack("app")!.tags, region.stack("app")!.parameters]).toEqual([
      { k: "v" },
      { P: "d" },
    ]);
    await update(body, { Tags: [] });
    expect(region.stack("app")!.tags).toEqual({});
  });

  test("a rollback keeps the old resource, and a success destroys it unless it is retained", async () => {
    const { create, update, region, status } = await rig();
    await create(template({ A: queue({ QueueName: "one" }) }));
    await update(
      template({ A: queue({ QueueName: "two" }), B: queue({}, { Fail: "x" }, { DependsOn: "A" }) }),
    );
    expect(await status()).toBe("UPDATE_ROLLBACK_COMPLETE");
    await update(template({ A: queue({ QueueName: "three" }) }));
    await update(
      template({ A: queue({ QueueName: "four" }, undefined, { UpdateReplacePolicy: "Retain" }) }),
    );
    expect(region.destroyed.map(({ physicalId }) => physicalId)).toEqual(["two", "one"]);
    expect(region.abandoned.map(({ physicalId }) => physicalId)).toEqual(["three"]);
  });

  test("a busy stack refuses updates and deletes, and can be cancelled", async () => {
    const { cfn, create, update, pass, region } = await rig();
    const id = await create(ONE);
    await update(template({ A: queue({}, { Seconds: 9000 }) }));
    await expect(update(TWO)).rejects.toThrow(
      `Stack:${id} is in UPDATE_IN_PROGRESS state and can not be updated.`,
    );
    await expect(cfn.deleteStack({ StackName: "app" })).rejects.toThrow(
      "cannot be deleted while in status UPDATE_IN_PROGRESS",
    );
    await cfn.cancelUpdateStack({ StackName: "app" });
    pass();
    expect(region.stack("app")).toMatchObject({
      status: "UPDATE_ROLLBACK_COMPLETE",
      templateBody: ONE,
    });
  });

  test.each(["repair", "skip"])("a stuck rollback goes on after a %s", async (remedy) => {
    const { cfn, create, update, pass, status, region } = await rig();
    await create(ONE);
    await update(template({ A: queue({}, { Fail: "x", FailRollback: "y" }) }));
    await cfn.continueUpdateRollback({ StackName: "app" });
    pass();
    expect(await status()).toBe("UPDATE_ROLLBACK_FAILED");
    if (remedy === "repair") region.repair("app");
    await cfn.continueUpdateRollback({
      StackName: "app",
      ResourcesToSkip: remedy === "skip" ? ["A"] : undefined,
    });
    pass();
    expect(await status()).toBe("UPDATE_ROLLBACK_COMPLETE");
  });

  test("a cleanup that fails still completes", async () => {
    const { create, update, story, status } = await rig();
    await create(template({ A: queue({ Delay: 1 }), B: queue({}, { FailDelete: "Not empty" }) }));
    await update(ONE);
    expect(await status()).toBe("UPDATE_COMPLETE");
    expect(await story()).toContain("B DELETE_FAILED Not empty");
  });

  test("a stack policy denies until it is overridden", async () => {
    const { create, update, story, status } = await rig();
    const policy = (Effect: string) =>
      JSON.stringify({
        Statement: [{ Effect, Action: "Update:*", Resource: "LogicalResourceId/A" }],
      });
    await create(ONE, { StackPolicyBody: policy("Deny") });
    await update(TWO);
    expect((await story()).join()).toContain("A UPDATE_FAILED Action denied by stack policy");
    await update(TWO, { StackPolicyDuringUpdateBody: policy("Allow") });
    expect(await status()).toBe("UPDATE_COMPLETE");
  });

  test("an alarm rolls back during the monitoring time", async () => {
    const { create, update, pass, status, region } = await rig();
    await create(ONE);
    const RollbackTriggers = [{ Arn: "arn:alarm", Type: "AWS::CloudWatch::Alarm" }];
    await update(TWO, { RollbackConfiguration: { RollbackTriggers, MonitoringTimeInMinutes: 30 } });
    region.setAlarm("arn:alarm");
    pass();
    expect(await status()).toBe("UPDATE_ROLLBACK_COMPLETE");
  });

  test("a token starts one operation", async () => {
    const { fake, create, update, region } = await rig();
    const token = { ClientRequestToken: "op-1" };
    expect(await create(ONE, token)).toBe(await create(ONE, token));
    await expect(update(TWO, token)).rejects.toMatchObject({ name: "TokenAlreadyExistsException" });
    fake.settings.identicalReplay = "refused";
    await expect(create(ONE, token)).rejects.toMatchObject({ name: "TokenAlreadyExistsException" });
    expect(region.operations).toMatchObject([{ action: "CreateStack", token: "op-1" }]);
  });

  test("reads lag behind a write, even an outsider's", async () => {
    const { fake, create, pass, status, region } = await rig();
    await create(ONE);
    fake.settings.staleReadSeconds = 5;
    region.call("UpdateStack", { StackName: "app", TemplateBody: TWO });
    pass(4);
    expect(await status()).toBe("CREATE_COMPLETE");
    pass(1);
    expect(await status()).toBe("UPDATE_COMPLETE");
    expect(fake.count("UpdateStack")).toBe(0);
  });
});

group("deleting", () => {
  test("DELETE_FAILED is left by retaining the blocker", async () => {
    const { cfn, create, pass, status } = await rig();
    const id = await create(template({ A: queue({}, { FailDelete: "Not empty" }) }));
    await expect(cfn.deleteStack({ StackName: id, RetainResources: ["A"] })).rejects.toThrow(
      "DELETE_FAILED",
    );
    await cfn.deleteStack({ StackName: id });
    pass();
    expect(await status()).toBe("DELETE_FAILED");
    await cfn.deleteStack({ StackName: id, RetainResources: ["A"] });
    expect(await status(id)).toBe("DELETE_COMPLETE");
  });

  test("an export in use cancels a delete and an update", async () => {
    const { cfn, create, update, pass, describe, story } = await rig();
    const exporting = (Value: string) =>
      template({ A: queue() }, { Outputs: { O: { Value, Export: { Name: "X" } } } });
    await create(exporting("1"));
    await create(template({ A: queue({ Target: { "Fn::ImportValue": "X" } }) }), {
      StackName: "user",
    });
    expect((await cfn.listImports({ ExportName: "X" })).Imports).toEqual(["user"]);
    await cfn.deleteStack({ StackName: "app" });
    pass();
    expect(await describe()).toMatchObject({
      StackStatus: "CREATE_COMPLETE",
      StackStatusReason: "Delete canceled. Cannot delete export X as it is in use by user.",
    });
    await update(exporting("2"));
    expect(await story()).toContain(
      "app UPDATE_ROLLBACK_IN_PROGRESS Update canceled. Cannot update export X as it is in use by user.",
    );
    expect((await cfn.listExports({})).Exports).toMatchObject([{ Name: "X", Value: "1" }]);
  });
});

group("nested stacks", () => {
  test("a child's failure is told in its own events, and rolls both back", async () => {
    const { fake, create, update, describe, story, status, region } = await rig();
    fake.s3.put(
      "files",
      "child",
      template({ A: queue({ Delay: 1 }) }, { Outputs: { O: { Value: "out" } } }),
    );
    const parent = template(
      { Data: nested("child") },
      { Outputs: { O: { Value: { "Fn::GetAtt": "Data.Outputs.O" } } } },
    );
    const id = await create(parent);
    const child = region.stack("app")!.resources.Data!.physicalId;
    expect(await describe(child)).toMatchObject({
      ParentId: id,
      RootId: id,
      StackStatus: "CREATE_COMPLETE",
    });
    expect(region.stack("app")!.outputs).toEqual({ O: "out" });
    await update(parent);
    expect([await status(), await status(child)]).toEqual(["UPDATE_COMPLETE", "UPDATE_COMPLETE"]);
    fake.s3.put(
      "files",
      "child",
      template({ A: queue({}, { Fail: "No room" }) }, { Outputs: { O: { Value: "new" } } }),
    );
    await update(parent);
    expect([await status(), await status(child)]).toEqual([
      "UPDATE_ROLLBACK_COMPLETE",
      "UPDATE_ROLLBACK_COMPLETE",
    ]);
    expect(await story(child)).toContain("A UPDATE_FAILED No room");
    expect((await story()).join()).toContain(
      `Embedded stack ${child} was not successfully updated`,
    );
  });

  test("a failed create deletes its children", async () => {
    const { fake, create, region } = await rig();
    const version = fake.s3.put("files", "child", BROKEN);
    fake.s3.put("files", "child", ONE);
    await create(template({ Data: nested(`child?versionId=${version}`), Other: nested("child") }));
    expect(region.stacks().map(({ status }) => status)).toEqual(["ROLLBACK_COMPLETE"]);
  });
});

test("drift is found after a while, one run at a time", async () => {
  const { cfn, create, pass, region } = await rig();
  await create(ONE);
  region.setDrift("app", "A", { Delay: 5 });
  const { StackDriftDetectionId } = await cfn.detectStackDrift({ StackName: "app" });
  await expect(cfn.detectStackDrift({ StackName: "app" })).rejects.toThrow(
    "Drift detection is already in progress for stack",
  );
  pass();
  expect(await cfn.describeStackDriftDetectionStatus({ StackDriftDetectionId })).toMatchObject({
    StackDriftStatus: "DRIFTED",
  });
  expect(
    (await cfn.describeStackResourceDrifts({ StackName: "app" })).StackResourceDrifts,
  ).toMatchObject([
    { PropertyDifferences: [{ PropertyPath: "/Delay", ExpectedValue: "1", ActualValue: "5" }] },
  ]);
});

test("2,000 stacks are listed in pages", async () => {
  const { cfn, pass, region } = await rig();
  for (let index = 0; index < 2000; index++)
    region.call("CreateStack", { StackName: `s${index}`, TemplateBody: ONE });
  pass();
  const sizes = [];
  let NextToken: string | undefined;
  do {
    const page = await cfn.listStacks({ StackStatusFilter: ["CREATE_COMPLETE"], NextToken });
    sizes.push(page.StackSummaries!.length);
    NextToken = page.NextToken;
  } while (NextToken);
  expect(sizes).toEqual(Array.from({ length: 20 }, () => 100));
});
