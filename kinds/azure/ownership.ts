import pLimit from "p-limit";
import { markOf } from "../../core/policy/ownership.ts";
import { CONCURRENCY, type Arm } from "./arm.ts";
import {
  basisOf,
  listedBy,
  marksIn,
  marksToTags,
  standingOf,
  TAG,
  type Deployed,
} from "./deployment.ts";
import { orRefusal, Refused } from "./faults.ts";
import { DEPLOYMENT_TYPE, distinct, isOfType, same, scopeOf } from "./ids.ts";
import { handedOnTo, targetsOf } from "./listing.ts";

// A record stays in the history long after anyone has stopped deploying it, so it is no proof of a
// live owner. This sorts the other records into ours, an heir's, and those that leave it unclear.

/** What another deployment or stack has put in place. */
export interface Claim {
  by: string;
  id: string;
  /** It is known to have taken the resource over. */
  isHeir: boolean;
}

export interface History {
  /** The ids of the records that this deployment nested. */
  nested: string[];
  /** What its earlier runs nested under names that it no longer uses. */
  earlier: Deployed[];
  claims: Claim[];
}

/** Two tags hold this many. */
const MAX_EARLIER = 64;
/** Azure Policy's own deployments only add to what someone else owns. */
const POLICY = /^PolicyDeployment_\d+/;

function runMark(record: Deployed): string {
  return markOf("run", "", basisOf(record));
}

/** Marks the earlier runs whose modules may still have records, by their correlation ids. */
export async function earlierRunTags(
  arm: Arm,
  last: Deployed | undefined,
): Promise<Record<string, string>> {
  if (!last || last.stack) return {};
  const { providers = [] } = last.properties ?? {};
  const nests = providers.some(({ namespace }) => same(namespace, "Microsoft.Resources"));
  let marks = [...marksIn(last, TAG.earlier), ...(nests ? [runMark(last)] : [])];
  if (marks.length > MAX_EARLIER) {
    const scopes = distinct([arm.scopeId, ...listedBy(last).map(scopeOf)]).filter(Boolean);
    const readable = arm.isGroup ? [arm.scopeId] : scopes;
    const remaining = new Set((await historyOf(arm, readable)).map(runMark));
    marks = marks.filter((mark) => remaining.has(mark)).slice(-MAX_EARLIER);
  }
  return marksToTags(TAG.earlier, marks);
}

async function historyOf(arm: Arm, scopes: string[]): Promise<Deployed[]> {
  return (await pLimit(CONCURRENCY).map(scopes, (scope) => arm.history(scope))).flat();
}

/** A caller can choose its correlation id, so sharing one is not proof enough. */
async function nestedBy(arm: Arm, ours: Deployed, others: Deployed[]): Promise<Deployed[]> {
  let candidates = others.filter((other) => basisOf(other) === basisOf(ours));
  const family = [ours];
  for (const parent of family) {
    if (candidates.length === 0) break;
    const targets = await targetsOf(arm, parent.id!);
    family.push(...candidates.filter((other) => targets.some((id) => same(id, other.id))));
    candidates = candidates.filter((other) => !family.includes(other));
  }
  return family.slice(1);
}

/** One that failed or is still running has no list, yet what it has built is in use. */
async function claimedBy(arm: Arm, record: Deployed): Promise<string[]> {
  if (record.stack || standingOf(record) === "succeeded") return listedBy(record);
  const targets = await targetsOf(arm, record.id!);
  return [...targets.filter((id) => !isOfType(id, DEPLOYMENT_TYPE)), ...(handedOnTo(record) ?? [])];
}

/**
 * A subscription's stack can manage what is in its groups. An identity that has rights in a group
 * alone cannot list those, and is left with the group's own.
 */
async function stacksOver(arm: Arm, scopes: string[]): Promise<Deployed[]> {
  const subscriptions = scopes.flatMap((scope) => /^\/subscriptions\/[^/]+/i.exec(scope) ?? []);
  const found = await pLimit(CONCURRENCY).map(
    distinct([...scopes, ...subscriptions]),
    async (scope) => {
      const stacks = await orRefusal(arm.stacks(scope));
      if (!(stacks instanceof Refused)) return stacks;
      if (stacks.status === 403 && !scopes.some((own) => same(own, scope))) return [];
      throw stacks;
    },
  );
  return found.flat();
}

/**
 * Azure names each deployment of a stack after it, and their modules share their correlation ids.
 */
function madeByStack(stack: Deployed, records: Deployed[]): Deployed[] {
  const runs = records
    .filter(
      ({ id, name = "" }) =>
        same(id, stack.stack?.deploymentId) || same(name.replace(/-[\w-]{13}$/, ""), stack.name),
    )
    .map(basisOf);
  return records.filter((record) => runs.includes(basisOf(record)));
}

/** Reads the history of our own scope, and of each scope that one of these resources is in. */
export async function readHistory(arm: Arm, ours: Deployed, ids: string[]): Promise<History> {
  const scopes = distinct([arm.scopeId, ...ids.map(scopeOf)]).filter(Boolean);
  const records = (await historyOf(arm, scopes)).filter(({ id }) => !same(id, arm.recordId));
  const isStackhands = ({ tags }: Deployed): boolean =>
    Boolean(tags?.[TAG.inputs] && !tags[TAG.stack]);
  const nested = ours.stack ? [] : await nestedBy(arm, ours, records);
  const earlier = records.filter((other) => marksIn(ours, TAG.earlier).includes(runMark(other)));
  const own = ours.stack
    ? madeByStack(ours, records).filter((record) => !isStackhands(record))
    : [...nested, ...earlier];
  const others = [
    ...records.filter((other) => !own.includes(other) && !POLICY.test(other.name!)),
    ...(await stacksOver(arm, scopes)).filter(({ id }) => !same(id, ours.id)),
  ];
  const managed = ours.stack ? [...ids, ...listedBy(ours)] : [];
  const timeOf = (record: Deployed): number => Number(record.properties?.timestamp);
  const heirs = others.filter(
    (other) => other.stack ?? (isStackhands(other) && timeOf(other) > timeOf(ours)),
  );
  const claims = await pLimit(CONCURRENCY).map(others, async (other) => {
    const isHeir = heirs.some((heir) => basisOf(heir) === basisOf(other));
    // Azure knows what a stack manages, so a mere record of another tool does not put that in
    // doubt.
    const settled = other.stack || isStackhands(other) ? [] : managed;
    return (await claimedBy(arm, other))
      .filter((id) => !settled.some((known) => same(known, id)))
      .map((id) => ({ by: other.name!, id, isHeir }));
  });
  return { nested: nested.map(({ id }) => id!), earlier, claims: claims.flat() };
}
