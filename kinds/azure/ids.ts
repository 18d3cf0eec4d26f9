import { digest } from "../../core/basics/digest.ts";
import type { Change } from "../../core/results/results.ts";

export const GROUP_TYPE = "Microsoft.Resources/resourceGroups";
export const DEPLOYMENT_TYPE = "Microsoft.Resources/deployments";
export const LOCK_TYPE = "Microsoft.Authorization/locks";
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
  const scopeType = parsed.group ? GROUP_TYPE : "Microsoft.Resources/subscriptions";
  return { ...parsed, type: parsed.type || scopeType };
}

export function isInside(id: string, parent: string): boolean {
  return id.toLowerCase().startsWith(`${parent.toLowerCase()}/`);
}

export function isWithin(id: string, outer: string): boolean {
  return same(id, outer) || isInside(id, outer);
}

export function isOfType(id: string, type: string): boolean {
  return same(parseId(id).type, type);
}

export function parentOf(id: string): string {
  return id.split("/").slice(0, -2).join("/");
}

export function distinct(ids: string[]): string[] {
  return [...new Map(ids.map((id) => [id.toLowerCase(), id])).values()];
}

/**
 * The group, subscription or management group that an id is, or is in. Otherwise the tenant, "".
 */
export function scopeOf(id: string): string {
  const scope =
    /^\/(subscriptions\/[^/]+(\/resourceGroups\/[^/]+)?|providers\/Microsoft\.Management\/managementGroups\/[^/]+)/i;
  return scope.exec(id)?.[0] ?? "";
}

/**
 * Whether a template's resource may be the one at this id. A name that is not text is one that
 * could not be worked out.
 */
export function mayBeNamed(id: string, type: string, name: unknown): boolean {
  const [, ...pairs] = (id.split(/\/providers\//i).at(-1) ?? "").split("/");
  const names = pairs.filter((_, index) => index % 2 === 1).join("/");
  const own = same(type, GROUP_TYPE) ? parseId(id).name : names;
  return isOfType(id, type) && (typeof name !== "string" || same(name, own));
}

/** Stands for an id in a stepState, where hundreds of whole ids would not fit. */
export function shortId(id: string): string {
  return digest(id.toLowerCase(), 12);
}

/** How a plan names a resource: its type and name, after its group if that is not ours. */
export function describeId(id: string, scopeId: string): Pick<Change, "path" | "type" | "aliases"> {
  const { type, name } = parseId(id);
  const path = isInside(id, `${scopeId}/providers`)
    ? id.slice(`${scopeId}/providers/`.length)
    : id.replace(/^\/(subscriptions\/[^/]+\/)?/i, "");
  return { path, type, aliases: [name, id] };
}

/**
 * Whether a name in the manifest means this resource, or one that it is a part of. It may be a
 * path, a type, a name or an id.
 */
export function isCalled(id: string, name: string, scopeId: string): boolean {
  const { path, type, aliases = [] } = describeId(id, scopeId);
  if ([path, type, ...aliases].some((other) => same(other, name))) return true;
  const parent = parentOf(id);
  return parent !== "" && !same(parent, scopeId) && isCalled(parent, name, scopeId);
}
