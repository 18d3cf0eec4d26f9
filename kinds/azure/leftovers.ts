import { digest } from "../../core/basics/digest.ts";
import type { Change } from "../../core/results/results.ts";
import { NO_DEPLOYMENT, type Arm } from "./arm.ts";
import type { AzureContext, AzureReading, AzureStep, Ending } from "./context.ts";
import { declaredFlow, deployedFlow } from "./deployment-flow.ts";
import {
  basisOf,
  EMPTY_TEMPLATE,
  fingerprintOf,
  listedBy,
  TAG,
  type Deployed,
} from "./deployment.ts";
import { orRefusal, unlessAbsent } from "./faults.ts";
import { DEPLOYMENT_TYPE, distinct, field, mayBeNamed, same } from "./ids.ts";
import { handedOnTo } from "./listing.ts";
import { planDeletions } from "./losses.ts";
import { namesOf } from "./network-lists.ts";
import { section } from "./template.ts";

// A leftover is a resource that has left a stack's template, and that we have yet to delete.

/**
 * A stack names what it detached until its next update, and someone may use such a name again
 * meanwhile. So an empty deployment in the history says that the list has been dealt with.
 */
export function receiptId(arm: Arm): string {
  const name = `stackhand-pruned-${digest(arm.recordId.toLowerCase(), 12)}`;
  return `${arm.scopeId}/providers/${DEPLOYMENT_TYPE}/${name}`;
}

export async function writeReceipt(arm: Arm, stack: Deployed): Promise<void> {
  const receipt = {
    location: arm.isGroup ? undefined : stack.location,
    tags: { [TAG.pruned]: basisOf(stack) },
    properties: { mode: "Incremental" as const, template: EMPTY_TEMPLATE },
  };
  await orRefusal(arm.deployRecord(receipt, receiptId(arm)));
}

export async function leftoversOf(
  { applied }: AzureReading,
  arm: Arm,
  record: Deployed | undefined,
): Promise<string[]> {
  if (!record?.stack || applied?.fingerprint === fingerprintOf(record)) return [];
  const ids = distinct([...record.stack.detached, ...(handedOnTo(record) ?? [])]).filter(
    (id) => !listedBy(record).some((managed) => same(managed, id)),
  );
  if (ids.length === 0) return [];
  const receipt = await unlessAbsent(arm.deploymentAt(receiptId(arm)), NO_DEPLOYMENT);
  return receipt?.tags?.[TAG.pruned] === basisOf(record) ? [] : ids;
}

/** A child, such as a subnet or a rule, leaves Azure's list when it moves into its parent's own. */
async function withoutInlined(
  context: AzureReading,
  arm: Arm,
  stack: Deployed,
  ids: string[],
): Promise<string[]> {
  const flow =
    (await declaredFlow(context, arm, stack)) ?? (await deployedFlow(context.source, arm, stack));
  return ids.filter((id) => {
    const parts = id.split("/");
    const [list = "", child] = parts.splice(-2);
    return !flow?.resources.some(
      ({ type, name, body, skipped }) =>
        !skipped &&
        mayBeNamed(parts.join("/"), type, name) &&
        namesOf(field(section(body, "properties"), list)).some((item) => same(item, child)),
    );
  });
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
  const leaving = await withoutInlined(
    context,
    arm,
    last,
    managed.filter((id) => !mayStay(id)),
  );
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
  const { losses, warnings, targets, taken } = await planDeletions(
    context,
    arm,
    stack,
    await withoutInlined(context, arm, stack, leftovers),
    listedBy(stack),
  );
  if (targets.length === 0 && !ending) return undefined;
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
