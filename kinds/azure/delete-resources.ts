import pLimit from "p-limit";
import type { Cause } from "../../core/basics/errors.ts";
import { CONCURRENCY, type Arm } from "./arm.ts";
import { lookAgain, type AzureStep, type AzureWriting, type RemovingState } from "./context.ts";
import type { Deployed } from "./deployment.ts";
import { causesOf, isUnsupported, leavesOf, orRefusal, Refused, unlessAbsent } from "./faults.ts";
import { describeId, isOfType, LOCK_TYPE, parseId } from "./ids.ts";
import { blocked, isStillLifting, progressOf, takesMore } from "./removal-progress.ts";

/** Azure's bucket of deletions holds 200. */
const BATCH = 100;

interface Target {
  id: string;
  target: string;
  presence: Awaited<ReturnType<Arm["presenceOf"]>>;
}

/** Starts the deletions that can start. */
export async function deleteEach(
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
