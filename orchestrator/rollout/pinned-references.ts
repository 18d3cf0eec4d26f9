import pLimit from "p-limit";
import { digest, own } from "../../core/basics/digest.ts";
import { isTransient, refusal } from "../../core/basics/errors.ts";
import { labelOf } from "../../core/manifest/references.ts";
import { isAbsent, isSensitive, type Declared } from "../../core/manifest/resource.ts";
import type { ResolvedReference, ResolvedReferences } from "../../core/runs/request.ts";
import type { Item } from "../../core/runs/rollout-state.ts";
import { outsideReferencesOf, resolveReferences, scopeOf } from "../resource/references.ts";
import type { Rollout } from "./schedule.ts";

// A promotion can last for days, in which the values behind `$ssm` and `$secret` may change. It
// keeps what it first read of each, so that a later environment gets what an earlier one has tried.

const PARALLEL_READS = 16;

/** The key under which each of a resource's references is kept, by its label. */
function keysOf(resource: Declared): [label: string, key: string][] {
  return outsideReferencesOf(resource).map((reference) => [
    labelOf(reference),
    digest([
      scopeOf(reference, resource),
      labelOf(reference),
      isSensitive(resource, reference.path),
    ]),
  ]);
}

/** Undefined until all of the item's references have been read. */
export function pinnedFor({ progress }: Rollout, item: Item): ResolvedReferences | undefined {
  if (item.resolved || item.step === undefined) return item.resolved;
  const { pinned = {} } = progress.promotion;
  const found = keysOf(item.resource).map(([label, key]) => [label, own(pinned, key)] as const);
  return found.every(([, value]) => value)
    ? (Object.fromEntries(found) as Record<string, ResolvedReference>)
    : undefined;
}

/** Reads what is not yet kept for an item that is ready. */
export async function pinReferences(rollout: Rollout, index: number): Promise<void> {
  const { schedule, progress, ports } = rollout;
  const item = schedule.items[index]!;
  const step = schedule.steps?.[item.step ?? -1];
  if (!step || isAbsent(item.resource) || keysOf(item.resource).length === 0) return;
  const resolved = pinnedFor(rollout, item) ?? (await resolveReferences(item.resource, ports));
  const pinned = (progress.promotion.pinned ??= {});
  for (const [label, key] of keysOf(item.resource)) pinned[key] ??= resolved[label]!;
}

/**
 * A digest of the values behind each item's references now. One that cannot be read yet is left
 * out.
 */
export async function referencesNow(
  { schedule, ports }: Rollout,
  indexes: number[],
): Promise<Record<number, string>> {
  const digests: Record<number, string> = {};
  await pLimit(PARALLEL_READS).map(indexes, async (index) => {
    const { resource } = schedule.items[index]!;
    if (isAbsent(resource) || keysOf(resource).length === 0) return;
    try {
      digests[index] = digest(await resolveReferences(resource, ports));
    } catch (error) {
      if (isTransient(error)) throw error;
    }
  });
  return digests;
}

/** Throws for an item whose references are no longer what its environment was planned with. */
export function assertAsPlanned(rollout: Rollout, index: number): void {
  const { schedule, progress } = rollout;
  const item = schedule.items[index]!;
  const environment = schedule.steps?.[item.step ?? -1]?.environment ?? "";
  const planned = own(progress.promotion.plans, environment)?.references?.[index];
  if (planned === undefined || planned === digest(pinnedFor(rollout, item))) return;
  throw refusal(
    "StalePlan",
    `${item.resource.at}: a $ssm or $secret of ${item.resource.key} has changed since its environment was planned`,
    "Run again, and approve the new plan.",
  );
}
