import { isMap } from "../basics/digest.ts";
import type { Path } from "../files/document.ts";

export interface Link {
  source: "$output" | "$ssm" | "$secret";
  name: string;
  path: Path;
}

function linkOf(value: unknown, path: Path): Link | undefined {
  const [source, ...others] = isMap(value) ? Object.keys(value) : [];
  if (others.length > 0 || (source !== "$output" && source !== "$ssm" && source !== "$secret")) return undefined;
  return { source, name: String((value as Record<string, unknown>)[source]), path };
}

/** Copies a value, with each reference in it replaced. */
export function replaceLinks(value: unknown, replace: (link: Link) => unknown, path: Path = []): unknown {
  if (Array.isArray(value)) return value.map((item, index) => replaceLinks(item, replace, [...path, index]));
  if (!isMap(value)) return value;
  const link = linkOf(value, path);
  if (link) return replace(link);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, replaceLinks(item, replace, [...path, key])]));
}

export function linksIn(value: unknown): Link[] {
  const links: Link[] = [];
  replaceLinks(value, (link) => links.push(link));
  return links;
}

export function labelOf(link: Link): string {
  return `${link.source} ${link.name}`;
}

/** The resource's key and the output's name in `KEY.OUTPUT`. */
export function splitOutput(name: string): [string, string] {
  const dot = name.indexOf(".");
  return dot < 0 ? [name, ""] : [name.slice(0, dot), name.slice(dot + 1)];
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
