import pLimit from "p-limit";
import { refusal } from "../../core/basics/errors.ts";
import type { Change } from "../../core/results/results.ts";
import { CONCURRENCY, type Arm } from "./arm.ts";
import { takenWith, type Taken } from "./cascade.ts";
import type { AzureReading, DeploymentSpec } from "./context.ts";
import type { Deployed } from "./deployment.ts";
import {
  describeId,
  distinct,
  GROUP_TYPE,
  isInside,
  isOfType,
  isWithin,
  LOCK_TYPE,
  parseId,
  same,
  shortId,
} from "./ids.ts";
import { readHistory, type Claim, type History } from "./ownership.ts";
import { assertNoneRetained, isRetained } from "./retained.ts";
import { loss } from "./what-if.ts";

// Works out what deleting some of a deployment's resources takes, and what it has to leave.

export interface Deletions {
  /** Every id that would go, whether it is deleted itself or goes with another. */
  doomed: string[];
  losses: Change[];
  warnings: string[];
  /** Short digests of the ids to delete, and of all that Azure takes with those. */
  targets: string[];
  taken: string[];
  history: History;
}

/** Resource Manager creates these, and has no call that deletes them. */
const PERMANENT = /^microsoft\.keyvault\/vaults\/(secrets|keys|accesspolicies)$/i;
export const NO_DELETE = "Resource Manager cannot delete it apart from its parent";

export function leftInPlace(id: string, why: string): string {
  return `${id} is left in place: ${why}.`;
}

export function lossesBy(taken: Taken[], scopeId: string): Change[] {
  return taken.map(({ id, by }) =>
    loss(id, scopeId, `It goes with ${describeId(by, scopeId).path}`),
  );
}

export function ownerUnclear(
  problem: string,
  wayToDelete: string,
  ids: string[],
  reasonFor: (id: string) => string,
): Error {
  // The ids are among the causes so that a name which is made from a secret gets masked.
  const causes = ids.map((id) => ({ path: id, type: parseId(id).type, reason: reasonFor(id) }));
  const hint = `To keep a resource, name it in \`retainResources\`. ${wayToDelete}`;
  return refusal("OwnerUnclear", `${problem}. Nothing was deleted`, hint, causes);
}

/** A deployment lists all that its template touched, which is more than it may take with it. */
export function reasonToSpare(
  context: { spec: Pick<DeploymentSpec, "retainResources" | "deleteGroup" | "scope" | "mode"> },
  arm: Arm,
  id: string,
): string | undefined {
  if (isRetained(context, arm, id)) return "`retainResources` names it";
  const isGroup = isOfType(id, GROUP_TYPE);
  if (same(id, arm.scopeId) || (isGroup && (arm.isGroup || !context.spec.deleteGroup)))
    return isGroup ? "it is a resource group" : "it holds the deployment";
  const reachesOut = context.spec.scope === "managementGroup" || context.spec.mode === "stack";
  if (reachesOut || isInside(id, arm.scopeId)) return undefined;
  return `it is outside this ${arm.isGroup ? "resource group" : "subscription"}`;
}

export async function existing(arm: Arm, ids: string[]): Promise<string[]> {
  const found = await pLimit(CONCURRENCY).map(ids, (id) => arm.presenceOf(id));
  return ids.filter((_, index) => found[index] !== "absent");
}

async function assertUnclaimed(arm: Arm, doomed: string[], claims: Claim[]): Promise<void> {
  const touched = claims.filter(({ id }) => doomed.some((other) => isWithin(id, other)));
  const contested = await existing(arm, distinct(touched.map(({ id }) => id)));
  if (contested.length === 0) return;
  const reasonFor = (id: string): string =>
    `The deployment ${touched.find((claim) => same(claim.id, id))!.by} lists ${id}`;
  throw ownerUnclear(
    `${reasonFor(contested[0]!)} too, and may still own it`,
    "To let it go, delete the other deployment's record from the history, which deletes no resource.",
    contested,
    reasonFor,
  );
}

/** `staying` lists what the deployment goes on managing. */
export async function planDeletions(
  context: AzureReading,
  arm: Arm,
  record: Deployed,
  listed: string[],
  staying: string[] = [],
): Promise<Deletions> {
  const ours = listed.filter((id) => !reasonToSpare(context, arm, id));
  const history = await readHistory(arm, record, ours);
  const reasonFor = (id: string): string | undefined => {
    const heir = history.claims.find((claim) => claim.isHeir && same(claim.id, id));
    if (heir) return `the deployment ${heir.by} has taken it over`;
    if (staying.some((other) => isInside(other, id))) return "the template keeps a part of it";
    return reasonToSpare(context, arm, id);
  };
  const own = listed.filter((id) => !reasonFor(id));
  // A part goes with its parent. A lock has to go before it.
  const outermost = own.filter(
    (id) => isOfType(id, LOCK_TYPE) || !own.some((other) => isInside(id, other)),
  );
  const permanent = outermost.filter((id) => PERMANENT.test(parseId(id).type));
  const roots = await existing(
    arm,
    outermost.filter((id) => !permanent.includes(id)),
  );
  const taken = await takenWith(arm, roots);
  // A group's listing adds the parts, such as databases, that no template put there.
  const groups = distinct(
    roots.flatMap((id) => /^.*\/resourceGroups\/[^/]+(?=\/)/i.exec(id) ?? []),
  );
  const contents = await pLimit(CONCURRENCY).map(groups, (group) => arm.contents(group));
  const parts = [...listed, ...contents.flat().map(({ id }) => id!)];
  const direct = distinct([
    ...roots,
    ...parts.filter((id) => roots.some((root) => isInside(id, root))),
  ]).toSorted();
  const besides = taken.filter(({ id }) => !direct.some((other) => same(other, id)));
  const doomed = [...direct, ...besides.map(({ id }) => id)];
  await assertNoneRetained(context, arm, doomed);
  await assertUnclaimed(arm, doomed, history.claims);
  return {
    doomed,
    losses: [...direct.map((id) => loss(id, arm.scopeId)), ...lossesBy(besides, arm.scopeId)],
    warnings: [
      ...listed.flatMap((id) =>
        reasonFor(id) && !direct.includes(id) ? [leftInPlace(id, reasonFor(id)!)] : [],
      ),
      ...permanent.map((id) => leftInPlace(id, NO_DELETE)),
    ],
    targets: roots.map(shortId),
    taken: taken.map(({ id }) => shortId(id)),
    history,
  };
}
