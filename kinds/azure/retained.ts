import pLimit from "p-limit";
import { refusal } from "../../core/basics/errors.ts";
import { CONCURRENCY, type Arm } from "./arm.ts";
import type { AzureReading } from "./context.ts";
import { distinct, isCalled, parseId } from "./ids.ts";
import { inlineChildrenOf } from "./inline-children.ts";

// What `retainResources` names is never deleted, whatever is allowed or approved.

export function isRetained(
  { spec }: { spec: { retainResources?: string[] } },
  arm: Arm,
  id: string,
): boolean {
  return (spec.retainResources ?? []).some((name) => isCalled(id, name, arm.scopeId));
}

async function childrenOf(arm: Arm, ids: string[]): Promise<string[]> {
  const found = await pLimit(CONCURRENCY).map(distinct(ids), (id) => inlineChildrenOf(arm, id));
  return found.flat();
}

export async function assertNoneRetained(
  context: AzureReading,
  arm: Arm,
  doomed: string[],
): Promise<void> {
  if (!context.spec.retainResources?.length) return;
  const isKept = (id: string): boolean => isRetained(context, arm, id);
  const kept = doomed.find(isKept) ?? (await childrenOf(arm, doomed)).find(isKept);
  if (kept === undefined) return;
  const cause = { path: kept, type: parseId(kept).type, reason: "Azure would delete it" };
  throw refusal(
    "CannotRetain",
    `${kept} cannot be retained, because Azure would delete it with this change`,
    "Retain what it goes with too, or detach the two first. What complete mode or a network's list would drop has to stay in the template.",
    [cause],
  );
}

/** A misspelt name would let the resource that was meant be deleted. */
export async function assertRetainedKnown(
  { spec, at }: AzureReading,
  arm: Arm,
  ids: string[],
): Promise<void> {
  const missingFrom = (known: string[]) => (name: string) =>
    !known.some((id) => isCalled(id, name, arm.scopeId));
  const unlisted = spec.retainResources?.filter(missingFrom(ids)) ?? [];
  if (unlisted.length === 0) return;
  const stray = unlisted.find(missingFrom(await childrenOf(arm, ids)));
  if (stray === undefined) return;
  const message = `${at}: retainResources names ${stray}, which is no resource of ${spec.name}`;
  throw refusal("CannotRetain", message, "Correct it, or remove it.");
}

/**
 * For an update that deletes `doomed`. A name may mean anything in the group, since what an earlier
 * update retained is in no list of ours any more.
 */
export async function assertUpdateRetains(
  context: AzureReading,
  arm: Arm,
  doomed: string[],
  listed: string[],
): Promise<void> {
  if (doomed.length === 0 || !context.spec.retainResources?.length) return;
  await assertNoneRetained(context, arm, doomed);
  const contents = arm.isGroup ? await arm.contents() : [];
  await assertRetainedKnown(context, arm, [...doomed, ...listed, ...contents.map(({ id }) => id!)]);
}
