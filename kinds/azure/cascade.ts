import pLimit from "p-limit";
import { isMap } from "../../core/basics/digest.ts";
import { CONCURRENCY, type Arm } from "./arm.ts";
import { orRefusal, Refused } from "./faults.ts";
import { GROUP_TYPE, isOfType, parseId, same, scopeOf } from "./ids.ts";
import { at } from "./retention-rules.ts";

// What Azure deletes along with a resource, although its id does not begin with the resource's.

export interface Taken {
  id: string;
  /** The resource that it goes with. */
  by: string;
}

const HAS_ATTACHMENTS = /^microsoft\.(compute\/virtualmachines|network\/networkinterfaces)$/;

/**
 * The property that names the group which a service keeps for itself: by its name, its id, or
 * the id of something in it.
 */
const MANAGED_GROUPS = new Map([
  ["microsoft.containerservice/managedclusters", "nodeResourceGroup"],
  ["microsoft.app/managedenvironments", "infrastructureResourceGroup"],
  ["microsoft.databricks/workspaces", "managedResourceGroupId"],
  ["microsoft.monitor/accounts", "defaultIngestionSettings.dataCollectionRuleResourceId"],
  ["microsoft.purview/accounts", "managedResourceGroupName"],
  ["microsoft.redhatopenshift/openshiftclusters", "clusterProfile.resourceGroupId"],
  ["microsoft.solutions/applications", "managedResourceGroupId"],
  ["microsoft.synapse/workspaces", "managedResourceGroupName"],
]);

/** A disk has `deleteOption` beside its `managedDisk`. Interfaces and addresses have it inside. */
function attachmentsIn(node: unknown): string[] {
  if (typeof node !== "object" || node === null) return [];
  const option = isMap(node) && (at(node, "deleteOption") ?? at(node, "properties.deleteOption"));
  const id = isMap(node) && (at(node, "managedDisk.id") ?? at(node, "id"));
  const goes = typeof option === "string" && same(option, "Delete") && typeof id === "string";
  return [...(goes ? [id] : []), ...Object.values(node).flatMap(attachmentsIn)];
}

async function takenDirectly(arm: Arm, id: string): Promise<string[]> {
  if (isOfType(id, GROUP_TYPE)) return (await arm.contents(id)).map((resource) => resource.id!);
  const { subscription, type } = parseId(id);
  if (HAS_ATTACHMENTS.test(type.toLowerCase()))
    return attachmentsIn((await arm.resource(id))?.properties);
  const path = MANAGED_GROUPS.get(type.toLowerCase());
  const group = path && at((await arm.resource(id))?.properties, path);
  if (typeof group !== "string" || group === "") return [];
  return [
    group.startsWith("/")
      ? scopeOf(group)
      : `/subscriptions/${subscription}/resourceGroups/${group}`,
  ];
}

/** All that deleting these would delete besides, at any remove. */
export async function takenWith(arm: Arm, ids: string[]): Promise<Taken[]> {
  const seen = new Set(ids.map((id) => id.toLowerCase()));
  const taken: Taken[] = [];
  for (let round = ids; round.length > 0;) {
    const isFirst = round === ids;
    const found = await pLimit(CONCURRENCY).map(round, async (by) => {
      // What we may not look into is at least listed itself.
      const inner = await (isFirst ? takenDirectly(arm, by) : orRefusal(takenDirectly(arm, by)));
      return inner instanceof Refused ? [] : inner.map((id) => ({ id, by }));
    });
    round = [];
    for (const item of found.flat()) {
      if (seen.has(item.id.toLowerCase())) continue;
      seen.add(item.id.toLowerCase());
      taken.push(item);
      round.push(item.id);
    }
  }
  return taken;
}
