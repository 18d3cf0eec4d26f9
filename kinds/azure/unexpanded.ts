import { canonical, isMap } from "../../core/basics/digest.ts";
import type { Change } from "../../core/results/results.ts";
import { field, isInside, mayBeNamed, NETWORK_TYPE, parseId, same } from "./ids.ts";
import { governsParent, retentionNote, shortenedBy } from "./retention.ts";
import type { Flow, Written } from "./template-flow.ts";
import { isFixed } from "./unknown.ts";

// What-if skips a nested deployment whose parameters are known only at run time. The templates
// still say what is in it.

function lossOf({ type, name, group }: Written, note: string): Change {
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

/**
 * Networks in our own group need approval under their ids, since what-if lists them as ignored. It
 * lists nothing of other groups.
 */
function networkLosses(resource: Written, reported: string[], groupId: string): Change[] {
  const { type, name, group, unread } = resource;
  if (group === undefined || (typeof group === "string" && same(group, parseId(groupId).group)))
    return [];
  const there = reported.filter(
    (id) => !isInside(id, groupId) && (typeof group !== "string" || same(group, parseId(id).group)),
  );
  const isUnseen = unread
    ? there.length === 0
    : same(type, NETWORK_TYPE) && !there.some((id) => mayBeNamed(id, type, name));
  return isUnseen
    ? [
        lossOf(
          resource,
          "What-if could not expand it, so a network in another group may lose subnets",
        ),
      ]
    : [];
}

/** The losses that the nested templates show among the resources that what-if did not report. */
export function unexpandedLosses(
  declared: Flow,
  deployed: Flow | undefined,
  reported: string[],
  groupId: string,
): Change[] {
  const ours = declared.resources.filter(({ skipped }) => !skipped);
  const theirs = deployed?.resources.filter(({ skipped }) => !skipped) ?? [];
  const isReported = ({ type, name, nested }: Written): boolean =>
    !nested || (typeof name === "string" && reported.some((id) => mayBeNamed(id, type, name)));
  return ours.flatMap((resource) => [
    ...networkLosses(resource, reported, groupId),
    ...(isReported(resource) ? [] : retentionLosses(resource, ours, theirs)),
  ]);
}
