import { refusal } from "../../core/basics/errors.ts";
import type { Change } from "../../core/results/results.ts";
import type { Arm } from "./arm.ts";
import { takenWith } from "./cascade.ts";
import { lookAgain, type AzureContext, type AzureStep } from "./context.ts";
import {
  basisOf,
  fingerprintOf,
  isGoing,
  listedBy,
  standingOf,
  type Deployed,
} from "./deployment.ts";
import { groupsLeft } from "./groups-left.ts";
import {
  describeId,
  distinct,
  GROUP_TYPE,
  isOfType,
  isWithin,
  LOCK_TYPE,
  same,
  shortId,
} from "./ids.ts";
import { leftoversOf, untracedWarnings } from "./leftovers.ts";
import { listingOf } from "./listing.ts";
import { leftInPlace, lossesBy, ownerUnclear, planDeletions, type Deletions } from "./losses.ts";
import { assertNoneRetained, assertRetainedKnown, isRetained } from "./retained.ts";
import { loss } from "./what-if.ts";

function nothingToDo(warnings: string[] = []): AzureStep {
  return {
    next: "finish",
    result: { outcome: "unchanged", changed: false, ...(warnings.length > 0 ? { warnings } : {}) },
  };
}

function noList({ spec }: AzureContext, why: string): Error {
  const hint =
    "Apply it until it succeeds, and then delete it; or delete the whole group with `deleteGroup: true`.";
  return refusal(
    "NoResourceList",
    `Azure has no list of what ${spec.name} deployed, because ${why}. Nothing was deleted`,
    hint,
  );
}

function modeMismatch({ spec, at }: AzureContext): Error {
  const [is, hint] =
    spec.mode === "stack"
      ? ["a plain deployment", "Remove mode: stack."]
      : [
          "a deployment stack",
          "Set mode: stack. To stop using it, delete the stack with `az stack`, detaching its resources.",
        ];
  return refusal("ModeMismatch", `${at}: ${spec.name} is ${is}`, hint);
}

/** The record that a stack took over from may still be in the history. */
export async function assertNoStack(context: AzureContext, arm: Arm): Promise<void> {
  if (context.spec.mode !== "stack" && (await arm.namesake())) throw modeMismatch(context);
}

function harmless(id: string, scopeId: string): Change {
  return { action: "remove", ...describeId(id, scopeId), id };
}

async function proposeGroupRemoval(
  context: AzureContext,
  arm: Arm,
  last: Deployed | undefined,
): Promise<AzureStep> {
  if (await arm.isBusy()) return lookAgain("waiting for another deployment");
  const { scopeId } = arm;
  const listed = last
    ? [...(await listingOf(arm, last)).ids, ...(await leftoversOf(context, arm, last))]
    : [];
  const [inside, outside] = [true, false].map((wanted) =>
    listed.filter((id) => isWithin(id, scopeId) === wanted),
  );
  const locks = inside!.filter((id) => isOfType(id, LOCK_TYPE));
  const taken = await takenWith(arm, [scopeId]);
  const held = taken.flatMap(({ id, by }) => (by === scopeId ? [id] : []));
  const ids = distinct([...held, ...locks]).toSorted();
  const besides = taken.filter(({ by }) => by !== scopeId);
  const doomed = [...inside!, ...taken.map(({ id }) => id)];
  await assertNoneRetained(context, arm, doomed);
  await assertRetainedKnown(context, arm, [...doomed, ...outside!]);
  const losses = ids.map((id) =>
    loss(
      id,
      scopeId,
      listed.some((own) => same(own, id)) ? undefined : "This deployment does not list it",
    ),
  );
  const removal = { targets: ids.map(shortId), taken: besides.map(({ id }) => shortId(id)) };
  const isProtected = locks.length > 0 || last?.stack?.denies;
  return {
    next: "propose",
    proposal: {
      action: "delete",
      id: last?.id ?? scopeId,
      fingerprint: last && fingerprintOf(last),
      changes: [...losses, ...lossesBy(besides, scopeId), harmless(scopeId, scopeId)],
      warnings: outside!
        .filter((id) => !besides.some((other) => isWithin(id, other.id)))
        .map((id) => leftInPlace(id, "it is outside this resource group")),
    },
    stepState: isProtected
      ? {
          ...removal,
          phase: "remove",
          basis: basisOf(last),
          targets: locks.map(shortId),
          records: [],
          groupTargets: removal.targets,
        }
      : { ...removal, phase: "remove-group" },
  };
}

/**
 * Azure trims old history by itself, so a missing record does not show that the resources are gone.
 */
async function withoutRecord(context: AzureContext, arm: Arm): Promise<AzureStep> {
  const { emptied } = context.pending ?? {};
  if (!emptied && (await arm.namesake())) throw modeMismatch(context);
  const left = await groupsLeft(context, arm);
  if (left === "unnamed" || left.length > 0) {
    const ids = left === "unnamed" ? [] : left;
    throw refusal(
      "NoResourceList",
      `${context.spec.name} has no record any more, so nothing shows that ${ids[0] ?? "a group that it left"} is its to delete. Nothing was deleted`,
      "Apply it again, and then delete it with `deleteGroup: true`. Or delete the groups by hand, and take `deleteGroup` out.",
      ids.map((id) => ({ path: id, type: GROUP_TYPE, reason: "It is still there" })),
    );
  }
  if (emptied) return nothingToDo();
  if (arm.isGroup && (await arm.contents()).length === 0) return nothingToDo();
  if (context.applied?.fingerprint) throw noList(context, "its record is gone from the history");
  return nothingToDo([
    `There is no deployment ${context.spec.name}. What its scope holds is left in place.`,
  ]);
}

/** With a list that may be short, whatever else the group holds may be ours too. */
async function assertAccountedFor(
  context: AzureContext,
  arm: Arm,
  listed: string[],
  { doomed, history }: Deletions,
): Promise<string[]> {
  if (!arm.isGroup) throw noList(context, "it did not succeed, and replaced a record that had one");
  const known = [...listed, ...doomed, ...history.claims.map(({ id }) => id)];
  const others = (await arm.contents())
    .filter(({ id, managedBy }) => !managedBy && !known.some((other) => isWithin(id!, other)))
    .map(({ id }) => id!);
  const open = others.filter((id) => !isRetained(context, arm, id));
  if (open.length === 0) return others;
  throw ownerUnclear(
    `${context.spec.name} has no whole list of what it deployed, and ${open[0]} may be part of it`,
    "To let it go, apply the deployment until it succeeds, or set `deleteGroup: true`.",
    open,
    () => "No deployment lists it",
  );
}

export async function planRemoval(context: AzureContext, arm: Arm): Promise<AzureStep> {
  const { group, deployment: last } = await arm.observe();
  if (!group) return nothingToDo();
  if (isGoing(group)) return lookAgain("waiting for the group's deletion to end");
  if (last && standingOf(last) === "running") return lookAgain("waiting for another deployment");
  if (context.spec.deleteGroup && arm.isGroup) return proposeGroupRemoval(context, arm, last);
  if (!last) return withoutRecord(context, arm);
  await assertNoStack(context, arm);
  const { ids, isWhole, doubtful = [] } = await listingOf(arm, last);
  const listed = [...ids, ...(await leftoversOf(context, arm, last))];
  const deletions = await planDeletions(context, arm, last, listed);
  const { doomed, losses, warnings, targets, taken, history } = deletions;
  const open = doubtful.filter(
    (id) => !isRetained(context, arm, id) && !doomed.some((other) => isWithin(id, other)),
  );
  if (open.length > 0) {
    const problem = `${last.name} failed to write ${open[0]}, which may be someone else's`;
    throw ownerUnclear(
      problem,
      "If it is yours, delete it by hand.",
      open,
      () => "Its write failed",
    );
  }
  // Once all has gone, the list is short because we have deleted the nested records.
  const others =
    isWhole || context.pending?.emptied
      ? []
      : await assertAccountedFor(context, arm, listed, deletions);
  await assertRetainedKnown(context, arm, [...listed, ...doubtful, ...others]);
  // An earlier module's record is the last trace of a resource that has left the template.
  const spent = history.earlier.filter((record) =>
    listedBy(record).every((id) => doomed.some((other) => same(other, id))),
  );
  const records = [...history.nested, ...spent.map(({ id }) => id!)];
  return {
    next: "propose",
    proposal: {
      action: "delete",
      id: last.id,
      fingerprint: fingerprintOf(last),
      changes: [...losses, ...[...records, last.id!].map((id) => harmless(id, arm.scopeId))],
      warnings: [...warnings, ...(await untracedWarnings(context, arm, last))],
    },
    stepState: {
      phase: "remove",
      basis: basisOf(last),
      targets,
      taken,
      records: records.map(shortId),
    },
  };
}
