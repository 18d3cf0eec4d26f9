import type { DeploymentExtended } from "@azure/arm-resources";
import pLimit from "p-limit";
import { refusal } from "../../core/basics/errors.ts";
import type { Change } from "../../core/results/results.ts";
import { CONCURRENCY, type Arm } from "./arm.ts";
import { lookAgain, type AzureContext, type AzureStep } from "./context.ts";
import { basisOf, fingerprintOf, isGoing, listedBy, standingOf } from "./deployment.ts";
import { describeId, isInside, same, shortId } from "./ids.ts";
import { readHistory, shareOf } from "./ownership.ts";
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

function harmless(id: string, groupId: string): Change {
  return { action: "remove", ...describeId(id, groupId), id };
}

async function proposeGroupRemoval(
  arm: Arm,
  last: DeploymentExtended | undefined,
): Promise<AzureStep> {
  if (await arm.isBusy()) return lookAgain("waiting for another deployment");
  const ids = (await arm.contents()).map(({ id }) => id!).toSorted();
  const listed = last ? listedBy(last) : [];
  const losses = ids.map((id) =>
    loss(
      id,
      arm.groupId,
      listed.some((own) => same(own, id)) ? undefined : "This deployment does not list it",
    ),
  );
  const outside = listed.filter((id) => !isInside(id, arm.groupId) && !same(id, arm.groupId));
  return {
    next: "propose",
    proposal: {
      action: "delete",
      id: last?.id ?? arm.groupId,
      fingerprint: last && fingerprintOf(last),
      changes: [...losses, harmless(arm.groupId, arm.groupId)],
      warnings: outside.map((id) => `${id} is left in place: it is outside this resource group.`),
    },
    stepState: { phase: "remove-group", targets: ids.map(shortId) },
  };
}

/**
 * Azure trims old history by itself, so a missing record does not show that the resources are gone.
 */
async function withoutRecord(context: AzureContext, arm: Arm): Promise<AzureStep> {
  if (context.pending?.emptied || (await arm.contents()).length === 0) return nothingToDo();
  if (context.applied?.fingerprint)
    throw noList(context, "its record is gone from the group's history");
  return nothingToDo([
    `There is no deployment ${context.spec.name}. What the group ${context.spec.resourceGroup} holds is left in place.`,
  ]);
}

export async function planRemoval(context: AzureContext, arm: Arm): Promise<AzureStep> {
  const { group, deployment: last } = await arm.observe();
  if (!group) return nothingToDo();
  if (isGoing(group)) return lookAgain("waiting for the group's deletion to end");
  if (last && standingOf(last) === "running") return lookAgain("waiting for another deployment");
  if (context.spec.deleteGroup) return proposeGroupRemoval(arm, last);
  if (!last) return withoutRecord(context, arm);
  if (standingOf(last) !== "succeeded") throw noList(context, "it did not succeed");
  if (!last.properties?.outputResources) throw noList(context, "its record holds none");
  const { nested, claims } = await readHistory(arm, last);
  const { own, spared } = shareOf(listedBy(last), arm.groupId, claims);
  const roots = own.filter((id) => !own.some((other) => isInside(id, other)));
  const found = await pLimit(CONCURRENCY).map(roots, (id) => arm.resource(id));
  const present = roots.filter((_, index) => found[index]);
  // A part goes with its parent. The group's listing adds the parts, such as databases, that no
  // template put there.
  const parts = [
    ...own,
    ...(await arm.contents())
      .map(({ id }) => id!)
      .filter((id) => !own.some((other) => same(id, other))),
  ];
  const doomed = [
    ...present,
    ...parts.filter((id) => present.some((root) => isInside(id, root))),
  ].toSorted();
  return {
    next: "propose",
    proposal: {
      action: "delete",
      id: last.id,
      fingerprint: fingerprintOf(last),
      changes: [
        ...doomed.map((id) => loss(id, arm.groupId)),
        ...[...nested, last.id!].map((id) => harmless(id, arm.groupId)),
      ],
      warnings: spared.map(({ id, why }) => `${id} is left in place: ${why}.`),
    },
    stepState: {
      phase: "remove",
      basis: basisOf(last),
      targets: present.map(shortId),
      records: nested.map(shortId),
    },
  };
}
