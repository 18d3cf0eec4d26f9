import { isMap } from "../basics/digest.ts";
import type { Path } from "../files/document.ts";

export interface Reference {
  source: "$output" | "$ssm" | "$secret";
  name: string;
  path: Path;
}

function referenceOf(value: unknown, path: Path): Reference | undefined {
  const [source, ...others] = isMap(value) ? Object.keys(value) : [];
  if (others.length > 0 || (source !== "$output" && source !== "$ssm" && source !== "$secret"))
    return undefined;
  return { source, name: String((value as Record<string, unknown>)[source]), path };
}

/** Copies a value, with each reference in it replaced. */
export function replaceReferences(
  value: unknown,
  replace: (reference: Reference) => unknown,
  path: Path = [],
): unknown {
  if (Array.isArray(value))
    return value.map((item, index) => replaceReferences(item, replace, [...path, index]));
  if (!isMap(value)) return value;
  const reference = referenceOf(value, path);
  if (reference) return replace(reference);
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      key,
      replaceReferences(item, replace, [...path, key]),
    ]),
  );
}

export function referencesIn(value: unknown): Reference[] {
  const references: Reference[] = [];
  replaceReferences(value, (reference) => references.push(reference));
  return references;
}

export function labelOf(reference: Reference): string {
  return `${reference.source} ${reference.name}`;
}

/** The resource's key and the output's name in `KEY.OUTPUT`. */
export function splitOutput(name: string): [string, string] {
  const dot = name.indexOf(".");
  return dot < 0 ? [name, ""] : [name.slice(0, dot), name.slice(dot + 1)];
}

/** The keys of the resources whose outputs a value uses. */
export function suppliersIn(value: unknown): string[] {
  return referencesIn(value).flatMap(({ source, name }) =>
    source === "$output" ? [splitOutput(name)[0]] : [],
  );
}

/** Finds `subnets.web-a` in `{ subnets: { "web-a": ... } }`. A name may itself have dots in it. */
export function pickOutput(outputs: unknown, name: string): unknown {
  if (typeof outputs !== "object" || outputs === null) return undefined;
  const map = outputs as Record<string, unknown>;
  if (Object.hasOwn(map, name)) return map[name];
  const [first, rest] = splitOutput(name);
  return rest && Object.hasOwn(map, first) ? pickOutput(map[first], rest) : undefined;
}

/** A resolved value for a field that takes only text. A list is joined with commas. */
export function asText(value: unknown): string {
  if (Array.isArray(value)) return value.map(asText).join(",");
  return typeof value === "string" ? value : JSON.stringify(value);
}
