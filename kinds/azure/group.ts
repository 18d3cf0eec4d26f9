import type { ResourceGroup } from "@azure/arm-resources";
import type { Change } from "../../core/results.ts";
import type { Arm } from "./arm.ts";
import type { AzureContext } from "./context.ts";
import { describeId, field, same } from "./ids.ts";

type Declared = AzureContext["spec"];

interface TagEdits {
  set: Record<string, string>;
  /** With their present values, which Azure matches on. */
  remove: Record<string, string>;
}

/** Of names that differ only in case the last wins, which puts a resource's own tags before those from `defaults`. */
export function distinctTags<Value>(tags: Record<string, Value> = {}): Record<string, Value> {
  return Object.fromEntries(new Map(Object.entries(tags).map((tag) => [tag[0].toLowerCase(), tag])).values());
}

/** Azure compares tag names without case, and values with it. */
export function tagEdits(spec: Declared, deployed: Record<string, string> = {}): TagEdits {
  const tags = distinctTags(spec.tags);
  const set = Object.entries(tags).flatMap(([name, value]) =>
    value === null || field(deployed, name) === value ? [] : [[name, value]],
  );
  const remove = Object.entries(deployed).filter(([name]) => field(tags, name) === null);
  return { set: Object.fromEntries(set), remove: Object.fromEntries(remove) };
}

export function tagChanges(spec: Declared, group: ResourceGroup, groupId: string): Change[] {
  const { set, remove } = tagEdits(spec, group.tags);
  const properties = [
    ...Object.entries(set).map(([name, after]) => ({ path: `tags.${name}`, before: field(group.tags, name), after })),
    ...Object.entries(remove).map(([name, before]) => ({ path: `tags.${name}`, before })),
  ];
  return properties.length > 0 ? [{ action: "modify", ...describeId(groupId, groupId), id: groupId, properties }] : [];
}

export async function mergeTags(arm: Arm, spec: Declared, group: ResourceGroup): Promise<void> {
  const { set, remove } = tagEdits(spec, group.tags);
  await arm.patchTags("Merge", set);
  await arm.patchTags("Delete", remove);
}

export function locationWarnings({ location, resourceGroup }: Declared, group: ResourceGroup): string[] {
  if (!location || same(location.replaceAll(" ", ""), group.location.replaceAll(" ", ""))) return [];
  return [`The group ${resourceGroup} is in ${group.location} and cannot move, so location: ${location} has no effect.`];
}
