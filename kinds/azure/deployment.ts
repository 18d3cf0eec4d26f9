import type { DeploymentExtended, DeploymentParameter, ResourceGroup } from "@azure/arm-resources";
import { digest } from "../../core/basics/digest.ts";
import { MARK_LENGTH, splitMarks } from "../../core/policy/ownership.ts";

export interface DenySettings {
  mode?: string;
  excludedPrincipals?: string[] | null;
  excludedActions?: string[] | null;
  applyToChildScopes?: boolean;
}

/** A deployment's record, or a deployment stack in the same shape. */
export interface Deployed extends DeploymentExtended {
  stack?: {
    /** The deployment that carried out its last update. */
    deploymentId?: string;
    /** What its last update took out of it. */
    detached: string[];
    denySettings?: DenySettings;
    /** Its deny settings protect some of its resources. */
    denies: boolean;
    otherTags: Record<string, string>;
  };
}

export const EMPTY_TEMPLATE = {
  $schema: "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#",
  contentVersion: "1.0.0.0",
  resources: [],
};

export type Standing = "running" | "succeeded" | "failed" | "cancelled";

/**
 * Azure's states are an open set, so one that is not listed counts as running, under the run's
 * deadline.
 */
const ENDED = new Map<string | undefined, Standing>([
  ["succeeded", "succeeded"],
  ["failed", "failed"],
  ["canceled", "cancelled"],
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
  /** Followed by a number. Marks the earlier runs that nested deployments. */
  earlier: "stackhand-earlier-",
  /** Followed by a number. Holds the ids that the record before this one answered for. */
  handedOn: "stackhand-handed-on-",
  /** Names what the linked templates expanded to. */
  expansion: "stackhand-expansion",
  /** Salts the ledger's mark of the secure values that were given as plain text. */
  salt: "stackhand-salt",
  stack: "stackhand-stack",
  /**
   * On a stack's note: the token of our update, its correlation id, and that its leftovers have
   * gone.
   */
  noted: "stackhand-noted",
  update: "stackhand-update",
  pruned: "stackhand-pruned",
} as const;

export const MAX_TAGS = 50;
const TAG_VALUE_LENGTH = 256;

/** Spreads marks over as many numbered tags as they need. */
export function marksToTags(prefix: string, marks: string[]): Record<string, string> {
  const parts = marks.join("").match(new RegExp(`.{1,${TAG_VALUE_LENGTH}}`, "g")) ?? [];
  return Object.fromEntries(parts.map((part, index) => [`${prefix}${index}`, part]));
}

/** Joins what `marksToTags` spread. */
export function textIn(deployment: DeploymentExtended | undefined, prefix: string): string {
  return Array.from({ length: MAX_TAGS }, (_, index) => deployment?.tags?.[prefix + index]).join(
    "",
  );
}

export function marksIn(deployment: DeploymentExtended | undefined, prefix: string): string[] {
  return splitMarks(textIn(deployment, prefix), MARK_LENGTH);
}

/** A parameter or an output as a deployment repeats it. A secure one has no value. */
export interface Echo extends DeploymentParameter {
  type?: string;
}

export function echoesOf(deployment: DeploymentExtended | undefined): Record<string, Echo> {
  return (deployment?.properties?.parameters ?? {}) as Record<string, Echo>;
}

export function standingOf(deployment: DeploymentExtended): Standing {
  return ENDED.get(deployment.properties?.provisioningState?.toLowerCase()) ?? "running";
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
