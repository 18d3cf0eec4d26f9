import type { DeploymentExtended, DeploymentParameter, ResourceGroup } from "@azure/arm-resources";
import { digest } from "../../core/basics/digest.ts";
import { MARK_LENGTH, splitMarks } from "../../core/policy/ownership.ts";

export type Standing = "running" | "succeeded" | "failed" | "cancelled";

/**
 * Azure's states are an open set, so one that is not listed counts as running, under the run's
 * deadline.
 */
const ENDED = new Map<string | undefined, Standing>([
  ["Succeeded", "succeeded"],
  ["Failed", "failed"],
  ["Canceled", "cancelled"],
]);

/** Our tags on a deployment's record. */
export const TAG = {
  /** Names the template, mode and parameters. */
  inputs: "stackhand-inputs",
  /** Names the versions of the Key Vault secrets. */
  vault: "stackhand-vault",
  token: "stackhand-token",
  action: "stackhand-action",
  /**
   * Followed by a number. Marks the parameters that were given, which Azure echoes no differently
   * from defaults.
   */
  given: "stackhand-given-",
  /** Followed by a number. Marks the values that a manifest set. */
  declared: "stackhand-declared-",
  /** Followed by a number. Marks the properties that earlier deployments put secrets in. */
  secrets: "stackhand-secrets-",
} as const;

const TAG_VALUE_LENGTH = 256;

/** Spreads marks over as many numbered tags as they need. */
export function marksToTags(prefix: string, marks: string[]): Record<string, string> {
  const parts = marks.join("").match(new RegExp(`.{1,${TAG_VALUE_LENGTH}}`, "g")) ?? [];
  return Object.fromEntries(parts.map((part, index) => [`${prefix}${index}`, part]));
}

export function marksIn(deployment: DeploymentExtended | undefined, prefix: string): string[] {
  return Object.entries(deployment?.tags ?? {}).flatMap(([name, part]) =>
    name.startsWith(prefix) ? splitMarks(part, MARK_LENGTH) : [],
  );
}

/** A parameter or an output as a deployment repeats it. A secure one has no value. */
export interface Echo extends DeploymentParameter {
  type?: string;
}

export function echoesOf(deployment: DeploymentExtended | undefined): Record<string, Echo> {
  return (deployment?.properties?.parameters ?? {}) as Record<string, Echo>;
}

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
