import pLimit from "p-limit";
import { CONCURRENCY, type Arm } from "./arm.ts";
import { lookAgain, type AzureStep, type AzureWriting, type RemovingState } from "./context.ts";
import { deleteEach } from "./delete-resources.ts";
import { basisOf, standingOf, TAG } from "./deployment.ts";
import { diagnose } from "./diagnosis.ts";
import { causesOf } from "./faults.ts";
import { distinct, same, shortId } from "./ids.ts";
import { handedOnTo, listingOf } from "./listing.ts";
import { release, releaseToken, releasing } from "./release-stack.ts";
import { blocked, deleted } from "./removal-progress.ts";
import { conclude } from "./remove-records.ts";
import { STACK_TYPE } from "./stacks.ts";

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
