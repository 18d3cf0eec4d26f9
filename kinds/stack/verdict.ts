import type { StackEvent } from "@aws-sdk/client-cloudformation";
import { failureOf, isTransient, type Cause, type Failure } from "../../core/basics/errors.ts";
import type { Change, KindResult } from "../../core/results/results.ts";
import { clientOf, resourcesOf } from "./api.ts";
import { causesIn, logicalIdsOf, validationCauses } from "./causes.ts";
import { optionDifferences } from "./desired.ts";
import { isReplacementRefused } from "./error-texts.ts";
import { isStackEvent, timeOf, type Story } from "./events.ts";
import { safeOutputsOf } from "./families.ts";
import { TURN_ROLLBACK_ON } from "./rollback.ts";
import { screenOf, type Screen } from "./screen.ts";
import { phaseOf } from "./statuses.ts";
import { settled } from "./steps.ts";
import { STACK_TYPE, type Deployed, type OperationVerb, type StackContext } from "./types.ts";

function entryOf(screen: Screen, event: Partial<StackEvent>): object {
  const {
    LogicalResourceId: logicalId,
    PhysicalResourceId: id,
    ResourceType: type,
    ResourceStatus: status,
  } = event;
  return {
    logicalId,
    physicalId: type === STACK_TYPE ? id : screen.id(logicalId, id),
    type,
    status,
  };
}

function reasonOf(screen: Screen, event: StackEvent): string | undefined {
  return screen.reason(
    isStackEvent(event) ? undefined : event.LogicalResourceId,
    event.ResourceStatusReason,
  );
}

/** What an update removed or replaced, by its clean-up. Without a change set, nothing else says. */
function removalsIn({ events }: Story, screen: Screen): Change[] {
  const lasting = events.filter((event) =>
    /^(CREATE|UPDATE)_COMPLETE$/.test(event.ResourceStatus ?? ""),
  );
  const gone = events.filter(
    (event) =>
      !isStackEvent(event) && /^DELETE_(COMPLETE|SKIPPED)$/.test(event.ResourceStatus ?? ""),
  );
  return gone.map(
    ({
      LogicalResourceId: path = "",
      PhysicalResourceId,
      ResourceType: type = "",
      ResourceStatus,
    }) => ({
      action: lasting.some(({ LogicalResourceId }) => LogicalResourceId === path)
        ? "replace"
        : "remove",
      path,
      type,
      id: screen.id(path, PhysicalResourceId),
      ...(ResourceStatus === "DELETE_SKIPPED" && { note: "the old one is retained" }),
    }),
  );
}

/**
 * The stack's resources and this operation's events. A create's events name every resource, which
 * spares a call.
 */
async function detailsOf(
  context: StackContext,
  stack: Deployed,
  { events }: Story,
  screen: Screen,
): Promise<Pick<KindResult, "details" | "warnings">> {
  const shown = events.map((event) => ({
    at: event.Timestamp?.toISOString(),
    ...entryOf(screen, event),
    reason: reasonOf(screen, event),
  }));
  const inside = events.filter((event) => !isStackEvent(event));
  if (stack.status === "DELETE_COMPLETE") return { details: { resources: [], events: shown } };
  if (stack.status === "CREATE_COMPLETE" && events[0]?.ResourceStatus === "CREATE_IN_PROGRESS") {
    return {
      details: {
        resources: [
          ...new Map(
            inside.map((event) => [event.LogicalResourceId, entryOf(screen, event)]),
          ).values(),
        ],
        events: shown,
      },
    };
  }
  try {
    return {
      details: {
        resources: (await resourcesOf(clientOf(context), stack.id)).map((resource) =>
          entryOf(screen, resource),
        ),
        events: shown,
      },
    };
  } catch (error) {
    if (isTransient(error)) throw error;
    return {
      details: { events: shown },
      warnings: [`Could not list the resources: ${failureOf(error).message}`],
    };
  }
}

/** `outcome` is undefined for a deletion. */
export async function success(
  context: StackContext,
  outcome: "created" | "updated" | undefined,
  stack: Deployed,
  story: Story,
): Promise<KindResult> {
  const screen = await screenOf(context, stack);
  const { details, warnings = [] } = await detailsOf(context, stack, story, screen);
  if (!outcome) return { outcome: "deleted", changed: true, id: stack.id, details };
  // An update ends well even when it gives up on removing what it replaced.
  const lastWords = new Map(
    story.events.map((event) => [`${event.LogicalResourceId} ${event.PhysicalResourceId}`, event]),
  );
  for (const event of lastWords.values()) {
    if (event.ResourceStatus !== "DELETE_FAILED") continue;
    const id = screen.id(event.LogicalResourceId, event.PhysicalResourceId);
    warnings.push(
      `${event.LogicalResourceId} (${id}) could not be deleted and is left behind: ${reasonOf(screen, event)}`,
    );
  }
  const changes = outcome === "updated" ? removalsIn(story, screen) : undefined;
  const result = {
    ...(await settled(context, stack, { outcome, unchangedBefore: timeOf(story.endEvent) })),
    changes,
    details,
    warnings,
  };
  if (!story.overtaken) return withOptionsLeft(context, stack, result);
  warnings.push("Another operation began after ours, so the outputs may be its.");
  return { ...result, fingerprint: undefined };
}

/**
 * An update may pass over the stack's own options. Without a fingerprint the ledger does not take
 * the stack to be as declared.
 */
export function withOptionsLeft(
  context: StackContext,
  stack: Deployed,
  result: KindResult,
): KindResult {
  const left = optionDifferences(context, stack, context.stepState?.carryover?.undoneTags).map(
    ({ path }) => path,
  );
  if (left.length === 0) return result;
  const warning = `CloudFormation left ${left.join(", ")} as it was. The next run tries again.`;
  return { ...result, fingerprint: undefined, warnings: [...(result.warnings ?? []), warning] };
}

export async function failure(
  context: StackContext,
  verb: OperationVerb,
  stack: Deployed,
  story: Story,
): Promise<KindResult> {
  const client = clientOf(context);
  const { events, endEvent } = story;
  const status = endEvent?.ResourceStatus ?? stack.status;
  const turn = events.findIndex(
    (event, index) =>
      index > 0 &&
      isStackEvent(event) &&
      /^(.*ROLLBACK|DELETE)_IN_PROGRESS$/.test(event.ResourceStatus ?? ""),
  );
  const [forward, back] =
    turn < 0 || verb === "delete" ? [events, []] : [events.slice(0, turn + 1), events.slice(turn)];
  const [screen, found, blocking] = await Promise.all([
    screenOf(context, stack),
    causesIn(client, forward, stack.name),
    causesIn(client, back, stack.name),
  ]);
  if (found.length === 0 && verb !== "delete") {
    const { OperationId } = events[0] ?? {};
    found.push(
      ...(await validationCauses(
        client,
        OperationId ? { OperationId } : { StackName: stack.id },
        stack.name,
        timeOf(events[0]),
      )),
    );
  }
  const [first, stuck] = [screen.causes(found), screen.causes(blocking)];
  const said = events
    .filter(isStackEvent)
    .flatMap(({ ResourceStatusReason: reason }) =>
      reason && reason !== "User Initiated" ? [reason] : [],
    );
  const why = first[0]
    ? `${first[0].path}: ${first[0].reason}`
    : (screen.reason(undefined, said[0]) ?? "it was stopped from outside");
  const undone =
    verb !== "delete" &&
    (status.endsWith("ROLLBACK_COMPLETE") ||
      (phaseOf(status) === "gone" && context.spec.onCreateFailure === "delete"));
  const error = {
    ...explain(verb, status, undone, `${stack.name}`, why, verb === "delete" ? first : stuck),
    causes: [...first, ...stuck],
  };
  const outputs =
    phaseOf(stack.status) === "gone" ? {} : await safeOutputsOf(client, stack, context);
  return {
    outcome: undone ? "rolled-back" : "failed",
    changed: true,
    id: stack.id,
    outputs,
    error,
    ...(await detailsOf(context, stack, story, screen)),
  };
}

function explain(
  verb: OperationVerb,
  status: string,
  undone: boolean,
  name: string,
  why: string,
  blockers: Cause[],
): Failure {
  const ids = logicalIdsOf(blockers).join(", ");
  if (undone)
    return {
      code: "StackRolledBack",
      message: `The ${verb} of ${name} was rolled back. ${why}`,
      hint: "Fix the cause and run it again.",
    };
  if (verb === "delete") {
    const hint = ids
      ? `Clear what blocks them and run it again, or leave them behind with retainResources: [${ids}].`
      : "Fix the cause and run it again.";
    return { code: "DeleteFailed", message: `${name} was not deleted. ${why}`, hint };
  }
  if (phaseOf(status) === "half-done" || phaseOf(status) === "gone") {
    const hint = isReplacementRefused(why)
      ? `${TURN_ROLLBACK_ON} The stack is then rolled back first.`
      : "Fix the cause and run it again: it goes on from what is there.";
    return {
      code: "StackFailed",
      message: `The ${verb} of ${name} failed, and it is in ${status}. ${why}`,
      hint,
    };
  }
  const hint =
    status === "UPDATE_ROLLBACK_FAILED"
      ? "Repair them and run it again: the rollback is continued first."
      : `Set retainResources: [${ids}] to start afresh.`;
  return {
    code: "RollbackStuck",
    message: `The ${verb} of ${name} failed, and its rollback is stuck on ${ids || status}. ${why}`,
    hint,
  };
}
