import type { DeploymentExtended } from "@azure/arm-resources";
import pLimit from "p-limit";
import { CONCURRENCY, NO_DEPLOYMENT, type Arm } from "./arm.ts";
import { basisOf, listedBy, standingOf } from "./deployment.ts";
import { unlessAbsent } from "./faults.ts";
import { DEPLOYMENT_TYPE, GROUP_TYPE, isInside, parseId, same } from "./ids.ts";

/** What another deployment in the group has put in place. */
export interface Claim {
  by: string;
  id: string;
}

export interface Share {
  own: string[];
  spared: { id: string; why: string }[];
}

function reasonToSpare(id: string, groupId: string, claims: Claim[]): string | undefined {
  if (same(parseId(id).type, GROUP_TYPE)) return "it is a resource group";
  if (!isInside(id, groupId)) return "it is outside this resource group";
  const claim = claims.find((other) => same(other.id, id) || isInside(other.id, id));
  return (
    claim && `the deployment ${claim.by} lists ${same(claim.id, id) ? "it" : "a part of it"} too`
  );
}

/** A deployment lists all that its template touched, which is more than it may take with it. */
export function shareOf(listed: string[], groupId: string, claims: Claim[]): Share {
  const distinct = [...new Map(listed.map((id) => [id.toLowerCase(), id])).values()];
  const judged = distinct.map((id) => ({ id, why: reasonToSpare(id, groupId, claims) }));
  return {
    own: judged.filter(({ why }) => !why).map(({ id }) => id),
    spared: judged.flatMap(({ id, why }) => (why ? [{ id, why }] : [])),
  };
}

async function targetsOf(arm: Arm, deploymentId: string): Promise<string[]> {
  const operations = (await unlessAbsent(arm.operations(deploymentId), NO_DEPLOYMENT)) ?? [];
  return operations.flatMap(({ properties }) =>
    properties?.provisioningOperation === "Create" && properties.targetResource?.id
      ? [properties.targetResource.id]
      : [],
  );
}

/**
 * Splits the group's history into the records that this deployment nested, and what all the others
 * claim.
 */
export async function readHistory(
  arm: Arm,
  ours: DeploymentExtended,
): Promise<{ nested: string[]; claims: Claim[] }> {
  let others = (await arm.history()).filter(({ name }) => !same(name, ours.name));
  const family = [ours.id!];
  for (const parent of family) {
    // A caller can choose its correlation id, so sharing one is not proof enough.
    if (!others.some((other) => basisOf(other) === basisOf(ours))) break;
    const targets = (await targetsOf(arm, parent)).filter((id) =>
      same(parseId(id).type, DEPLOYMENT_TYPE),
    );
    const children = others.filter(
      (other) => basisOf(other) === basisOf(ours) && targets.some((id) => same(id, other.id)),
    );
    family.push(...children.map(({ id }) => id!));
    others = others.filter((other) => !children.includes(other));
  }
  const claims = await pLimit(CONCURRENCY).map(others, async (other) => {
    // One that failed or is still running has no list, yet what it has built is in use.
    const ids =
      standingOf(other) === "succeeded" ? listedBy(other) : await targetsOf(arm, other.id!);
    return ids.map((id) => ({ by: other.name!, id }));
  });
  return { nested: family.slice(1), claims: claims.flat() };
}
