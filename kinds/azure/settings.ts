import { distance } from "fastest-levenshtein";
import { refusal } from "../../core/basics/errors.ts";
import type { Azure } from "../../core/ports/ports.ts";

// Each way of signing in is chosen by a setting, so one that is misspelt, empty or alone would
// choose another identity.

const SETTINGS = [
  "AZURE_TENANT_ID",
  "AZURE_CLIENT_ID",
  "AZURE_CLIENT_SECRET",
  "AZURE_CLIENT_CERTIFICATE_PATH",
  "AZURE_CLIENT_CERTIFICATE_PASSWORD",
  "AZURE_FEDERATED_TOKEN_FILE",
  "AZURE_AUTHORITY_HOST",
  "STACKHAND_AZURE_TOKEN",
  "STACKHAND_AZURE_SECRET_ID",
  "STACKHAND_AZURE_ENDPOINT",
];
const MAX_TYPOS = 2;

/** The settings that the login of `az` can honour, or that say nothing about who signs in. */
const FIT_FOR_AZ = [
  "AZURE_TENANT_ID",
  "AZURE_CLIENT_ID",
  "AZURE_AUTHORITY_HOST",
  "STACKHAND_AZURE_ENDPOINT",
];

export function signInFailure(
  message: string,
  hint = "Check the sign-in settings, which docs/azure.md lists.",
): Error {
  return refusal("AzureSignInFailed", message, hint);
}

export function assertSpeltRight(env: Azure["env"]): void {
  const others = Object.keys(env).filter((name) => env[name] && !SETTINGS.includes(name));
  for (const meant of SETTINGS.filter((name) => !env[name])) {
    const typo = others.find((name) => distance(name.toUpperCase(), meant) <= MAX_TYPOS);
    if (typo)
      throw signInFailure(
        `${typo} is set, and ${meant} is not`,
        `Rename it to ${meant}, or unset it.`,
      );
  }
}

/** CI gives empty text for a secret that it lacks. */
export function assertNotEmpty(env: Azure["env"], name: string): void {
  if (env[name] === "")
    throw signInFailure(`${name} is set, but empty`, "Give it a value, or unset it.");
}

export function assertMeantForAz(env: Azure["env"]): void {
  for (const name of ["AZURE_TENANT_ID", "AZURE_CLIENT_ID"]) assertNotEmpty(env, name);
  const stray = SETTINGS.find((name) => env[name] !== undefined && !FIT_FOR_AZ.includes(name));
  if (stray === undefined) return;
  assertNotEmpty(env, stray);
  throw signInFailure(`${stray} is set, but is not enough to sign in with here`);
}

/**
 * Pipelines often set AZURE_CLIENT_ID and log `az` in as that application. Any other login is
 * someone else's.
 */
export function assertIssuedTo(clientId: string, token: string): void {
  const claims = Buffer.from(token.split(".")[1] ?? "", "base64url").toString();
  const application = /"(?:appid|azp)"\s*:\s*"([^"]*)"/.exec(claims)?.[1];
  if (application?.toLowerCase() === clientId.toLowerCase()) return;
  const hint =
    "Set its secret, certificate or token file too, or unset AZURE_CLIENT_ID to use the login of az.";
  throw signInFailure(
    "AZURE_CLIENT_ID is set without a credential, and az is signed in as someone else",
    hint,
  );
}
