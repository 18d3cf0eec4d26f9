import { digest } from "../../core/basics/digest.ts";
import type { Change } from "../../core/results/results.ts";

export const GROUP_TYPE = "Microsoft.Resources/resourceGroups";
export const DEPLOYMENT_TYPE = "Microsoft.Resources/deployments";
export const NETWORK_TYPE = "Microsoft.Network/virtualNetworks";

export interface ResourceId {
  subscription?: string;
  group?: string;
  /** Such as `Microsoft.Network/virtualNetworks/subnets`. */
  type: string;
  name: string;
}

/** Azure compares ids, types and names without case, and returns them in any. */
export function same(a: string | undefined, b: string | undefined): boolean {
  return a?.toLowerCase() === b?.toLowerCase();
}

export function field<T>(map: Record<string, T> | undefined, name: string): T | undefined {
  return Object.entries(map ?? {}).find(([key]) => same(key, name))?.[1];
}

/**
 * An id is a run of pairs. The last `providers` pair starts the type, which matters for one
 * resource attached to another.
 */
export function parseId(id: string): ResourceId {
  const parts = id.split("/").filter(Boolean);
  const parsed: ResourceId = { type: "", name: parts.at(-1) ?? "" };
  for (let index = 0; index + 1 < parts.length; index += 2) {
    const [key, value] = [parts[index]!, parts[index + 1]!];
    if (same(key, "providers")) parsed.type = value;
    else if (parsed.type) parsed.type += `/${key}`;
    else if (same(key, "subscriptions")) parsed.subscription = value;
    else if (same(key, "resourceGroups")) parsed.group = value;
  }
  return { ...parsed, type: parsed.type || GROUP_TYPE };
}

export function isInside(id: string, parent: string): boolean {
  return id.toLowerCase().startsWith(`${parent.toLowerCase()}/`);
}

/**
 * Whether a template's resource may be the one at this id. A name that is not text is one that
 * could not be worked out.
 */
export function mayBeNamed(id: string, type: string, name: unknown): boolean {
  const [, ...pairs] = (id.split(/\/providers\//i).at(-1) ?? "").split("/");
  const names = pairs.filter((_, index) => index % 2 === 1).join("/");
  return same(parseId(id).type, type) && (typeof name !== "string" || same(name, names));
}

/** Stands for an id in a stepState, where hundreds of whole ids would not fit. */
export function shortId(id: string): string {
  return digest(id.toLowerCase(), 12);
}

/** How a plan names a resource: its type and name, after its group if that is not ours. */
export function describeId(id: string, groupId: string): Pick<Change, "path" | "type" | "aliases"> {
  const { type, name } = parseId(id);
  const path = isInside(id, `${groupId}/providers`)
    ? id.slice(`${groupId}/providers/`.length)
    : id.replace(/^\/(subscriptions\/[^/]+\/)?/i, "");
  return { path, type, aliases: [name, id] };
}
