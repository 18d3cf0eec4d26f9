import type { Cloud } from "./cloud.ts";
import { Expansion, isNested } from "./expansion.ts";
import { ArmError, lower, nameOf, typeOf, type Json } from "./protocol.ts";

const isMap = (value: Json): boolean => typeof value === "object" && value !== null && !Array.isArray(value);

function difference(path: string, before: Json, after: Json): Json[] {
  if (JSON.stringify(before) === JSON.stringify(after)) return [];
  if (before === undefined) return [{ path, propertyChangeType: "Create", after }];
  if (after === undefined) return [{ path, propertyChangeType: "Delete", before }];
  if (isMap(before) && isMap(after)) {
    const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])];
    return keys.flatMap((key) => difference(path ? `${path}.${key}` : key, before[key], after[key]));
  }
  if (!Array.isArray(before) || !Array.isArray(after)) return [{ path, propertyChangeType: "Modify", before, after }];
  const children = Array.from({ length: Math.max(before.length, after.length) }).flatMap((_, index) => {
    if (!isMap(before[index]) || !isMap(after[index])) return difference(String(index), before[index], after[index]);
    const inner = difference("", before[index], after[index]);
    return inner.length > 0 ? [{ path: String(index), propertyChangeType: "Modify", children: inner }] : [];
  });
  return children.length > 0 ? [{ path, propertyChangeType: "Array", children }] : [];
}

function changesOf(cloud: Cloud, expansion: Expansion): Json[] {
  return expansion.items.flatMap((item) => {
    if (isNested(item)) return changesOf(cloud, expansion.nested(item)[0]);
    const resourceId = item.id;
    const after = { ...expansion.body(item), id: resourceId, name: nameOf(resourceId), type: typeOf(resourceId) };
    const deployed = cloud.declared(resourceId);
    if (!deployed) return [{ resourceId, changeType: "Create", after }];
    const before = { ...deployed, id: resourceId, apiVersion: after.apiVersion };
    const delta = difference("", before, after);
    return [{ resourceId, changeType: delta.length > 0 ? "Modify" : "NoChange", before, after, delta }];
  });
}

/** The result of a what-if. A template that cannot be expanded is a result too, with the status Failed. */
export function whatIf(cloud: Cloud, id: string, properties: Json): Json {
  const group = cloud.group(id);
  try {
    const changes = changesOf(cloud, new Expansion(cloud, group.id, properties, true));
    const rest = cloud
      .topLevel(group.id)
      .filter((resource) => !changes.some(({ resourceId }) => lower(resourceId) === lower(resource.id)))
      .map((before) => ({ resourceId: before.id, changeType: properties.mode === "Complete" ? "Delete" : "Ignore", before }));
    return { status: "Succeeded", properties: { correlationId: cloud.guid(), changes: [...changes, ...rest] } };
  } catch (error) {
    if (!(error instanceof ArmError)) throw error;
    return { status: "Failed", error: error.body };
  }
}
