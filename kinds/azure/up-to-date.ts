import type { DeploymentExtended } from "@azure/arm-resources";
import { canonical, digest } from "../../core/basics/digest.ts";
import type { Arm } from "./arm.ts";
import type { AzureReading, Review, Source } from "./context.ts";
import { basisOf, echoesOf, fingerprintOf, standingOf, TAG, type Deployed } from "./deployment.ts";
import { orRefusal, Refused } from "./faults.ts";
import { same } from "./ids.ts";
import { hasSameSecrets } from "./literal-secrets.ts";
import type { Request } from "./request.ts";
import { provenanceOf } from "./stack-note.ts";
import { denyChanges } from "./stacks.ts";
import { hasMovingLinks, hasMovingSecrets, isSecureType } from "./template.ts";

const VAULT_API = "2023-07-01";

export const DOUBTS: Record<NonNullable<Review["doubt"]>, string> = {
  literal:
    "A secure parameter that is given as plain text has changed, or this ledger does not know it, so it is deployed again.",
  vault:
    "The version of a Key Vault secret could not be read, so it is deployed again. Give secretVersion.",
  "linked-secret":
    "A secure value behind parametersLink cannot be compared, so it is deployed again. Use parametersFile.",
};

/**
 * Names the newest versions of the secrets that the request does not pin. Resource Manager shows a
 * version, and never a value.
 */
async function vaultVersions(arm: Arm, request: Request): Promise<string | undefined> {
  const versions: unknown[] = [];
  for (const { reference } of Object.values(request.deployment.properties.parameters ?? {})) {
    if (!reference || reference.secretVersion) continue;
    const secret = await orRefusal(
      arm.resource(`${reference.keyVault.id}/secrets/${reference.secretName}`, VAULT_API),
    );
    const version =
      secret instanceof Refused ? undefined : secret?.properties?.secretUriWithVersion;
    if (!version) return undefined;
    versions.push(version);
  }
  return digest(versions);
}

/**
 * The template that was deployed last, given that the input is the same. Undefined where Azure will
 * not show a linked one.
 */
async function templateOf(
  { source }: AzureReading,
  arm: Arm,
  last: DeploymentExtended,
): Promise<Source["template"]> {
  return source.template ?? arm.templateOf(last);
}

/** A stack can keep our tags through another tool's update, which a plain deployment does not. */
async function isOurUpdate(
  { spec, applied }: AzureReading,
  arm: Arm,
  last: Deployed,
): Promise<boolean> {
  if (!last.stack) return true;
  if (denyChanges(last, spec.denySettings).length > 0) return false;
  if (applied?.fingerprint === fingerprintOf(last)) return true;
  const provenance = await provenanceOf(arm, last);
  return provenance === "ours" || provenance === "ours-pruned";
}

/**
 * Compares the request with the last deployment, as far as that can be done without asking Azure to
 * fetch links.
 */
export async function review(
  context: AzureReading,
  arm: Arm,
  request: Request,
  last: DeploymentExtended | undefined,
): Promise<Review> {
  const basis = basisOf(last);
  const stamped =
    last !== undefined &&
    standingOf(last) === "succeeded" &&
    last.tags?.[TAG.inputs] === request.stamp &&
    (await isOurUpdate(context, arm, last));
  if (stamped && context.trustsLedger && !context.hasLiteralSecret) return { basis, same: true };
  const vault = await vaultVersions(arm, request);
  if (!stamped) return { basis, vault, same: false };
  if (context.hasLiteralSecret && !hasSameSecrets(context, last))
    return { basis, vault, same: false, doubt: "literal" };
  const template = await templateOf(context, arm, last);
  if (!vault || (template && hasMovingSecrets(template)))
    return { basis, vault, same: false, doubt: "vault" };
  return { basis, vault, same: vault === last.tags?.[TAG.vault] };
}

export function usesLinks({ spec }: AzureReading): boolean {
  return Boolean(spec.templateLink ?? spec.parametersLink);
}

/** Validation fetches the links, and gives the template's hash and the parameters' values. */
export function reviewLinks(
  context: AzureReading,
  before: Review,
  last: DeploymentExtended | undefined,
  validated: DeploymentExtended,
): Review {
  if (!before.same) return before;
  const hash = validated.properties?.templateHash;
  if (!hash || hash !== last?.properties?.templateHash) return { ...before, same: false };
  if (!context.spec.parametersLink) return before;
  if (canonical(echoesOf(validated)) !== canonical(echoesOf(last)))
    return { ...before, same: false };
  const secure = Object.values(echoesOf(validated)).some(({ type }) => isSecureType(type));
  return secure ? { ...before, same: false, doubt: "linked-secret" } : before;
}

/**
 * Whether a template that is itself unchanged may link to one that is not. Only what-if looks
 * inside those.
 */
export async function mayHaveChangedInside(
  context: AzureReading,
  arm: Arm,
  last: DeploymentExtended,
): Promise<boolean> {
  const template = await templateOf(context, arm, last);
  if (template) return hasMovingLinks(template);
  const behind = await arm.deploymentBehind(last);
  return (
    !behind ||
    (behind.properties?.providers ?? []).some(({ namespace }) =>
      same(namespace, "Microsoft.Resources"),
    )
  );
}
