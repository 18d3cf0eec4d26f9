import type { DeploymentExtended } from "@azure/arm-resources";
import { transient, type Failure } from "../../core/basics/errors.ts";
import type { Arm } from "./arm.ts";
import {
  lookAgain,
  type AzureContext,
  type AzureStep,
  type AzureWriting,
  type DeployingState,
  type RunningState,
} from "./context.ts";
import { basisOf, isGoing, MAX_TAGS, standingOf, TAG, type Deployed } from "./deployment.ts";
import { diagnose } from "./diagnosis.ts";
import { causesOf, orRefusal, Refused } from "./faults.ts";
import { mergeTags, tagChanges, tagsForNewGroup } from "./group-tags.ts";
import { DEPLOYMENT_TYPE } from "./ids.ts";
import { leftoversOf } from "./leftovers.ts";
import { handedOnTags, listingOf, type Listing } from "./listing.ts";
import { newSalt, secureMark } from "./literal-secrets.ts";
import { earlierRunTags } from "./ownership.ts";
import { digestOfContents } from "./preview.ts";
import { buildRequest } from "./request.ts";
import { secretPlaceTags } from "./secrecy.ts";
import { provenanceOf, writeNote } from "./stack-note.ts";
import { success, successOf } from "./success.ts";

/** How long a read may lag behind the write that started a deployment. */
const LAG_MS = 90_000;
/** How long a what-if is trusted. Someone may add a subnet while we are being throttled. */
const PLAN_LIFE_MS = 120_000;

const BUSY = new Set(["DeploymentActive", "DeploymentStackInNonTerminalState"]);

export function watch(
  context: AzureContext,
  deployment: DeploymentExtended,
  verb: RunningState["verb"],
  basis: string,
  mark?: string,
): AzureStep {
  const since = context.ports.clock.now();
  const stepState = {
    phase: "running",
    verb,
    basis,
    correlationId: basisOf(deployment),
    since,
    secureMark: mark,
  } as const;
  return { next: "wait", stepState, status: "deploying", id: deployment.id, last: true };
}

export async function createGroup(context: AzureWriting, arm: Arm): Promise<AzureStep> {
  if (!(await arm.group())) await arm.createGroup(context.spec.location!, tagsForNewGroup(context));
  // Going on by way of `act` tells the lifecycle that something has changed, however the next plan
  // ends.
  return { next: "act", verb: "create", stepState: { phase: "observe" } };
}

export async function tagGroup(context: AzureWriting, arm: Arm): Promise<AzureStep> {
  const { group, deployment } = await arm.observe();
  if (!group || !deployment || standingOf(deployment) !== "succeeded") return lookAgain();
  await mergeTags(context, arm, group.tags);
  return { next: "finish", result: await success(context, arm, deployment, "updated") };
}

/** A deployment erases the record before it, so it takes along what a later run needs of that. */
async function withHistory(
  context: AzureWriting,
  arm: Arm,
  last: Deployed | undefined,
  own: Record<string, string>,
): Promise<Record<string, string>> {
  const tags = {
    ...last?.stack?.otherTags,
    ...own,
    ...(await secretPlaceTags(context, arm, await arm.latestDeployment())),
    ...(await earlierRunTags(arm, last)),
  };
  if (!last) return tags;
  const listing: Listing | Refused = last.stack
    ? { ids: await leftoversOf(context, arm, last), isWhole: true }
    : await orRefusal(listingOf(arm, last));
  if (listing instanceof Refused || !listing.isWhole || listing.unread?.length) return tags;
  // One is kept free for the tag that marks a stack.
  return { ...tags, ...handedOnTags(listing.ids, MAX_TAGS - 1 - Object.keys(tags).length) };
}

async function started(
  context: AzureWriting,
  arm: Arm,
  stepState: DeployingState,
  record: Deployed,
  mark?: string,
): Promise<AzureStep> {
  if (record.stack && !(await writeNote(arm, record)))
    return { next: "wait", stepState, status: "noting its update" };
  return watch(context, record, stepState.verb, stepState.basis, mark);
}

export async function deploy(
  context: AzureWriting,
  arm: Arm,
  stepState: DeployingState,
): Promise<AzureStep> {
  const { spec, ports } = context;
  const { group, deployment: last } = await arm.observe();
  if (last?.tags?.[TAG.token] === stepState.token) return started(context, arm, stepState, last);
  if (
    !group ||
    isGoing(group) ||
    basisOf(last) !== stepState.basis ||
    ports.clock.now() - stepState.plannedAt > PLAN_LIFE_MS
  )
    return lookAgain();
  const { deployment, stamp } = await buildRequest(context, arm, last);
  if (stamp !== (stepState.stamp ?? stamp)) return lookAgain();
  const salt = context.hasLiteralSecret ? newSalt() : undefined;
  const tags = await withHistory(context, arm, last, {
    ...deployment.tags,
    [TAG.token]: stepState.token,
    [TAG.action]: stepState.verb,
    ...(stepState.vault && { [TAG.vault]: stepState.vault }),
    ...(stepState.expansion && { [TAG.expansion]: stepState.expansion }),
    ...(salt && { [TAG.salt]: salt }),
  });
  const tagged = tagChanges(context, arm.scopeId, group.tags).length > 0;
  await mergeTags(context, arm, group.tags);
  if (
    stepState.contents &&
    ((await arm.isBusy()) || stepState.contents !== digestOfContents(await arm.contents()))
  )
    return lookAgain();
  const reply = await orRefusal(arm.deploy({ ...deployment, tags }, spec.denySettings));
  if (reply instanceof Refused) {
    // It may be our own first attempt, which the read above did not show yet. Acting again finds
    // out.
    if (BUSY.has(reply.failure.code))
      return { next: "wait", stepState, idle: !tagged, status: "waiting for another deployment" };
    const error = { ...reply.failure, causes: causesOf(reply.body, spec.name, DEPLOYMENT_TYPE) };
    return { next: "finish", result: { outcome: "failed", changed: tagged, id: last?.id, error } };
  }
  if (!reply || !basisOf(reply))
    throw transient("AzureUnreachable", "Azure's answer did not name the deployment");
  return started(context, arm, stepState, reply, salt && secureMark(context, salt));
}

function unseen(name: string, found: DeploymentExtended | undefined): Failure {
  const hint = "See who else works on this deployment, then apply it again.";
  return found
    ? {
        code: "DeploymentReplaced",
        message: `Another deployment took the name ${name} before the end of ours was seen`,
        hint,
      }
    : {
        code: "DeploymentVanished",
        message: `The record of ${name} was deleted before its end was seen`,
        hint,
      };
}

export async function pollDeployment(
  context: AzureContext,
  arm: Arm,
  stepState: RunningState,
): Promise<AzureStep> {
  const found = await arm.deployment();
  const waiting: AzureStep = {
    next: "wait",
    stepState,
    status: "deploying",
    id: found?.id,
    last: true,
  };
  if (!found || basisOf(found) !== stepState.correlationId) {
    const stale = !found || basisOf(found) === stepState.basis;
    if (stale && context.ports.clock.now() - stepState.since < LAG_MS) return waiting;
    return {
      next: "finish",
      result: {
        outcome: "failed",
        changed: true,
        id: found?.id,
        error: unseen(context.spec.name, found),
      },
    };
  }
  const standing = standingOf(found);
  if (standing === "running") return waiting;
  if (standing !== "succeeded") return { next: "finish", result: await diagnose(arm, found) };
  // Left in the history, it would pass for up to date if `mode: stack` were taken out again.
  const predecessor = await arm.predecessor();
  if (predecessor?.tags?.[TAG.inputs]) await orRefusal(arm.deleteRecord(predecessor.id!));
  // This run has followed the update, and so knows it for ours even if the note is missing.
  if (found.stack && (await provenanceOf(arm, found)) === "untraced") {
    await writeNote(arm, found);
    return waiting;
  }
  if ((await leftoversOf(context, arm, found)).length === 0)
    return { next: "finish", result: await successOf(context, arm, found, stepState) };
  const { verb, secureMark: mark } = stepState;
  return {
    next: "plan",
    stepState: { phase: "prune", basis: basisOf(found), verb, secureMark: mark },
  };
}

/** Cancels only the deployment that this run started or attached to. */
export async function cancelDeployment(
  context: AzureContext,
  arm: Arm,
  stepState: DeployingState | RunningState,
): Promise<AzureStep | undefined> {
  const found = await arm.deployment();
  const ours =
    stepState.phase === "running"
      ? basisOf(found) === stepState.correlationId
      : found?.tags?.[TAG.token] === stepState.token;
  // Azure has no call that cancels a stack.
  if (!found || !ours || found.stack) return undefined;
  const answer = standingOf(found) === "running" ? await orRefusal(arm.cancel()) : undefined;
  // A conflict means that it has just ended, which the next poll will see.
  if (answer instanceof Refused && answer.status !== 409) return undefined;
  return watch(context, found, stepState.verb, stepState.basis);
}
