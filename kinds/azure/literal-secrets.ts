import { randomBytes, scryptSync } from "node:crypto";
import { canonical } from "../../core/basics/digest.ts";
import type { AzureReading } from "./context.ts";
import { TAG, type Deployed } from "./deployment.ts";

// A digest of a secret lets it be guessed offline. So the ledger gets a slow digest, and the record
// in Azure gets its random salt: neither is of any use without the other.

const PREFIX = "secure:";

export function newSalt(): string {
  return randomBytes(16).toString("hex");
}

export function secureMark({ spec, source }: AzureReading, salt: string): string {
  const values = canonical(source.sensitive.map((name) => [name, spec.parameters?.[name]]));
  return PREFIX + scryptSync(values, salt, 16).toString("hex");
}

export function isSecureMark(mark: string): boolean {
  return mark.startsWith(PREFIX);
}

export function hasSameSecrets(context: AzureReading, last: Deployed): boolean {
  const salt = last.tags?.[TAG.salt];
  return salt !== undefined && context.marks.includes(secureMark(context, salt));
}
