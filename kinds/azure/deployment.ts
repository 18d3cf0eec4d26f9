import type { DeploymentExtended, ResourceGroup } from "@azure/arm-resources";
import { digest } from "../../core/digest.ts";

export type Standing = "running" | "succeeded" | "failed" | "cancelled";

/** Azure's states are an open set, so one that is not listed counts as running, under the run's deadline. */
const ENDED = new Map<string | undefined, Standing>([
  ["Succeeded", "succeeded"],
  ["Failed", "failed"],
  ["Canceled", "cancelled"],
]);

/** Our tags on a deployment's record. Resources and groups get none of ours. */
export const TAG = {
  /** Names the template, mode and parameters. */
  inputs: "stackhand-inputs",
  /** Names the versions of the Key Vault secrets. */
  vault: "stackhand-vault",
  token: "stackhand-token",
  action: "stackhand-action",
  /** Followed by a number. Marks the parameters that were given, which Azure echoes no differently from defaults. */
  given: "stackhand-given-",
} as const;

export function standingOf(deployment: DeploymentExtended): Standing {
  return ENDED.get(deployment.properties?.provisioningState) ?? "running";
}

/** Tells one use of a deployment's name from the next. */
export function basisOf(deployment: DeploymentExtended | undefined): string {
  return deployment?.properties?.correlationId ?? "";
}

export function fingerprintOf(deployment: DeploymentExtended): string {
  return digest([basisOf(deployment), standingOf(deployment)]);
}

export function listedBy(deployment: DeploymentExtended): string[] {
  return (deployment.properties?.outputResources ?? []).flatMap(({ id }) => (id ? [id] : []));
}

export function isGoing(group: ResourceGroup): boolean {
  return group.properties?.provisioningState === "Deleting";
}
