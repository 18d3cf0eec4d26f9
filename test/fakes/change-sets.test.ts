import type { CreateChangeSetInput } from "@aws-sdk/client-cloudformation";
import { expect, test } from "vitest";
import { nested, ONE, queue, rig, template, TWO } from "./rig.ts";

async function changeSetRig() {
  const base = await rig();
  async function propose(TemplateBody: string, more: Partial<CreateChangeSetInput> = {}) {
    const { Id } = await base.cfn.createChangeSet({
      StackName: "app",
      ChangeSetName: `c${base.fake.count()}`,
      TemplateBody,
      ...more,
    });
    base.pass();
    return base.cfn.describeChangeSet({ ChangeSetName: Id, IncludePropertyValues: true });
  }
  return { ...base, propose };
}

test("a CREATE change set makes a shell, and executing it deletes the others", async () => {
  const { cfn, propose, status, pass } = await changeSetRig();
  const other = await propose(TWO, { ChangeSetType: "CREATE" });
  const { ChangeSetId: ChangeSetName } = await propose(ONE, { ChangeSetType: "CREATE" });
  expect(await status()).toBe("REVIEW_IN_PROGRESS");
  expect((await cfn.getTemplate({ ChangeSetName })).TemplateBody).toBe(ONE);
  await cfn.executeChangeSet({ ChangeSetName, ClientRequestToken: "op" });
  pass();
  await cfn.executeChangeSet({ ChangeSetName, ClientRequestToken: "op" });
  expect(await status()).toBe("CREATE_COMPLETE");
  await expect(cfn.executeChangeSet({ ChangeSetName })).rejects.toMatchObject({
    name: "InvalidChangeSetStatusException",
  });
  await expect(cfn.describeChangeSet({ ChangeSetName: other.ChangeSetId })).rejects.toMatchObject({
    name: "ChangeSetNotFoundException",
  });
});

test("an empty one fails, an outputs-only one does not, and an update makes it obsolete", async () => {
  const { cfn, create, update, propose } = await changeSetRig();
  await create(ONE);
  expect(await propose(ONE)).toMatchObject({
    Status: "FAILED",
    StatusReason: expect.stringContaining("didn't contain changes"),
  });
  const outputs = await propose(
    template({ A: queue({ Delay: 1 }) }, { Outputs: { O: { Value: "x" } } }),
  );
  expect(outputs).toMatchObject({ ExecutionStatus: "AVAILABLE", Changes: [] });
  await update(TWO);
  await expect(cfn.executeChangeSet({ ChangeSetName: outputs.ChangeSetId })).rejects.toThrow(
    "execution status of [OBSOLETE]",
  );
});

test("replacements, policies and values are described, unless the values hide them", async () => {
  const { fake, create, propose } = await changeSetRig();
  const user = queue({ TargetName: { Ref: "A" } });
  const kept = queue({}, undefined, { DeletionPolicy: "Retain" });
  await create(
    template({ A: queue({ QueueName: "a" }), B: queue({ SizeClass: "s" }), C: user, D: kept }),
  );
  const next = template({
    A: queue({ QueueName: "b" }),
    B: queue({ SizeClass: "m" }),
    C: user,
    E: queue(),
  });
  expect((await propose(next)).Changes!.map(({ ResourceChange }) => ResourceChange)).toMatchObject([
    {
      Replacement: "True",
      PolicyAction: "ReplaceAndDelete",
      Details: [{ Target: { BeforeValue: "a", AfterValue: "b" } }],
    },
    { Replacement: "Conditional" },
    { Replacement: "True", Details: [{ Evaluation: "Static", CausingEntity: "A" }] },
    { Action: "Remove", PolicyAction: "Retain" },
    { Action: "Add" },
  ]);
  fake.settings.propertyValuesHideChanges = true;
  expect(await propose(next)).toMatchObject({
    StatusReason: expect.stringMatching(/^\[WARN\]/),
    Changes: [{}],
  });
});

test("a transform always updates, and its output can move", async () => {
  const { fake, create, update, propose } = await changeSetRig();
  const body = template({ A: queue() }, { Transform: "AWS::Serverless-2016-10-31" });
  await expect(create(body)).rejects.toThrow("Requires capabilities : [CAPABILITY_AUTO_EXPAND]");
  await create(body, { Capabilities: ["CAPABILITY_AUTO_EXPAND"] });
  await update(body, { Capabilities: ["CAPABILITY_AUTO_EXPAND"] });
  expect((await propose(body)).StatusReason).toBe("No updates are to be performed.");
  fake.settings.transformOutput = "moved";
  expect((await propose(body)).Changes).toHaveLength(1);
});

test("nested change sets show what happens inside, and go with their root", async () => {
  const { fake, cfn, create, propose, region } = await changeSetRig();
  fake.s3.put("files", "child", template({ A: queue({ QueueName: "a" }) }));
  await create(template({ Data: nested("child") }));
  fake.s3.put("files", "child", template({ A: queue({ QueueName: "b" }) }));
  const root = await propose(template({ Data: nested("child"), More: nested("child") }), {
    IncludeNestedStacks: true,
  });
  expect(
    await cfn.describeChangeSet({ ChangeSetName: root.Changes![0]!.ResourceChange!.ChangeSetId }),
  ).toMatchObject({
    ParentChangeSetId: root.ChangeSetId,
    Changes: [{ ResourceChange: { Replacement: "True" } }],
  });
  await cfn.deleteChangeSet({ ChangeSetName: root.ChangeSetId });
  expect(region.stacks().map(({ changeSets }) => changeSets.length)).toEqual([0, 0]);
});

test("only DescribeEvents says why early validation failed", async () => {
  const { cfn, create, propose, story, status } = await changeSetRig();
  const body = template({ A: queue({}, { FailValidation: "Unknown property" }) });
  const detail = expect.objectContaining({
    EventType: "VALIDATION_ERROR",
    ValidationStatusReason: "Unknown property",
  });
  const changeSet = await propose(body, { StackName: "other", ChangeSetType: "CREATE" });
  expect(changeSet.StatusReason).toContain("AWS::EarlyValidation");
  expect(
    (await cfn.describeEvents({ ChangeSetName: changeSet.ChangeSetId })).OperationEvents,
  ).toEqual([detail]);
  await create(body);
  expect(await status()).toBe("ROLLBACK_COMPLETE");
  expect((await story()).join()).not.toContain("Unknown property");
  expect(
    (await cfn.describeEvents({ StackName: "app", Filters: { FailedEvents: true } }))
      .OperationEvents,
  ).toContainEqual(detail);
});
