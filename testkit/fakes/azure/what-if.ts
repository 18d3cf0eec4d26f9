import type { Cloud } from "./cloud.ts";
import { checkLocation } from "./deployments.ts";
import { Expansion, isNested, type Item } from "./expansion.ts";
import { Unevaluated } from "./expressions.ts";
import { ArmError, isInGroup, lower, nameOf, typeOf, type Json } from "./protocol.ts";
import { withDefaults } from "./providers.ts";

const isMap = (value: Json): boolean =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function difference(path: string, before: Json, after: Json): Json[] {
  if (JSON.stringify(before) === JSON.stringify(after)) return [];
  if (before === undefined) return [{ path, propertyChangeType: "Create", after }];
  if (after === undefined) return [{ path, propertyChangeType: "Delete", before }];
  if (isMap(before) && isMap(after)) {
    const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])];
    return keys.flatMap((key) =>
      difference(path ? `${path}.${key}` : key, before[key], after[key]),
    );
  }
  if (!Array.isArray(before) || !Array.isArray(after))
    return [{ path, propertyChangeType: "Modify", before, after }];
  const children = Array.from({ length: Math.max(before.length, after.length) }).flatMap(
    (_, index) => {
      if (!isMap(before[index]) || !isMap(after[index]))
        return difference(String(index), before[index], after[index]);
      const inner = difference("", before[index], after[index]);
      return inner.length > 0
        ? [{ path: String(index), propertyChangeType: "Modify", children: inner }]
        : [];
    },
  );
  return children.length > 0 ? [{ path, propertyChangeType: "Array", children }] : [];
}

function nestedChangesOf(cloud: Cloud, parent: Expansion, item: Item, diagnostics: Json[]): Json[] {
  try {
    const [inner] = parent.nested(item);
    if (inner.unnamed.length > 0) throw new Unevaluated();
    return changesOf(cloud, inner, diagnostics);
  } catch (error) {
    if (!(error instanceof Unevaluated)) throw error;
    const message = `The nested deployment '${nameOf(item.id)}' could not be expanded.`;
    diagnostics.push({
      level: "Warning",
      code: "NestedDeploymentShortCircuited",
      message,
      target: item.id,
    });
    return [];
  }
}

function changesOf(cloud: Cloud, expansion: Expansion, diagnostics: Json[]): Json[] {
  return expansion.items.flatMap((item) => {
    if (isNested(item)) return nestedChangesOf(cloud, expansion, item, diagnostics);
    const resourceId = item.id;
    const after = {
      ...expansion.body(item),
      id: resourceId,
      name: nameOf(resourceId),
      type: typeOf(resourceId),
    };
    // An empty list of subnets deletes them, and is shown like no list, which may keep them.
    if (after.properties?.subnets?.length === 0) delete after.properties.subnets;
    const deployed = cloud.declared(resourceId);
    if (!deployed) return [{ resourceId, changeType: "Create", after }];
    const before = { ...withDefaults(deployed), id: resourceId, apiVersion: after.apiVersion };
    const delta = difference("", before, after);
    return [
      { resourceId, changeType: delta.length > 0 ? "Modify" : "NoChange", before, after, delta },
    ];
  });
}

/**
 * The result of a what-if. A template that cannot be expanded is a result too, with the status
 * Failed.
 */
export function whatIf(cloud: Cloud, id: string, body: Json): Json {
  const { properties } = body;
  const scope = cloud.scope(id);
  checkLocation(cloud, id, body);
  if (cloud.whatIfFailures.length > 0)
    return { status: "Failed", error: cloud.whatIfFailures.shift() };
  try {
    const diagnostics: Json[] = [];
    const expansion = new Expansion(cloud, scope, properties, true);
    const unsupported = expansion.unnamed.map(({ type, name }) => ({
      resourceId: `[resourceId('${type}', ${name.slice(1, -1)})]`,
      changeType: "Unsupported",
      unsupportedReason: "Its id cannot be worked out before the deployment.",
    }));
    const changes = [...changesOf(cloud, expansion, diagnostics), ...unsupported];
    const changeType =
      properties.mode === "Complete" && diagnostics.length === 0 ? "Delete" : "Ignore";
    const rest = (isInGroup(id) ? cloud.topLevel(scope) : [])
      .filter(
        (resource) => !changes.some(({ resourceId }) => lower(resourceId) === lower(resource.id)),
      )
      .map((before) => ({ resourceId: before.id, changeType, before }));
    diagnostics.push(...cloud.whatIfWarnings);
    return {
      status: "Succeeded",
      properties: {
        correlationId: cloud.guid(),
        changes: [...changes, ...rest],
        ...(diagnostics.length > 0 && { diagnostics }),
      },
    };
  } catch (error) {
    if (!(error instanceof ArmError)) throw error;
    return { status: "Failed", error: error.body };
  }
}
