import type { Change } from "../../core/results/results.ts";
import { MASK } from "../../core/secrets/redact.ts";
import { resourcesOf, templateOf, type Client } from "./api.ts";
import { losesNothing } from "./harmless-types.ts";
import type { Family, SecretFlow } from "./secret-flow.ts";
import { isLive } from "./statuses.ts";
import { parseDeployed } from "./template.ts";
import { STACK_TYPE } from "./types.ts";

/**
 * A snapshot is not retention, and a policy that is worked out at deploy time is not known to be.
 */
export function retains(policy: unknown): boolean {
  return policy === "Retain" || policy === "RetainExceptOnCreate";
}

/**
 * All that deleting a stack would take with it, through its nested stacks. `left` are logical ids
 * that stay behind, and `flowIn` follows the secrets of a parent into the template.
 */
export async function removalOf(
  client: Client,
  stackId: string,
  {
    prefix = "",
    left = [],
    flowIn,
  }: { prefix?: string; left?: string[]; flowIn: (family: Family) => SecretFlow },
): Promise<Change[]> {
  const [resources, text] = await Promise.all([
    resourcesOf(client, stackId),
    templateOf(client, stackId, "Processed"),
  ]);
  const template = parseDeployed(text);
  const flow = flowIn({ template });
  const changes = resources
    .filter(isLive)
    .map(async ({ LogicalResourceId: id = "", ResourceType: type = "", PhysicalResourceId }) => {
      const change: Change = {
        action: "remove",
        path: prefix + id,
        type,
        id: flow.hidesId(id) ? MASK : PhysicalResourceId,
      };
      if (left.includes(id) || retains(template?.resources[id]?.DeletionPolicy))
        return [{ ...change, note: "retained" }];
      if (type === STACK_TYPE)
        return removalOfNested(client, { ...change, id: PhysicalResourceId }, (family) =>
          flow.child(id, family),
        );
      return [{ ...change, destructive: !losesNothing(type, template?.resources[id]) }];
    });
  return (await Promise.all(changes)).flat();
}

export async function removalOfNested(
  client: Client,
  change: Change,
  flowIn: (family: Family) => SecretFlow,
): Promise<Change[]> {
  if (!change.id?.startsWith("arn:"))
    return [{ ...change, destructive: true, note: "what is inside it cannot be read" }];
  return [change, ...(await removalOf(client, change.id, { prefix: `${change.path}/`, flowIn }))];
}
