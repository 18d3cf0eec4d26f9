import type { StackResourceSummary } from "@aws-sdk/client-cloudformation";
import type { Change } from "../../core/results.ts";
import { resourcesOf, templateOf, type Client } from "./api.ts";
import { losesNothing } from "./harmless-types.ts";
import { parseDeployed } from "./template.ts";
import { STACK_TYPE } from "./types.ts";

/** A snapshot is not retention, and a policy that is worked out at deploy time is not known to be. */
export function retains(policy: unknown): boolean {
  return policy === "Retain" || policy === "RetainExceptOnCreate";
}

export function isLive({ ResourceStatus, PhysicalResourceId }: StackResourceSummary): boolean {
  return ResourceStatus !== "DELETE_COMPLETE" && ResourceStatus !== "DELETE_SKIPPED" && Boolean(PhysicalResourceId);
}

/** All that deleting a stack would take with it, through its nested stacks. `left` are logical ids that stay behind. */
export async function removalOf(client: Client, stackId: string, prefix = "", left: string[] = []): Promise<Change[]> {
  const [resources, text] = await Promise.all([resourcesOf(client, stackId), templateOf(client, stackId, "Processed")]);
  const template = parseDeployed(text);
  const changes = resources
    .filter(isLive)
    .map(async ({ LogicalResourceId: id = "", ResourceType: type = "", PhysicalResourceId }) => {
      const change: Change = { action: "remove", path: prefix + id, type, id: PhysicalResourceId };
      if (left.includes(id) || retains(template?.resources[id]?.DeletionPolicy)) return [{ ...change, note: "retained" }];
      if (type === STACK_TYPE) return removalOfNested(client, change);
      return [{ ...change, destructive: !losesNothing(type) }];
    });
  return (await Promise.all(changes)).flat();
}

export async function removalOfNested(client: Client, change: Change): Promise<Change[]> {
  if (!change.id?.startsWith("arn:")) return [{ ...change, destructive: true, note: "what is inside it cannot be read" }];
  return [change, ...(await removalOf(client, change.id, `${change.path}/`))];
}
