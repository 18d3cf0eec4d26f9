import { digest, isMap } from "../basics/digest.ts";
import { isKeep } from "../policy/ownership.ts";
import { MASK } from "./redact.ts";
import { linksIn } from "../manifest/references.ts";
import type { Declared } from "../runs/request.ts";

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

function withParameters({ spec }: Declared, values: Values): Declared["spec"] {
  if (Object.keys(values).length === 0) return spec;
  return { ...spec, parameters: { ...("parameters" in spec && spec.parameters), ...values } } as Declared["spec"];
}

/** All that sealing takes out of a resource. */
export interface Literals {
  parameters: Values;
  source?: unknown;
}

export function literalsOf(resource: Declared): Literals | undefined {
  const parameters = literalSecrets(resource);
  if (resource.publicSource !== undefined) return { parameters, source: resource.source };
  return Object.keys(parameters).length > 0 ? { parameters } : undefined;
}

/** The resource as it may be stored. */
export function withoutLiterals(resource: Declared): Declared {
  const literals = resource.sealed ? undefined : literalsOf(resource);
  if (!literals) return resource;
  const masks = Object.entries(literals.parameters).map(([name, value]) => [name, masked(value)] as const);
  const source = "source" in literals && { source: resource.publicSource, sourceDigest: digest(resource.source) };
  return { ...resource, ...source, spec: withParameters(resource, Object.fromEntries(masks)), sealed: true };
}

/** Puts back what `withoutLiterals` took out. Without the values, the resource stays sealed. */
export function withLiterals(resource: Declared, literals: Literals | undefined): Declared {
  if (!resource.sealed || !literals) return resource;
  const { parameters, source = resource.source } = literals;
  return { ...resource, source, spec: withParameters(resource, parameters), sealed: undefined, sourceDigest: undefined };
}
