import type { StackEvent } from "@aws-sdk/client-cloudformation";
import type { Change } from "../../core/results/results.ts";
import { clientOf, fingerprintOf, resourcesOf, templateOf, type Client } from "./api.ts";
import { stackChange } from "./desired.ts";
import { isReplacementRefused } from "./error-texts.ts";
import { eventsOf, isStackEvent } from "./events.ts";
import { losesNothing } from "./harmless-types.ts";
import { isLive, phaseOf } from "./statuses.ts";
import { carried } from "./steps.ts";
import { parseDeployed } from "./template.ts";
import { STACK_TYPE, type Deployed, type StackContext, type StackStep } from "./types.ts";

// CloudFormation replaces nothing while rollback is off, and updates a half-done stack only with
// rollback off. So such a stack must be rolled back before anything in it can be replaced.

export const TURN_ROLLBACK_ON = "Set disableRollback: false for this change.";

export function replacementWarnings({ spec }: StackContext, changes: Change[]): string[] {
  const paths = changes.filter(({ action }) => action.endsWith("replace")).map(({ path }) => path);
  if (!spec.disableRollback || paths.length === 0) return [];
  return [
    `CloudFormation fails a replacement while rollback is off, which concerns ${paths.join(", ")}. ${TURN_ROLLBACK_ON}`,
  ];
}

/** Whether a half-done stack stopped at a replacement, and may now be rolled back. */
export async function isReplacementStuck(context: StackContext, stack: Deployed): Promise<boolean> {
  if (context.spec.disableRollback) return false;
  const stoppedIn = async (stackId: string): Promise<boolean> => {
    const failed = (await resourcesOf(clientOf(context), stackId)).filter(
      ({ ResourceStatus }) => ResourceStatus === "UPDATE_FAILED",
    );
    const stopped = failed.map(
      async ({ ResourceType, PhysicalResourceId = "", ResourceStatusReason }) =>
        ResourceType === STACK_TYPE
          ? stoppedIn(PhysicalResourceId)
          : isReplacementRefused(ResourceStatusReason),
    );
    return (await Promise.all(stopped)).includes(true);
  };
  return stoppedIn(stack.id);
}

export async function proposeRollback(context: StackContext, stack: Deployed): Promise<StackStep> {
  const fingerprint = fingerprintOf(stack);
  const changes = [
    ...stackChange(
      [],
      `it is rolled back from ${stack.status}, and then the replacement is planned`,
    ),
    ...(await madeSinceLastRest(clientOf(context), stack.id, "")),
  ];
  return {
    next: "propose",
    stepState: {
      ...carried(context.stepState),
      step: "rollback",
      stackId: stack.id,
      fingerprint,
      planAgain: true,
    },
    proposal: { action: "update", id: stack.id, fingerprint, changes },
  };
}

/**
 * What the failed operations made. A rollback deletes it, with whatever has been put into it since.
 */
async function madeSinceLastRest(
  client: Client,
  stackId: string,
  prefix: string,
): Promise<Change[]> {
  const events: StackEvent[] = [];
  for await (const event of eventsOf(client, stackId)) {
    if (isStackEvent(event) && phaseOf(event.ResourceStatus) === "stable") break;
    events.push(event);
  }
  const [resources, text] = await Promise.all([
    resourcesOf(client, stackId),
    templateOf(client, stackId, "Processed"),
  ]);
  const template = parseDeployed(text);
  const changes = resources
    .filter(isLive)
    .map(
      async ({
        LogicalResourceId: id = "",
        ResourceType: type = "",
        PhysicalResourceId = "",
      }): Promise<Change[]> => {
        const isNew = events.some(
          (event) => event.LogicalResourceId === id && event.ResourceStatus?.startsWith("CREATE_"),
        );
        const inside =
          type === STACK_TYPE
            ? await madeSinceLastRest(client, PhysicalResourceId, `${prefix}${id}/`)
            : [];
        if (!isNew) return inside;
        const change: Change = { action: "remove", path: prefix + id, type };
        const declared = template?.resources[id];
        if (declared?.DeletionPolicy === "Retain") return [{ ...change, note: "retained" }];
        return [{ ...change, destructive: !losesNothing(type, declared) }, ...inside];
      },
    );
  return (await Promise.all(changes)).flat();
}
