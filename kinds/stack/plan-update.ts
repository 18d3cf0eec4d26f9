import { digest } from "../../core/basics/digest.ts";
import { refusal } from "../../core/basics/errors.ts";
import type { Change, PropertyChange } from "../../core/results/results.ts";
import { clientOf, describeStack, fingerprintOf, resolvedIn, resourcesOf, templateOf, unless } from "./api.ts";
import { mergeForUpdate, type Merge } from "./carryover.ts";
import { validationCauses } from "./causes.ts";
import { createChangeSet, discardChangeSet, readChangeSet, type ChangeSet } from "./change-set.ts";
import { changesOf, stackAfter, type Level } from "./changes.ts";
import { optionDifferences, parameterDifferences, stackChange } from "./desired.ts";
import { hasMoved, isEmptyChangeSet, isMissingChangeSet } from "./error-texts.ts";
import { declaredFamily, safeOutputsOf } from "./families.ts";
import { losesNothing } from "./harmless-types.ts";
import { checkedUntil, lastChangeOf, nestedIn } from "./nested-stacks.ts";
import { hasOutsideInputs, isAsApplied } from "./observe.ts";
import { assertExportsFree, lastingOutputs } from "./outputs.ts";
import { hiddenBy, screenOf } from "./screen.ts";
import { SecretFlow } from "./secret-flow.ts";
import { declaresSettings, settingDifferences } from "./settings.ts";
import { assertSendable, bodyOf } from "./staging.ts";
import { phaseOf } from "./statuses.ts";
import { carried, planAfresh, settled } from "./steps.ts";
import { mangled, parseDeployed, parseOwn, type Template } from "./template.ts";
import type { Carryover, Deployed, StackContext, StackStep, StepState } from "./types.ts";

/** A change set cannot be deleted while it is being prepared. */
const PREPARING = { status: "preparing a change set", untidy: true };

interface Comparison extends Merge {
  stack: Deployed;
  before: Template | undefined;
  differences: PropertyChange[];
  /** With no differences, nothing can have changed that a description would not show. */
  sure: boolean;
  /** The SSM-typed parameters for which the change set has read another value, with that value. */
  reread: Record<string, string>;
}

async function compare(context: StackContext, stack: Deployed): Promise<Comparison> {
  const text = phaseOf(stack.status) === "review" ? "" : await templateOf(clientOf(context), stack.id);
  const before = parseDeployed(text);
  const merge = await mergeForUpdate(context, stack, before);
  const { parameters, carryover } = merge;
  const body = bodyOf(context).trimEnd();
  const deployed = text.replaceAll("\r\n", "\n").trimEnd();
  const template = mangled(body) === mangled(deployed) ? [] : [{ path: "template" }];
  const differences = [
    ...template,
    ...parameterDifferences(parameters, stack),
    ...optionDifferences(context, stack, carryover.undoneTags),
  ];
  // A question mark in what GetTemplate gives may stand for any character outside ASCII.
  // An unverified template is what GetTemplate gave, and stands for the deployed one.
  const exact =
    body === deployed && (context.spec.unverifiedTemplate || (!body.includes("?") && !hasOutsideInputs(context, stack)));
  return { ...merge, stack, before, differences, sure: exact && !parameters.hasHiddenValues, reread: {} };
}

/** Plans for a stack that can be updated in place. */
export async function planUpdate(context: StackContext, stack: Deployed): Promise<StackStep> {
  if (await isAsApplied(context, stack)) return settingsOnly(context, stack, { unchangedBefore: checkedUntil(context, stack) });
  const client = clientOf(context);
  const halfDone = phaseOf(stack.status) === "half-done";
  const expectsChange = context.applied !== undefined && context.applied.revision !== context.revision && !context.needsDetail;
  const [comparison, early] = await Promise.all([
    compare(context, stack),
    expectsChange ? resourcesOf(client, stack.id) : undefined,
  ]);
  const { differences, sure, carryover, warnings } = comparison;
  const nested = differences.length === 0 && sure && !halfDone ? await nestedIn(context, stack) : undefined;
  if (nested?.every(({ touched }) => !touched))
    return settingsOnly(context, stack, { unchangedBefore: lastChangeOf(nested) + 1, warnings });
  assertSendable(context);
  // With a transform UpdateStack never says that there is nothing to do. Only a change set does.
  const mayBeIdle = differences.length === 0 && hasOutsideInputs(context, stack);
  const resources = context.needsDetail || mayBeIdle ? undefined : (early ?? (await resourcesOf(client, stack.id)));
  const deployed = resources && (await processed(context, stack, comparison.before));
  const harmless = resources?.every(({ LogicalResourceId: id = "", ResourceType = "" }) =>
    losesNothing(ResourceType, deployed?.resources[id]),
  );
  return harmless ? propose(context, comparison, "update", []) : startReview(context, stack, carryover);
}

/** A template as its transforms leave it: the deployed one, or that of a change set. */
async function processed(
  context: StackContext,
  stack: Deployed,
  written: Template | undefined,
  changeSet?: string,
): Promise<Template | undefined> {
  return written?.transforms.length
    ? parseDeployed(await templateOf(clientOf(context), stack.id, "Processed", changeSet))
    : written;
}

/** Template and parameters are as declared. */
async function settingsOnly(
  context: StackContext,
  stack: Deployed,
  { unchangedBefore, warnings = [] }: { unchangedBefore?: number; warnings?: string[] } = {},
): Promise<StackStep> {
  const differences = await settingDifferences(context, stack);
  const result = { ...(await settled(context, stack, { unchangedBefore })), warnings };
  if (context.spec.unverifiedTemplate && context.source.moves)
    warnings.push("Transforms, SSM values and nested templates are not compared while unverifiedTemplate is set.");
  if (differences.length === 0) return { next: "finish", result };
  const { id, outputs } = result;
  const fingerprint = fingerprintOf(stack);
  const stepState: StepState = {
    ...carried(context.stepState),
    step: "settings",
    stackId: id,
    fingerprint,
    changeSet: context.stepState?.changeSet,
  };
  return {
    next: "propose",
    stepState,
    proposal: { action: "update", id, fingerprint, outputs, changes: stackChange(differences) },
  };
}

export async function startReview(context: StackContext, stack: Deployed, carryover: Carryover): Promise<StackStep> {
  const changeSet = await unless(hasMoved, createChangeSet(context, stack, carryover));
  if (!changeSet) return planAfresh(context);
  const stepState = {
    ...carried(context.stepState),
    reviewing: true,
    carryover,
    changeSet,
    stackId: stack.id,
    fingerprint: fingerprintOf(stack),
  };
  return { next: "plan", stepState, pause: PREPARING };
}

export async function review(context: StackContext): Promise<StackStep> {
  const { stepState = {} } = context;
  const client = clientOf(context);
  const changeSet = await unless(isMissingChangeSet, readChangeSet(client, stepState.changeSet ?? "", stepState.stackId));
  if (changeSet?.Status === "CREATE_PENDING" || changeSet?.Status === "CREATE_IN_PROGRESS") {
    return { next: "plan", stepState, pause: PREPARING };
  }
  const stack = await describeStack(client, stepState.stackId ?? "");
  if (!changeSet || !stack || fingerprintOf(stack) !== stepState.fingerprint || changeSet.ExecutionStatus === "OBSOLETE")
    return planAfresh(context);
  const empty = changeSet.Status === "FAILED" && isEmptyChangeSet(changeSet.StatusReason);
  if (!empty && changeSet.Status !== "CREATE_COMPLETE") throw await rejection(context, stack, changeSet);
  // A change set may overlook the stack's own options, or that its last operation failed. It has shown that an update is safe.
  const needsUpdate =
    optionDifferences(context, stack, stepState.carryover?.undoneTags).length > 0 || phaseOf(stack.status) === "half-done";
  if (empty && !needsUpdate) return settingsOnly(context, stack);
  const comparison = await compare(context, stack);
  if (empty) return propose(context, comparison, "update", []);
  for (const [name, value] of Object.entries(resolvedIn(changeSet.Parameters))) {
    if (value === stack.resolved[name] || context.source.parameters[name]?.noEcho) continue;
    comparison.reread[name] = value;
    comparison.differences.push({ path: `parameters.${name}.resolved`, before: stack.resolved[name], after: value });
  }
  const after = parseOwn(context.source.template?.body);
  const changes =
    changeSet.changes.length > 0 ? await changesOf(client, changeSet, await topLevel(context, comparison, changeSet)) : [];
  const onlyIdleChildren = changeSet.changes.length > 0 && changes.length === 0 && comparison.differences.length === 0;
  const secretMayDiffer =
    comparison.parameters.hasHiddenValues && (context.hasLiteralSecret || context.applied?.revision !== context.revision);
  const idle = onlyIdleChildren && !needsUpdate && !(secretMayDiffer && context.source.secretOutputs.length > 0);
  if (idle && (await keepsOutputs(context, stack, after, changeSet))) return settingsOnly(context, stack);
  // A change set cannot carry the overriding policy, and the stored one is never opened: a run that died would leave it open.
  const overrides = context.source.policyDuringUpdate !== undefined && changes.length > 0 && phaseOf(stack.status) !== "review";
  if (!overrides) return propose(context, comparison, "execute", changes);
  await discardChangeSet(context);
  return propose({ ...context, stepState: { ...stepState, changeSet: undefined } }, comparison, "update", changes);
}

async function topLevel(context: StackContext, { stack, before: written }: Comparison, changeSet: ChangeSet): Promise<Level> {
  const { children, template } = declaredFamily(context.source.template);
  const [before, after] = await Promise.all([
    processed(context, stack, written),
    processed(context, stack, template, changeSet.ChangeSetId),
  ]);
  const next = stackAfter(changeSet);
  return {
    prefix: "",
    before: { template: before, stack, flow: new SecretFlow({ template: before, values: stack.parameters }) },
    after: { template: after, stack: next, flow: new SecretFlow({ template: after, children, values: next.parameters }) },
    values: context.needsDetail,
  };
}

/** A change set lists no outputs, and GetTemplate's text hides a change that a transform or a mangled character makes to them. */
async function keepsOutputs(
  context: StackContext,
  stack: Deployed,
  after: Template,
  { ChangeSetId }: ChangeSet,
): Promise<boolean> {
  const { applied, revision } = context;
  const ours = applied?.revision === revision && checkedUntil(context, stack) !== undefined;
  if (!ours && mangled(JSON.stringify(after.outputs)).includes("?")) return false;
  if (after.transforms.length === 0) return true;
  const client = clientOf(context);
  const texts = await Promise.all([
    templateOf(client, stack.id, "Processed"),
    templateOf(client, stack.id, "Processed", ChangeSetId),
  ]);
  return new Set(texts.map((text) => digest(parseDeployed(text)?.outputs ?? text))).size === 1;
}

async function rejection(
  context: StackContext,
  stack: Deployed,
  { ChangeSetId, StatusReason, StackName = "" }: ChangeSet,
): Promise<Error> {
  const screen = await screenOf(context, stack);
  const causes = screen.causes(await validationCauses(clientOf(context), { ChangeSetName: ChangeSetId, StackName }, StackName));
  const reason = causes[0] ? `${causes[0].path}: ${causes[0].reason}` : screen.reason(undefined, StatusReason);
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
  const { stack, before, parameters, carryover, reread, warnings } = comparison;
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
  const stepState: StepState = {
    ...carried(context.stepState),
    step,
    stackId: stack.id,
    fingerprint,
    carryover,
    hidden: hiddenBy(new SecretFlow({ template: before, values: stack.parameters })),
    changeSet: context.stepState?.changeSet,
  };
  stepState.settings = creating ? declaresSettings(context) : settings.length > 0;
  const changes = creating ? inside : [...stackChange([...comparison.differences, ...settings], retry), ...inside];
  const action = creating ? "create" : "update";
  // The revision cannot show what CloudFormation reads for itself, so the approval of a loss also binds what it made of that.
  const found = [reread, inside.map((change) => `${change.action} ${change.path}`).toSorted()];
  const bound = inside.some(({ destructive }) => destructive) ? `${fingerprint}-${digest(found)}` : fingerprint;
  return {
    next: "propose",
    stepState,
    proposal: {
      action,
      id: stack.id,
      fingerprint: bound,
      changes,
      parameters: parameters.planned,
      outputs:
        context.mode === "plan" ? lastingOutputs(await safeOutputsOf(clientOf(context), stack, context), update) : undefined,
      warnings,
    },
  };
}
