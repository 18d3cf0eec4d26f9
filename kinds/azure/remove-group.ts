import type { Arm } from "./arm.ts";
import {
  lookAgain,
  type AzureContext,
  type AzureStep,
  type AzureWriting,
  type RemovingGroupState,
  type StepState,
} from "./context.ts";
import { isGoing } from "./deployment.ts";
import { causesOf, orRefusal, Refused } from "./faults.ts";
import { GROUP_TYPE } from "./ids.ts";
import { blocked, deleted, isStillLifting, progressOf, takesMore } from "./removal-progress.ts";

/** How long a group may go on looking untouched after its deletion was accepted. */
const LAG_MS = 90_000;

export async function removeGroup(
  context: AzureWriting,
  arm: Arm,
  stepState: RemovingGroupState,
): Promise<AzureStep> {
  const group = await arm.group();
  if (!group) return deleted(arm.scopeId);
  let url: string | undefined;
  if (!isGoing(group)) {
    if ((await arm.isBusy()) || (await takesMore(arm, [arm.scopeId], stepState)))
      return lookAgain();
    const reply = await orRefusal(arm.deleteGroup());
    if (reply instanceof Refused) {
      if (!isStillLifting(context, stepState, reply.failure.code)) throw reply;
      return { next: "wait", stepState, status: "waiting for a protection to lift" };
    }
    url = reply.url;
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
  if (!group) return deleted(arm.scopeId);
  const waiting: AzureStep = { next: "wait", stepState, status: "deleting the group", last: true };
  if (isGoing(group)) return waiting;
  const progress = stepState.url ? await progressOf(arm, stepState.url) : "ended";
  if (
    progress === "running" ||
    (progress === "ended" && context.ports.clock.now() - stepState.since < LAG_MS)
  )
    return waiting;
  // It may have gone between the two reads.
  if (!(await arm.group())) return deleted(arm.scopeId);
  const name = context.spec.resourceGroup!;
  const causes = progress === "ended" ? [] : causesOf(progress.error, name, GROUP_TYPE);
  return blocked(
    arm.scopeId,
    true,
    `The group ${name} is still there: ${causes[0]?.reason ?? "Azure gave no reason"}`,
    causes,
  );
}
