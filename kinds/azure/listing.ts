import { deflateRawSync, inflateRawSync } from "node:zlib";
import { NO_DEPLOYMENT, type Arm } from "./arm.ts";
import {
  basisOf,
  listedBy,
  marksToTags,
  standingOf,
  TAG,
  textIn,
  type Deployed,
} from "./deployment.ts";
import { orRefusal, Refused, unlessAbsent } from "./faults.ts";
import { DEPLOYMENT_TYPE, distinct, isOfType, same } from "./ids.ts";

// What a record put in place. Azure lists it only for a deployment that succeeded, and each
// deployment of a name erases the list of the one before. So ours hand that list on in tags.

export interface Listing {
  ids: string[];
  /** False where an earlier deployment of the name may have put more in place. */
  isWhole: boolean;
  /**
   * What a failed deployment could not write, and is not seen to be broken: it may be someone
   * else's.
   */
  doubtful?: string[];
  /** Those of them that could not be read, and so may just as well be ours. */
  unread?: string[];
}

/** Nothing, if the list needs more tags than there is room for. */
export function handedOnTags(ids: string[], room: number): Record<string, string> {
  const packed = deflateRawSync(ids.join("\n")).toString("base64url");
  const tags = marksToTags(TAG.handedOn, [packed]);
  return Object.keys(tags).length <= room ? tags : {};
}

export function handedOnTo(record: Deployed): string[] | undefined {
  try {
    const packed = Buffer.from(textIn(record, TAG.handedOn), "base64url");
    return inflateRawSync(packed).toString().split("\n").filter(Boolean);
  } catch {
    return undefined;
  }
}

async function writesOf(
  arm: Arm,
  deploymentId: string,
): Promise<{ id: string; failed: boolean }[]> {
  const operations = (await unlessAbsent(arm.operations(deploymentId), NO_DEPLOYMENT)) ?? [];
  return operations.flatMap(({ properties }) =>
    properties?.provisioningOperation === "Create" && properties.targetResource?.id
      ? [{ id: properties.targetResource.id, failed: properties.provisioningState === "Failed" }]
      : [],
  );
}

/** What one deployment's own operations wrote, or tried to. Nested deployments are among them. */
export async function targetsOf(arm: Arm, deploymentId: string): Promise<string[]> {
  return (await writesOf(arm, deploymentId)).map(({ id }) => id);
}

/** Goes by the operations of a deployment that did not succeed, and of those that it nested. */
async function unfinishedListing(arm: Arm, record: Deployed): Promise<Listing> {
  const earlier = record.tags?.[TAG.action] === "create" ? [] : handedOnTo(record);
  const [ids, tried] = [[...(earlier ?? [])], [] as string[]];
  let isWhole = earlier !== undefined;
  const family = new Set([record.id!]);
  for (const parent of family) {
    for (const { id, failed } of await writesOf(arm, parent)) {
      if (!isOfType(id, DEPLOYMENT_TYPE)) (failed ? tried : ids).push(id);
      else {
        const nested = await unlessAbsent(arm.deploymentAt(id), NO_DEPLOYMENT);
        if (basisOf(nested) === basisOf(record)) family.add(id);
        else if (nested || !failed) isWhole = false;
      }
    }
  }
  const [doubtful, unread]: [string[], string[]] = [[], []];
  for (const id of distinct(tried).filter((one) => !ids.some((other) => same(other, one)))) {
    const found = await orRefusal(arm.resource(id));
    if (found instanceof Refused) unread.push(id);
    else if (found) (found.properties?.provisioningState === "Failed" ? ids : doubtful).push(id);
  }
  return { ids: distinct(ids), isWhole, doubtful: [...doubtful, ...unread], unread };
}

export async function listingOf(arm: Arm, record: Deployed): Promise<Listing> {
  if (!record.stack && standingOf(record) !== "succeeded") return unfinishedListing(arm, record);
  return { ids: distinct(listedBy(record)), isWhole: Boolean(record.properties?.outputResources) };
}
