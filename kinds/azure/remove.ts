import type { DeploymentExtended } from "@azure/arm-resources";
import pLimit from "p-limit";
import { isMap } from "../../core/basics/digest.ts";
import type { Cause } from "../../core/basics/errors.ts";
import { CONCURRENCY, type Arm } from "./arm.ts";
import {
  lookAgain,
  type AzureContext,
  type AzureStep,
  type AzureWriting,
  type RemovingGroupState,
  type RemovingState,
  type StepState,
} from "./context.ts";
import { basisOf, isGoing, listedBy } from "./deployment.ts";
import { causesOf, leavesOf, orRefusal, Refused, unlessAbsent } from "./faults.ts";
import { removeMarker } from "./group-tags.ts";
import { describeId, GROUP_TYPE, shortId } from "./ids.ts";

/** Azure's bucket of deletions holds 200. */
const BATCH = 100;
/** How long a group may go on looking untouched after its deletion was accepted. */
const LAG_MS = 90_000;

function deleted(id: string | undefined): AzureStep {
  return { next: "finish", result: { outcome: "deleted", changed: true, id } };
}

function blocked(
  id: string | undefined,
  changed: boolean,
  message: string,
  causes: Cause[],
): AzureStep {
  const hint = "Remove the lock or the use that the causes name, then delete it again.";
  return {
    next: "finish",
    result: {
      outcome: "failed",
      changed,
      id,
      error: { code: "DeleteFailed", message, hint, causes },
    },
  };
}

/**
 * How a deletion that Azure accepted stands. It reports a failure either as a refusal or as a
 * status.
 */
async function progressOf(
  arm: Arm,
  url: string,
): Promise<"running" | "ended" | { error: unknown }> {
  const reply = await orRefusal(arm.follow(url));
  if (reply instanceof Refused)
    return reply.status === 404 || reply.status === 403 ? "ended" : { error: reply.body };
  const status = isMap(reply.body) ? reply.body.status : undefined;
  if (status === "Failed" || status === "Canceled") return { error: reply.body };
  return reply.url || (typeof status === "string" && status !== "Succeeded") ? "running" : "ended";
}

/** The record is the only list, so it goes last. */
async function removeRecords(
  context: AzureWriting,
  arm: Arm,
  stepState: RemovingState,
  record: DeploymentExtended,
): Promise<AzureStep> {
  await context.savePending({ emptied: true });
  await removeMarker(context, arm);
  const nested = stepState.records.length > 0 ? await arm.history() : [];
  for (const { id, name } of nested)
    if (stepState.records.includes(shortId(id!))) await arm.deleteRecord(name);
  await arm.deleteRecord();
  if (!(await arm.deployment())) return deleted(record.id);
  return {
    next: "wait",
    stepState: { ...stepState, targets: [], records: [] },
    status: "deleting its record",
    last: true,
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
  if (
    !record &&
    (stepState.targets.length === 0 || context.pending?.emptied || !(await arm.group()))
  )
    return deleted(context.applied?.id);
  if (!record || basisOf(record) !== stepState.basis) return lookAgain();
  const limit = pLimit(CONCURRENCY);
  const ids = [...new Map(listedBy(record).map((id) => [shortId(id), id]))].filter(([target]) =>
    stepState.targets.includes(target),
  );
  const seen = await limit.map(ids, async ([target, id]) => ({
    target,
    id,
    resource: await arm.resource(id),
  }));
  const left = seen.filter(({ resource }) => resource);
  if (left.length === 0) return removeRecords(context, arm, stepState, record);

  const progressed = left.length < stepState.targets.length;
  const stuck = progressed ? {} : (stepState.stuck ?? {});
  const idle = left.filter(
    ({ resource }) => resource?.properties?.provisioningState !== "Deleting",
  );
  const causes: Cause[] = [];
  const started: { target: string; url?: string }[] = [];
  await context.assertWriter();
  await limit.map(idle, async ({ target, id }) => {
    if (started.length >= BATCH) return;
    const { path, type } = describeId(id, arm.groupId);
    const code = stuck[target];
    if (code)
      return void causes.push({
        path,
        type,
        code,
        reason: `Azure accepted its deletion, which then failed with ${code}`,
        target: id,
      });
    const reply = await orRefusal(unlessAbsent(arm.deleteResource(id)));
    if (reply instanceof Refused)
      causes.push(...causesOf(reply.body, path, type).map((cause) => ({ ...cause, target: id })));
    else started.push({ target, url: reply?.url });
  });
  if (started.length === 0 && idle.length === left.length) {
    const message = `${left.length} of the resources of ${record.name} could not be deleted: ${causes[0]?.reason ?? "Azure gave no reason"}`;
    return blocked(record.id, progressed, message, causes);
  }
  const following = started.flatMap(({ target, url }) => (url ? [{ target, url }] : []))[0];
  const targets = left.map(({ target }) => target);
  return {
    next: "wait",
    stepState: { ...stepState, targets, stuck, following },
    status: `deleting ${left.length}`,
  };
}

export async function pollResources(arm: Arm, stepState: RemovingState): Promise<AzureStep> {
  const { following, ...rest } = stepState;
  const progress = following ? await progressOf(arm, following.url) : "ended";
  if (progress === "running")
    return { next: "wait", stepState, status: `deleting ${stepState.targets.length}` };
  if (!following || progress === "ended") return { next: "act", verb: "delete", stepState: rest };
  const stuck = {
    ...stepState.stuck,
    [following.target]: leavesOf(progress.error)[0]?.code ?? "Failed",
  };
  return { next: "act", verb: "delete", stepState: { ...rest, stuck } };
}

export async function removeGroup(
  context: AzureWriting,
  arm: Arm,
  stepState: RemovingGroupState,
): Promise<AzureStep> {
  const group = await arm.group();
  if (!group) return deleted(arm.groupId);
  let url: string | undefined;
  if (!isGoing(group)) {
    if (
      (await arm.isBusy()) ||
      (await arm.contents()).some(({ id }) => !stepState.targets.includes(shortId(id!)))
    )
      return lookAgain();
    url = (await arm.deleteGroup()).url;
  }
  const since = context.ports.clock.now();
  return {
    next: "wait",
    stepState: { phase: "group-going", url, since },
    status: "deleting the group",
    last: true,
  };
}

export async function pollGroup(
  context: AzureContext,
  arm: Arm,
  stepState: StepState & { phase: "group-going" },
): Promise<AzureStep> {
  const group = await arm.group();
  if (!group) return deleted(arm.groupId);
  const waiting: AzureStep = { next: "wait", stepState, status: "deleting the group", last: true };
  if (isGoing(group)) return waiting;
  const progress = stepState.url ? await progressOf(arm, stepState.url) : "ended";
  if (
    progress === "running" ||
    (progress === "ended" && context.ports.clock.now() - stepState.since < LAG_MS)
  )
    return waiting;
  // It may have gone between the two reads.
  if (!(await arm.group())) return deleted(arm.groupId);
  const name = context.spec.resourceGroup;
  const causes = progress === "ended" ? [] : causesOf(progress.error, name, GROUP_TYPE);
  return blocked(
    arm.groupId,
    true,
    `The group ${name} is still there: ${causes[0]?.reason ?? "Azure gave no reason"}`,
    causes,
  );
}
