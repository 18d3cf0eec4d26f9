import pLimit from "p-limit";
import type { Change } from "../../core/results/results.ts";
import { CONCURRENCY, type Arm } from "./arm.ts";
import { orRefusal, Refused } from "./faults.ts";
import {
  distinct,
  field,
  GROUP_TYPE,
  isOfType,
  mayBeNamed,
  NETWORK_TYPE,
  same,
  scopeOf,
} from "./ids.ts";
import { namesOf, NETWORK_LISTS, replacesList } from "./network-lists.ts";
import type { Written } from "./template-flow.ts";
import { section } from "./template.ts";
import { groupIdOf, lossOf } from "./unexpanded.ts";
import { isKnownMap } from "./unknown.ts";
import { loss } from "./what-if.ts";

// A network in a part of the template that what-if skipped may be deployed without its subnets.

const NOTE = "What-if could not expand the whole template, so this network may lose subnets";

/** Whether a network, as its template writes it, would drop a subnet or a peering that is there. */
function drops(written: Written | undefined, live: Record<string, unknown>): boolean {
  const properties = field(written?.body, "properties") ?? {};
  return NETWORK_LISTS.some((list) => {
    const there = namesOf(field(live, list));
    if (!written || !isKnownMap(properties)) return there.length > 0;
    const kept = namesOf(field(properties, list));
    return (
      replacesList(list, properties, field(written.body, "apiVersion")) &&
      there.some((name) => !kept.some((other) => same(other, name)))
    );
  });
}

/** Without `written`, any network in the group may be meant. Undefined if the group is closed. */
async function lossesIn(
  arm: Arm,
  group: string,
  reported: string[],
  written?: Written,
): Promise<Change[] | undefined> {
  const contents = await orRefusal(arm.contents(group));
  if (contents instanceof Refused) return undefined;
  const ids = contents
    .map(({ id }) => id!)
    .filter((id) => mayBeNamed(id, NETWORK_TYPE, written?.name))
    .filter((id) => !reported.some((other) => same(other, id)));
  const live = await pLimit(CONCURRENCY).map(ids, (id) => arm.resource(id));
  return ids
    .filter((_, index) => drops(written, section(live[index], "properties")))
    .map((id) => ({ ...loss(id, arm.scopeId, NOTE), action: "modify" }));
}

/** For the networks and the unread deployments among these resources. */
export async function writtenNetworkLosses(
  arm: Arm,
  unseen: Written[],
  reported: string[],
): Promise<Change[]> {
  const anything = { subnets: [{ name: "" }], virtualNetworkPeerings: [{ name: "" }] };
  const risky = unseen.filter((resource) =>
    resource.unread ? true : same(resource.type, NETWORK_TYPE) && drops(resource, anything),
  );
  const losses = await pLimit(CONCURRENCY).map(risky, async (resource) => {
    const group = groupIdOf(resource, arm.scopeId);
    if (group && !isOfType(group, GROUP_TYPE)) return [];
    const found =
      group && (await lossesIn(arm, group, reported, resource.unread ? undefined : resource));
    return found || [lossOf(resource, NOTE)];
  });
  return losses.flat();
}

/** For a template with parts that cannot be read. `skipped` has the ids that what-if warns of. */
export async function possibleNetworkLosses(
  arm: Arm,
  skipped: string[],
  reported: string[],
): Promise<Change[]> {
  const groups = distinct([arm.scopeId, ...skipped.map(scopeOf)]).filter((id) =>
    isOfType(id, GROUP_TYPE),
  );
  const losses = await pLimit(CONCURRENCY).map(groups, async (group): Promise<Change[]> => {
    const closed = { ...loss(group, arm.scopeId, NOTE), action: "modify" } as const;
    return (await lossesIn(arm, group, reported)) ?? [closed];
  });
  return losses.flat();
}
