import { isMap } from "./digest.ts";
import { isKeep } from "./ownership.ts";
import { MASK } from "./redact.ts";
import { linksIn } from "./references.ts";
import type { Declared } from "./request.ts";

type Values = Record<string, unknown>;

function parametersOf({ spec }: Declared): Values {
  return ("parameters" in spec && spec.parameters) || {};
}

function isReference(value: unknown): boolean {
  return linksIn(value).some((link) => link.path.length === 0);
}

export function isLiteral(value: unknown): boolean {
  if (value === undefined || value === null || isKeep(value)) return false;
  if (!isMap(value)) return true;
  if (isMap(value.reference) && "keyVault" in value.reference) return false;
  if (Object.keys(value).join() === "value") return isLiteral(value.value);
  return !isReference(value);
}

/** The values of the sensitive parameters that stand in the declaration itself. */
export function literalSecrets(resource: Declared): Values {
  const parameters = parametersOf(resource);
  const literal = (resource.sensitive ?? []).filter((name) => isLiteral(parameters[name]));
  return Object.fromEntries(literal.map((name) => [name, parameters[name]]));
}

function masked(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(masked);
  if (!isMap(value)) return MASK;
  return isReference(value) ? value : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, masked(item)]));
}

function withParameters(resource: Declared, values: Values, sealed: true | undefined): Declared {
  const spec = { ...resource.spec, parameters: { ...parametersOf(resource), ...values } };
  return { ...resource, spec: spec as Declared["spec"], sealed };
}

/** The resource as it may be stored. Its revision stays the same, since that takes no literal secret. */
export function withoutLiterals(resource: Declared): Declared {
  const secrets = Object.entries(literalSecrets(resource));
  if (secrets.length === 0) return resource;
  return withParameters(resource, Object.fromEntries(secrets.map(([name, value]) => [name, masked(value)])), true);
}

/** Puts back what `withoutLiterals` took out. Without the values, the resource stays sealed. */
export function withLiterals(resource: Declared, values: Values | undefined): Declared {
  return resource.sealed && values ? withParameters(resource, values, undefined) : resource;
}
