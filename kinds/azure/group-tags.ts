import { isMap } from "../../core/basics/digest.ts";
import { isAmong, isKeep, markOf, splitMarks } from "../../core/policy/ownership.ts";
import type { Change } from "../../core/results/results.ts";
import type { Arm } from "./arm.ts";
import type { AzureReading, AzureWriting } from "./context.ts";
import { MAX_TAGS } from "./deployment.ts";
import { describeId, field, same } from "./ids.ts";

type Tags = Record<string, string>;
type Tag = [name: string, value: string];

/**
 * Followed by a deployment's name, this tag of a group marks the tags that the deployment's
 * manifest declares.
 */
export const MARKER = "stackhand-tags-";
/**
 * At this length, the marks of all the tags that a group can have fit in one tag's 256 characters.
 */
const STORED_LENGTH = 5;

interface TagEdits {
  set: Tags;
  /** With their present values, which Azure matches on. */
  remove: Tags;
  /** Those that this manifest no longer names, and that stay because another deployment's does. */
  released: Tag[];
  /** The tags that the manifest declares, and those that it keeps and once set. */
  declared: Tag[];
}

export function isMarker(name: string): boolean {
  return name.toLowerCase().startsWith(MARKER);
}

/** Templates often copy the group's tags, to resources and to outputs. */
export function withoutMarkers(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutMarkers);
  if (!isMap(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) =>
      isMarker(key) ? [] : [[key, withoutMarkers(item)]],
    ),
  );
}

/**
 * Of names that differ only in case the last wins, which puts a resource's own tags before those
 * from `defaults`.
 */
export function distinctTags<Value>(tags: Record<string, Value> = {}): Record<string, Value> {
  return Object.fromEntries(
    new Map(Object.entries(tags).map((tag) => [tag[0].toLowerCase(), tag])).values(),
  );
}

/** Azure compares tag names without case, and values with it. */
function tagMark([name, value]: Tag): string {
  return markOf("tag", name.toLowerCase(), value);
}

function markerOf({ place }: AzureReading): string {
  return MARKER + place.name;
}

/** The markers that claim a tag. */
function claimsOn(tag: Tag, deployed: Tags): string[] {
  const markers = Object.entries(deployed).filter(([name]) => isMarker(name));
  return markers.flatMap(([name, marks]) =>
    isAmong(tagMark(tag), splitMarks(marks, STORED_LENGTH)) ? [name] : [],
  );
}

function tagEdits(context: AzureReading, deployed: Tags): TagEdits {
  const tags = distinctTags(context.spec.tags);
  const isOwn = (marker: string): boolean => same(marker, markerOf(context));
  const marked = Object.entries(deployed).filter(
    (tag) => claimsOn(tag, deployed).some(isOwn) || context.marks.includes(tagMark(tag)),
  );
  const dropped = context.patch ? [] : marked.filter(([name]) => field(tags, name) === undefined);
  const given = Object.entries(tags).filter((tag): tag is Tag => typeof tag[1] === "string");
  const nulled = Object.entries(deployed).filter(([name]) => field(tags, name) === null);
  const isShared = (tag: Tag): boolean => !claimsOn(tag, deployed).every(isOwn);
  return {
    set: Object.fromEntries(given.filter(([name, value]) => field(deployed, name) !== value)),
    remove: Object.fromEntries([...nulled, ...dropped.filter((tag) => !isShared(tag))]),
    released: dropped.filter((tag) => isShared(tag) && claimsOn(tag, deployed).some(isOwn)),
    declared: [...given, ...marked.filter(([name]) => isKeep(field(tags, name)))],
  };
}

function hasRoom(context: AzureReading, deployed: Tags, { set, remove }: TagEdits): boolean {
  const names = Object.keys(distinctTags({ ...deployed, ...set }));
  return (
    names.filter((name) => field(remove, name) === undefined && !same(name, markerOf(context)))
      .length < MAX_TAGS
  );
}

/**
 * The edits with those of our marker. A group that needs no edit is not written to just to be
 * marked: the ledger covers it.
 */
function withMarker(context: AzureReading, deployed: Tags): TagEdits {
  const edits = tagEdits(context, deployed);
  const { set, remove, released, declared } = edits;
  const name = markerOf(context);
  // The ledger's marks are not seen by the other deployment, which would remove the tag when it
  // stops declaring it.
  const isUnclaimed = (claims: string[]): boolean =>
    claims.length > 0 && !claims.some((marker) => same(marker, name));
  const joins = declared.some((tag) => isUnclaimed(claimsOn(tag, deployed)));
  if (
    context.patch ||
    (Object.keys({ ...set, ...remove }).length + released.length === 0 && !joins)
  )
    return edits;
  const marks = hasRoom(context, deployed, edits)
    ? declared.map((tag) => tagMark(tag).slice(0, STORED_LENGTH))
    : [];
  const [before, after] = [field(deployed, name), marks.toSorted().join("")];
  if (after) return before === after ? edits : { ...edits, set: { ...set, [name]: after } };
  return before === undefined ? edits : { ...edits, remove: { ...remove, [name]: before } };
}

export function tagsForNewGroup(context: AzureReading): Tags {
  return withMarker(context, {}).set;
}

export function tagChanges(context: AzureReading, scopeId: string, deployed: Tags = {}): Change[] {
  const { set, remove, released } = tagEdits(context, deployed);
  const properties = [
    ...Object.entries(set).map(([name, after]) => ({
      path: `tags.${name}`,
      before: field(deployed, name),
      after,
    })),
    ...Object.entries(remove).map(([name, before]) => ({ path: `tags.${name}`, before })),
  ];
  if (properties.length + released.length === 0) return [];
  const note = `It gives up ${released.map(([name]) => `tags.${name}`).join(", ")}, which another deployment still declares`;
  return [
    {
      action: "modify",
      ...describeId(scopeId, scopeId),
      id: scopeId,
      properties,
      ...(released.length > 0 && { note }),
    },
  ];
}

export function tagWarnings(context: AzureReading, deployed: Tags = {}): string[] {
  const edits = tagEdits(context, deployed);
  if (context.patch || Object.keys(edits.set).length === 0 || hasRoom(context, deployed, edits))
    return [];
  return [
    `The group has no room for the tag ${markerOf(context)}, so only the ledger knows which tags were declared.`,
  ];
}

export async function mergeTags(
  context: AzureWriting,
  arm: Arm,
  deployed: Tags = {},
): Promise<void> {
  const { set, remove, released } = withMarker(context, deployed);
  // Removing comes first to make room, and so that a run that dies in between has not dropped the
  // mark of a tag that is to go.
  await arm.patchTags("Delete", remove);
  await arm.patchTags("Merge", set);
  if (released.length === 0) return;
  // Two deployments that give a tag up at the same time have each left it for the other.
  const now = (await arm.group())?.tags ?? {};
  await arm.patchTags(
    "Delete",
    Object.fromEntries(released.filter((tag) => claimsOn(tag, now).length === 0)),
  );
}

/** A deployment that goes leaves the group and its tags, but claims them no more. */
export async function removeMarker(context: AzureReading, arm: Arm): Promise<void> {
  const tags = Object.entries((await arm.group())?.tags ?? {});
  await arm.patchTags(
    "Delete",
    Object.fromEntries(tags.filter(([name]) => same(name, markerOf(context)))),
  );
}

/**
 * The ledger's marks for a group whose tags are as declared. Only a kept tag's value has to be
 * read.
 */
export async function tagMarks(context: AzureReading, arm: Arm): Promise<string[]> {
  const deployed = Object.values(context.spec.tags ?? {}).some(isKeep)
    ? (await arm.group())?.tags
    : undefined;
  return tagEdits(context, deployed ?? {}).declared.map(tagMark);
}
