import pLimit from "p-limit";
import type { Cause } from "../../core/basics/errors.ts";
import { CONCURRENCY, type Arm } from "./arm.ts";
import { conceal } from "./conceal.ts";
import { lookAgain, type AzureStep, type AzureWriting, type RemovingState } from "./context.ts";
import { blocked, deleted, isStillLifting, progressOf, takesMore } from "./deleting.ts";
import { leftInPlace, NO_DELETE } from "./deletions.ts";
import { basisOf, EMPTY_TEMPLATE, MAX_TAGS, standingOf, TAG, type Deployed } from "./deployment.ts";
import { diagnose } from "./diagnosis.ts";
import { causesOf, isUnsupported, leavesOf, orRefusal, Refused, unlessAbsent } from "./faults.ts";
import { removeMarker } from "./group-tags.ts";
import {
  describeId,
  distinct,
  isOfType,
  LOCK_TYPE,
  parseId,
  same,
  scopeOf,
  shortId,
} from "./ids.ts";
import { leftoversOf, receiptId, writeReceipt } from "./leftovers.ts";
import { handedOnTags, handedOnTo, listingOf } from "./listing.ts";
import { STACK_TYPE } from "./stacks.ts";
import { successOf } from "./success.ts";

/** Azure's bucket of deletions holds 200. */
const BATCH = 100;

interface Target {
  id: string;
  target: string;
  presence: Awaited<ReturnType<Arm["presenceOf"]>>;
}

function releaseToken({ basis }: RemovingState): string {
  return `release-${basis}`;
}

/**
 * A stack's deny settings bind us too. Emptying it lifts them, and leaves its list with Azure as
 * the resources that it detached.
 */
async function release(
  context: AzureWriting,
  arm: Arm,
  stepState: RemovingState,
  stack: Deployed,
): Promise<AzureStep> {
  const secrets = Object.entries(stack.tags ?? {}).filter(([name]) => name.startsWith(TAG.secrets));
  const tags = { ...Object.fromEntries(secrets), [TAG.token]: releaseToken(stepState) };
  const leftovers = await leftoversOf(context, arm, stack);
  await arm.deploy({
    location: arm.isGroup ? undefined : stack.location,
    tags: { ...tags, ...handedOnTags(leftovers, MAX_TAGS - 2 - secrets.length) },
    properties: { mode: "Incremental", template: EMPTY_TEMPLATE },
  });
  return releasing(context, stepState);
}

function releasing({ ports }: AzureWriting, stepState: RemovingState): AzureStep {
  const next = { ...stepState, unprotectedAt: ports.clock.now() };
  return { next: "wait", stepState: next, status: "lifting its deny settings" };
}

/** What follows once the targets have gone. The record is the only list, so it goes last. */
async function conclude(
  context: AzureWriting,
  arm: Arm,
  stepState: RemovingState,
  record: Deployed,
  listed: string[],
): Promise<AzureStep> {
  const { pruning, groupTargets, taken, unprotectedAt, permanent = [] } = stepState;
  if (groupTargets) {
    const next = { phase: "remove-group", targets: groupTargets, taken, unprotectedAt } as const;
    return { next: "act", verb: "delete", stepState: next };
  }
  const warnings = listed
    .filter((id) => permanent.includes(shortId(id)))
    .map((id) => leftInPlace(id, NO_DELETE));
  if (pruning) {
    await writeReceipt(arm, record);
    return { next: "finish", result: await successOf(context, arm, record, pruning, warnings) };
  }
  await context.savePending({
    emptied: true,
    warnings: (await conceal(context, arm, { warnings })).warnings,
  });
  await removeMarker(context, arm);
  const scopes = arm.isGroup ? [] : listed.map(scopeOf).filter(Boolean);
  for (const scope of stepState.records.length > 0 ? distinct([arm.scopeId, ...scopes]) : []) {
    for (const { id } of await arm.history(scope))
      if (stepState.records.includes(shortId(id!))) await arm.deleteRecord(id!);
  }
  if (record.stack) await orRefusal(arm.deleteRecord(receiptId(arm)));
  await arm.deleteRecord(record.id!);
  if (!(await arm.deployment())) return deleted(record.id, warnings);
  const next = { ...stepState, targets: [], records: [] };
  return { next: "wait", stepState: next, status: "deleting its record", last: true };
}

/** Starts the deletions that can start. */
async function deleteEach(
  context: AzureWriting,
  arm: Arm,
  stepState: RemovingState,
  record: Deployed,
  left: Target[],
): Promise<AzureStep> {
  const progressed = left.length < stepState.targets.length;
  const stuck = progressed ? {} : (stepState.stuck ?? {});
  const locks = left.filter(({ id }) => isOfType(id, LOCK_TYPE));
  const due = locks.length > 0 ? locks : left;
  const idle = due.filter(({ presence }) => presence !== "deleting");
  const allowed = {
    ...stepState,
    taken: [...(stepState.taken ?? []), ...(stepState.groupTargets ?? [])],
  };
  if (
    await takesMore(
      arm,
      idle.map(({ id }) => id),
      allowed,
    )
  )
    return lookAgain();
  const causes: Cause[] = [];
  const started: (Target & { url?: string })[] = [];
  const permanent = [...(stepState.permanent ?? [])];
  await context.assertWriter();
  await pLimit(CONCURRENCY).map(idle, async (item) => {
    if (started.length >= BATCH) return;
    const { id, target } = item;
    const { path, type } = describeId(id, arm.scopeId);
    const code = stuck[target];
    const reason = `Azure accepted its deletion, which then failed with ${code}`;
    if (code) return void causes.push({ path, type, code, reason, target: id });
    const reply = await orRefusal(unlessAbsent(arm.deleteResource(id)));
    const isChild = parseId(id).type.split("/").length > 2;
    if (!(reply instanceof Refused)) started.push({ ...item, url: reply?.url });
    else if (isChild && isUnsupported(reply)) permanent.push(target);
    else
      causes.push(...causesOf(reply.body, path, type).map((cause) => ({ ...cause, target: id })));
  });
  // What cannot be read is gone when its deletion says so.
  const done = started.filter(({ presence, url }) => presence === "unreadable" && !url);
  const targets = left
    .map(({ target }) => target)
    .filter(
      (target) => !permanent.includes(target) && !done.some((item) => item.target === target),
    );
  const isStalled =
    started.length === 0 && idle.length === due.length && targets.length === left.length;
  if (isStalled && !causes.some(({ code }) => isStillLifting(context, stepState, code))) {
    const message = `${left.length} of the resources of ${record.name} could not be deleted: ${causes[0]?.reason ?? "Azure gave no reason"}`;
    return blocked(record.id, progressed, message, causes);
  }
  const [following] = started.flatMap(({ target, url, presence }) =>
    url ? [{ target, url, isUnreadable: presence === "unreadable" }] : [],
  );
  const unprotectedAt =
    locks.length > 0 && started.length > 0 ? context.ports.clock.now() : stepState.unprotectedAt;
  return {
    next: "wait",
    stepState: { ...stepState, targets, stuck, following, permanent, unprotectedAt },
    status: `deleting ${left.length}`,
  };
}

/**
 * One round of deletions. Azure gives no order, so all that remain are tried, and those that are
 * still in use are tried again once something else has gone. It fails when a round can start
 * nothing.
 */
export async function removeResources(
  context: AzureWriting,
  arm: Arm,
  stepState: RemovingState,
): Promise<AzureStep> {
  const record = await arm.deployment();
  const { pruning, groupTargets, targets } = stepState;
  const { emptied, warnings } = context.pending ?? {};
  if (!record) {
    const isDone =
      !pruning && !groupTargets && (targets.length === 0 || emptied || !(await arm.group()));
    return isDone ? deleted(context.applied?.id, warnings) : lookAgain();
  }
  if (record.stack && emptied && same(record.properties?.provisioningState, "deleting"))
    return { next: "wait", stepState, status: "deleting its record", last: true };
  if (record.tags?.[TAG.token] === releaseToken(stepState) && basisOf(record) !== stepState.basis) {
    if (standingOf(record) === "running") return releasing(context, stepState);
    if (standingOf(record) !== "succeeded")
      return { next: "finish", result: await diagnose(arm, record) };
  } else if (basisOf(record) !== stepState.basis) {
    if (!(record.stack && emptied && standingOf(record) === "failed")) return lookAgain();
    const causes = causesOf(record.properties?.error, record.name!, STACK_TYPE);
    return blocked(record.id, true, `The stack ${record.name} is still there`, causes);
  } else if (record.stack?.denies && !pruning) return release(context, arm, stepState, record);

  const detached = record.stack ? [...record.stack.detached, ...(handedOnTo(record) ?? [])] : [];
  const listed = distinct([...(await listingOf(arm, record)).ids, ...detached]);
  const seen = await pLimit(CONCURRENCY).map(
    listed.filter((id) => targets.includes(shortId(id))),
    async (id) => ({ id, target: shortId(id), presence: await arm.presenceOf(id) }),
  );
  // A target that is no longer listed cannot be seen to be gone.
  if (seen.length < targets.length) return lookAgain();
  const left = seen.filter(({ presence }) => presence !== "absent");
  return left.length > 0
    ? deleteEach(context, arm, stepState, record, left)
    : conclude(context, arm, stepState, record, listed);
}

export async function pollResources(arm: Arm, stepState: RemovingState): Promise<AzureStep> {
  const { following, ...rest } = stepState;
  const progress = following ? await progressOf(arm, following.url) : "ended";
  if (progress === "running")
    return { next: "wait", stepState, status: `deleting ${stepState.targets.length}` };
  if (!following || progress === "ended") {
    const targets = rest.targets.filter(
      (target) => !following?.isUnreadable || target !== following.target,
    );
    return { next: "act", verb: "delete", stepState: { ...rest, targets } };
  }
  const stuck = {
    ...stepState.stuck,
    [following.target]: leavesOf(progress.error)[0]?.code ?? "Failed",
  };
  return { next: "act", verb: "delete", stepState: { ...rest, stuck } };
}
