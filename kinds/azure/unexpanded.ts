import { canonical, isMap } from "../../core/basics/digest.ts";
import type { Change } from "../../core/results/results.ts";
import { DEPLOYMENT_TYPE, field, isInside, isOfType, mayBeNamed, parseId, same } from "./ids.ts";
import { governsParent, retentionNote, shortenedBy } from "./retention.ts";
import type { Flow, Written } from "./template-flow.ts";
import { isFixed } from "./unknown.ts";

// What-if skips a nested deployment whose parameters are known only at run time. The templates
// still say what is in it.

export function lossOf({ type, name, group }: Written, note: string): Change {
  const shown = typeof name === "string" ? name : "(computed name)";
  const place = typeof group === "string" ? `resourceGroups/${group}/providers/` : "";
  return {
    action: "modify",
    path: `${place}${type}/${shown}`,
    type,
    aliases: [shown],
    destructive: true,
    note,
  };
}

/** As what-if would show them. */
function propertiesOf(resource: Written | undefined): unknown {
  return JSON.parse(canonical(field(resource?.body, "properties")));
}

/**
 * Leaves out each expression that the other side has too, over the same inputs, since its value
 * does not change.
 */
function withoutShared(value: unknown, other: unknown): unknown {
  if (typeof value !== "object" || value === null)
    return isFixed(value) && value === other ? undefined : value;
  if (Array.isArray(value))
    return value.map((item, index) =>
      withoutShared(item, Array.isArray(other) ? other[index] : undefined),
    );
  const entries = Object.entries(value).map(([key, item]) => [
    key,
    withoutShared(item, isMap(other) ? other[key] : undefined),
  ]);
  return Object.fromEntries(entries);
}

function retentionLosses(resource: Written, declared: Written[], deployed: Written[]): Change[] {
  const counterpartOf = ({ type, name, group }: Written): Written | undefined =>
    deployed.find(
      (other) =>
        same(other.type, type) && canonical([other.name, other.group]) === canonical([name, group]),
    );
  const old = counterpartOf(resource);
  const parents = declared.filter(({ type }) => same(type, resource.type.replace(/\/[^/]+$/, "")));
  const hasNewParent = parents.length > 0 && parents.every((parent) => !counterpartOf(parent));
  if (!old && (hasNewParent || !governsParent(resource.type))) return [];
  const [before, after] = [propertiesOf(old), propertiesOf(resource)];
  const paths = shortenedBy(
    resource.type,
    withoutShared(before, after),
    withoutShared(after, before),
  );
  return paths.length > 0 ? [lossOf(resource, retentionNote(paths))] : [];
}

/** The scope that a resource goes into. Undefined if that cannot be worked out. */
export function groupIdOf({ group, subscription }: Written, scopeId: string): string | undefined {
  if (group === undefined && subscription === undefined) return scopeId;
  const outer = subscription ?? parseId(scopeId).subscription;
  if (typeof outer !== "string" || typeof (group ?? "") !== "string") return undefined;
  return `/subscriptions/${outer}${typeof group === "string" ? `/resourceGroups/${group}` : ""}`;
}

function deployedIn(flow: Flow | undefined): Written[] {
  return flow?.resources.filter(({ skipped }) => !skipped) ?? [];
}

/** The resources that what-if may have left out, and the deployments that could not be read. */
export function unreported(flow: Flow, reported: string[], scopeId: string): Written[] {
  const written = deployedIn(flow);
  return written.filter((resource) => {
    const { type, name, looped, unread } = resource;
    if (same(type, DEPLOYMENT_TYPE)) return unread !== undefined;
    const group = groupIdOf(resource, scopeId);
    if (typeof name === "string" && group && !looped)
      return !reported.some((id) => isInside(id, group) && mayBeNamed(id, type, name));
    // One with a computed name is accounted for when all of its type are.
    const peers = written.filter((other) => same(other.type, type));
    const count = reported.filter((id) => isOfType(id, type)).length;
    return peers.some((other) => other.looped) || count < peers.length;
  });
}

/** The settings by which these resources would keep less, going by the two templates. */
export function unseenRetentionLosses(
  unseen: Written[],
  declared: Flow,
  deployed: Flow | undefined,
): Change[] {
  return unseen.flatMap((resource) =>
    retentionLosses(resource, deployedIn(declared), deployedIn(deployed)),
  );
}
