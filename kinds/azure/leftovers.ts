import pLimit from "p-limit";
import type { Change } from "../../core/results/results.ts";
import { CONCURRENCY, type Arm } from "./arm.ts";
import type { AzureContext, AzureReading, AzureStep, Ending } from "./context.ts";
import { declaredFlow, deployedFlow } from "./deployment-flow.ts";
import { basisOf, fingerprintOf, listedBy, type Deployed } from "./deployment.ts";
import { distinct, parentOf, same } from "./ids.ts";
import { inlineChildrenOf, inliningBy } from "./inline-children.ts";
import { handedOnTo } from "./listing.ts";
import { existing, leftInPlace, planDeletions } from "./losses.ts";
import { assertUpdateRetains } from "./retained.ts";
import { provenanceOf } from "./stack-note.ts";

// A leftover is a resource that has left a stack's template, and that we have yet to delete.

/** What has left the stack since the ledger last saw it settled, whoever took it out. */
function detachedFrom(
  { applied }: Pick<AzureReading, "applied">,
  record: Deployed | undefined,
): string[] {
  if (!record?.stack || applied?.fingerprint === fingerprintOf(record)) return [];
  return distinct([...record.stack.detached, ...(handedOnTo(record) ?? [])]).filter(
    (id) => !listedBy(record).some((managed) => same(managed, id)),
  );
}

/** What another tool detached was meant to stay. */
export async function leftoversOf(
  context: Pick<AzureReading, "applied">,
  arm: Arm,
  record: Deployed | undefined,
): Promise<string[]> {
  const ids = detachedFrom(context, record);
  return ids.length > 0 && (await provenanceOf(arm, record!)) === "ours" ? ids : [];
}

/** Names what may be a leftover, or just as well someone's new use of a leftover's name. */
export async function untracedWarnings(
  context: AzureReading,
  arm: Arm,
  record: Deployed | undefined,
): Promise<string[]> {
  const ids = detachedFrom(context, record);
  if (ids.length === 0 || (await provenanceOf(arm, record!)) !== "untraced") return [];
  const why = "it left the stack, and the history no longer shows whether it is still ours";
  return (await existing(arm, ids)).map((id) => leftInPlace(id, why));
}

/** The leftovers that the template names, or may name, in the list of a parent that stays. */
async function inlinedAmong(
  context: AzureReading,
  arm: Arm,
  stack: Deployed,
  ids: string[],
): Promise<{ id: string; isSure: boolean }[]> {
  const children = ids.filter((id) =>
    listedBy(stack).some((managed) => same(managed, parentOf(id))),
  );
  if (children.length === 0) return [];
  const flow =
    (await declaredFlow(context, arm, stack)) ?? (await deployedFlow(context.source, arm, stack));
  const found = await pLimit(CONCURRENCY).map(children, async (id) => {
    const verdicts = flow?.resources.map((written) => inliningBy(id, written)) ?? ["maybe"];
    if (verdicts.includes("yes")) return [{ id, isSure: true }];
    const shown = verdicts.includes("maybe") ? await inlineChildrenOf(arm, parentOf(id)) : [];
    return shown.some((other) => same(other, id)) ? [{ id, isSure: false }] : [];
  });
  return found.flat();
}

/**
 * What an update is expected to leave over, so that one approval covers both. `mayStay` says
 * whether the new template may have a resource.
 */
export async function expectedLosses(
  context: AzureReading,
  arm: Arm,
  last: Deployed | undefined,
  mayStay: (id: string) => boolean,
): Promise<Change[]> {
  if (!last?.stack) return [];
  const managed = [...listedBy(last), ...(await leftoversOf(context, arm, last))];
  const leaving = managed.filter((id) => !mayStay(id));
  if (leaving.length === 0) return [];
  return (await planDeletions(context, arm, last, leaving, managed.filter(mayStay))).losses;
}

/** `ending` is given by the run that has just updated the stack. Undefined if nothing is to do. */
export async function planPruning(
  context: AzureContext,
  arm: Arm,
  stack: Deployed,
  ending?: Ending,
): Promise<AzureStep | undefined> {
  const leftovers = await leftoversOf(context, arm, stack);
  if (leftovers.length === 0) return undefined;
  const inlined = await inlinedAmong(context, arm, stack, leftovers);
  const leaving = leftovers.filter((id) => !inlined.some((child) => child.id === id));
  const { doomed, losses, warnings, targets, taken } = await planDeletions(
    context,
    arm,
    stack,
    leaving,
    listedBy(stack),
  );
  if (targets.length === 0 && !ending) return undefined;
  await assertUpdateRetains(context, arm, doomed, [...listedBy(stack), ...leftovers]);
  for (const { id, isSure } of inlined)
    if (!isSure) warnings.push(leftInPlace(id, "the template may name it in its parent's list"));
  return {
    next: "propose",
    proposal: {
      action: "update",
      first: "delete",
      id: stack.id,
      fingerprint: fingerprintOf(stack),
      changes: losses,
      warnings,
      continues: ending !== undefined,
    },
    stepState: {
      phase: "remove",
      basis: basisOf(stack),
      targets,
      taken,
      records: [],
      pruning: ending ?? { verb: "update" },
    },
  };
}
