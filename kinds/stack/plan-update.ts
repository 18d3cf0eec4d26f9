import { digest } from "../../core/digest.ts";
import { refusal } from "../../core/errors.ts";
import type { Change, PropertyChange } from "../../core/results.ts";
import { clientOf, describeStack, fingerprintOf, resolvedIn, resourcesOf, templateOf, unless } from "./api.ts";
import { validationCauses } from "./causes.ts";
import { createChangeSet, readChangeSet, type ChangeSet } from "./change-set.ts";
import { changesOf } from "./changes.ts";
import { optionDifferences, parameterDifferences, stackChange } from "./desired.ts";
import { hasMoved, isEmptyChangeSet, isMissingChangeSet } from "./error-texts.ts";
import { losesNothing } from "./harmless-types.ts";
import { isAsApplied } from "./observe.ts";
import { assertExportsFree, lastingOutputs } from "./outputs.ts";
import { mergeParameters, type MergedParameters } from "./parameters.ts";
import { declaresSettings, settingDifferences } from "./settings.ts";
import { assertSendable, bodyOf } from "./staging.ts";
import { phaseOf } from "./statuses.ts";
import { carried, planAfresh, settled } from "./steps.ts";
import { mangled, parseDeployed, parseOwn, type Template } from "./template.ts";
import type { Deployed, Memo, StackContext, StackStep } from "./types.ts";

/** A change set cannot be deleted while it is being prepared. */
const PREPARING = { status: "preparing a change set", untidy: true };

interface Comparison {
  stack: Deployed;
  before: Template | undefined;
  parameters: MergedParameters;
  differences: PropertyChange[];
  /** With no differences, nothing can have changed that a description would not show. */
  sure: boolean;
  /** The SSM-typed parameters for which the change set has read another value, with that value. */
  reread: Record<string, string>;
}

async function compare(context: StackContext, stack: Deployed): Promise<Comparison> {
  const text = phaseOf(stack.status) === "review" ? "" : await templateOf(clientOf(context), stack.id);
  const before = parseDeployed(text);
  const parameters = mergeParameters(context, stack, before);
  const body = bodyOf(context).trimEnd();
  const deployed = text.replaceAll("\r\n", "\n").trimEnd();
  const template = mangled(body) === mangled(deployed) ? [] : [{ path: "template" }];
  const differences = [...template, ...parameterDifferences(parameters, stack), ...optionDifferences(context, stack)];
  // A question mark in what GetTemplate gives may stand for any character outside ASCII.
  // An unverified template is what GetTemplate gave, and stands for the deployed one.
  const exact = body === deployed && (context.spec.unverifiedTemplate || (!body.includes("?") && !context.source.moves));
  return { stack, before, parameters, differences, sure: exact && !parameters.blind, reread: {} };
}

/** Plans for a stack that can be updated in place. */
export async function planUpdate(context: StackContext, stack: Deployed): Promise<StackStep> {
  if (isAsApplied(context, stack)) return settingsOnly(context, stack);
  const client = clientOf(context);
  const halfDone = phaseOf(stack.status) === "half-done";
  const expectsChange = context.applied !== undefined && context.applied.revision !== context.revision && !context.detailed;
  const [comparison, early] = await Promise.all([
    compare(context, stack),
    expectsChange ? resourcesOf(client, stack.id) : undefined,
  ]);
  const { differences, sure, parameters } = comparison;
  if (differences.length === 0 && sure && !halfDone) return settingsOnly(context, stack);
  assertSendable(context);
  // With a transform UpdateStack never says that there is nothing to do. Only a change set does.
  const mayBeIdle = differences.length === 0 && context.source.moves;
  const resources = context.detailed || mayBeIdle ? undefined : (early ?? (await resourcesOf(client, stack.id)));
  if (!resources?.every(({ ResourceType }) => losesNothing(ResourceType))) return startReview(context, stack, parameters.kept);
  return propose(context, comparison, "update", []);
}

/** Template and parameters are as declared. */
async function settingsOnly(context: StackContext, stack: Deployed): Promise<StackStep> {
  const differences = await settingDifferences(context, stack);
  const ending = await settled(context, stack);
  if (context.spec.unverifiedTemplate && context.source.moves)
    ending.warnings = ["Transforms, SSM values and nested templates are not compared while unverifiedTemplate is set."];
  if (differences.length === 0) return { next: "finish", ending };
  const { id, outputs, fingerprint } = ending;
  const memo: Memo = { ...carried(context.memo), step: "settings", stackId: id, fingerprint, changeSet: context.memo?.changeSet };
  return { next: "propose", memo, proposal: { action: "update", id, fingerprint, outputs, changes: stackChange(differences) } };
}

export async function startReview(context: StackContext, stack: Deployed, kept: string[]): Promise<StackStep> {
  const changeSet = await unless(hasMoved, createChangeSet(context, stack, kept));
  if (!changeSet) return planAfresh(context);
  const memo = { ...carried(context.memo), reviewing: true, changeSet, stackId: stack.id, fingerprint: fingerprintOf(stack) };
  return { next: "plan", memo, pause: PREPARING };
}

export async function review(context: StackContext): Promise<StackStep> {
  const { memo = {} } = context;
  const client = clientOf(context);
  const changeSet = await unless(isMissingChangeSet, readChangeSet(client, memo.changeSet ?? "", memo.stackId));
  if (changeSet?.Status === "CREATE_PENDING" || changeSet?.Status === "CREATE_IN_PROGRESS") {
    return { next: "plan", memo, pause: PREPARING };
  }
  const stack = await describeStack(client, memo.stackId ?? "");
  if (!changeSet || !stack || fingerprintOf(stack) !== memo.fingerprint || changeSet.ExecutionStatus === "OBSOLETE")
    return planAfresh(context);
  const empty = changeSet.Status === "FAILED" && isEmptyChangeSet(changeSet.StatusReason);
  if (!empty && changeSet.Status !== "CREATE_COMPLETE") throw await rejection(context, changeSet);
  // A change set may overlook the stack's own options, or that its last operation failed. It has shown that an update is safe.
  const needsUpdate = optionDifferences(context, stack).length > 0 || phaseOf(stack.status) === "half-done";
  if (empty && !needsUpdate) return settingsOnly(context, stack);
  const comparison = await compare(context, stack);
  if (empty) return propose(context, comparison, "update", []);
  for (const [name, value] of Object.entries(resolvedIn(changeSet.Parameters))) {
    if (value === stack.resolved[name] || context.source.parameters[name]?.noEcho) continue;
    comparison.reread[name] = value;
    comparison.differences.push({ path: `parameters.${name}.resolved`, before: stack.resolved[name], after: value });
  }
  const after = parseOwn(context.source.template?.body);
  const changes = await changesOf(client, changeSet, {
    prefix: "",
    before: comparison.before,
    after,
    values: context.detailed,
    secret: false,
  });
  const onlyIdleChildren = changeSet.changes.length > 0 && changes.length === 0 && comparison.differences.length === 0;
  const secretMayDiffer = comparison.parameters.blind && (context.opaque || context.applied?.revision !== context.revision);
  const idle = onlyIdleChildren && !needsUpdate && !(secretMayDiffer && context.source.secretOutputs.length > 0);
  if (idle && (await keepsOutputs(context, stack, after, changeSet))) return settingsOnly(context, stack);
  return propose(context, comparison, "execute", changes);
}

/** A change set lists no outputs, and GetTemplate's text hides a change that a transform or a mangled character makes to them. */
async function keepsOutputs(
  context: StackContext,
  stack: Deployed,
  after: Template,
  { ChangeSetId }: ChangeSet,
): Promise<boolean> {
  const { applied, revision } = context;
  const ours = applied?.revision === revision && applied.fingerprint === fingerprintOf(stack);
  if (!ours && mangled(JSON.stringify(after.outputs)).includes("?")) return false;
  if (after.transforms.length === 0) return true;
  const client = clientOf(context);
  const texts = await Promise.all([
    templateOf(client, stack.id, "Processed"),
    templateOf(client, stack.id, "Processed", ChangeSetId),
  ]);
  return new Set(texts.map((text) => digest(parseDeployed(text)?.outputs ?? text))).size === 1;
}

async function rejection(context: StackContext, { ChangeSetId, StatusReason, StackName = "" }: ChangeSet): Promise<Error> {
  const causes = await validationCauses(clientOf(context), { ChangeSetName: ChangeSetId, StackName }, StackName);
  const reason = causes[0] ? `${causes[0].path}: ${causes[0].reason}` : StatusReason;
  return refusal(
    "ChangeSetFailed",
    `CloudFormation rejected the change to ${StackName}: ${reason}`,
    "Fix the template or its parameters.",
    causes,
  );
}

async function propose(
  context: StackContext,
  comparison: Comparison,
  step: "update" | "execute",
  inside: Change[],
): Promise<StackStep> {
  const { stack, before, parameters, reread } = comparison;
  const creating = phaseOf(stack.status) === "review";
  const update = {
    stack,
    before,
    after: parseOwn(context.source.template?.body),
    parameters: parameters.planned,
    reread: Object.keys(reread),
    changes: inside,
  };
  await assertExportsFree(context, update);
  const settings = creating ? [] : await settingDifferences(context, stack);
  const retry = phaseOf(stack.status) === "half-done" ? `it is in ${stack.status}` : undefined;
  const fingerprint = fingerprintOf(stack);
  const memo: Memo = {
    ...carried(context.memo),
    step,
    stackId: stack.id,
    fingerprint,
    kept: parameters.kept,
    changeSet: context.memo?.changeSet,
  };
  memo.settings = creating ? declaresSettings(context) : settings.length > 0;
  const changes = creating ? inside : [...stackChange([...comparison.differences, ...settings], retry), ...inside];
  const action = creating ? "create" : "update";
  // The revision cannot show what CloudFormation reads for itself, so the approval of a loss also binds what it made of that.
  const found = [reread, inside.map((change) => `${change.action} ${change.path}`).toSorted()];
  const bound = inside.some(({ destructive }) => destructive) ? `${fingerprint}-${digest(found)}` : fingerprint;
  return {
    next: "propose",
    memo,
    proposal: {
      action,
      id: stack.id,
      fingerprint: bound,
      changes,
      parameters: parameters.planned,
      outputs: lastingOutputs(context, update),
    },
  };
}
