import type { Arm } from "./arm.ts";
import { conceal } from "./conceal.ts";
import type { AzureStep, AzureWriting, RemovingState } from "./context.ts";
import type { Deployed } from "./deployment.ts";
import { orRefusal } from "./faults.ts";
import { removeMarker } from "./group-tags.ts";
import { distinct, GROUP_TYPE, isOfType, scopeOf, shortId } from "./ids.ts";
import { leftInPlace, NO_DELETE } from "./losses.ts";
import { deleted } from "./removal-progress.ts";
import { noteId, writeNote } from "./stack-note.ts";
import { successOf } from "./success.ts";

/** What follows once the targets have gone. The record is the only list, so it goes last. */
export async function conclude(
  context: AzureWriting,
  arm: Arm,
  stepState: RemovingState,
  record: Deployed,
  listed: string[],
): Promise<AzureStep> {
  const { pruning, groupTargets, taken, unprotectedAt, permanent = [] } = stepState;
  if (groupTargets) {
    const next = { phase: "remove-group", targets: groupTargets, taken, unprotectedAt } as const;
    return { next: "act", verb: "delete", stepState: next };
  }
  const warnings = listed
    .filter((id) => permanent.includes(shortId(id)))
    .map((id) => leftInPlace(id, NO_DELETE));
  if (pruning) {
    if (!(await writeNote(arm, record, { isPruned: true })))
      return { next: "wait", stepState, status: "noting its deletions" };
    return { next: "finish", result: await successOf(context, arm, record, pruning, warnings) };
  }
  await context.savePending({
    emptied: true,
    leftGroups: !context.spec.deleteGroup && listed.some((id) => isOfType(id, GROUP_TYPE)),
    warnings: (await conceal(context, arm, { warnings })).warnings,
  });
  await removeMarker(context, arm);
  const scopes = arm.isGroup ? [] : listed.map(scopeOf).filter(Boolean);
  for (const scope of stepState.records.length > 0 ? distinct([arm.scopeId, ...scopes]) : []) {
    for (const { id } of await arm.history(scope))
      if (stepState.records.includes(shortId(id!))) await arm.deleteRecord(id!);
  }
  if (record.stack) await orRefusal(arm.deleteRecord(noteId(arm)));
  await arm.deleteRecord(record.id!);
  if (!(await arm.deployment())) return deleted(record.id, warnings);
  const next = { ...stepState, targets: [], records: [] };
  return { next: "wait", stepState: next, status: "deleting its record", last: true };
}
