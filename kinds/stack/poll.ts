import { CancelUpdateStackCommand } from "@aws-sdk/client-cloudformation";
import { refusal } from "../../core/basics/errors.ts";
import { TOKEN_PREFIX } from "../../core/ports/stack-statuses.ts";
import { clientOf, describeStack, fingerprintOf, unless } from "./api.ts";
import { causesIn, logicalIdsOf } from "./causes.ts";
import { hasMoved, isMissingStack, isTokenUsed } from "./error-texts.ts";
import { isStackEvent, storyOf, type Story } from "./events.ts";
import { note } from "./intents.ts";
import { screenOf } from "./screen.ts";
import { applySettings, restorePolicy } from "./settings.ts";
import { isBusy, phaseOf } from "./statuses.ts";
import { carried, waitOn } from "./steps.ts";
import type { Deployed, Memo, Operation, StackContext, StackStep } from "./types.ts";
import { failure, success } from "./verdict.ts";

/** About five minutes of timed polls. */
const MAX_DOUBTS = 100;
/** After an event that no read bears out, this many timed polls follow before the next event is awaited. */
const POLLS_AFTER_EVENT = 3;

const SUCCESS = {
  create: "CREATE_COMPLETE",
  update: "UPDATE_COMPLETE",
  delete: "DELETE_COMPLETE",
  continue: "UPDATE_ROLLBACK_COMPLETE",
};

export async function poll(context: StackContext): Promise<StackStep> {
  const { memo = {}, woken } = context;
  const { operation, stackId = "" } = memo;
  const client = clientOf(context);
  const read = (): Promise<Story | undefined> =>
    operation ? unless(isMissingStack, storyOf(client, stackId, operation)) : Promise.resolve(undefined);
  const [stack, early] = await Promise.all([describeStack(client, stackId), woken ? read() : undefined]);
  if (!operation)
    return stack && isBusy(stack.status) ? goOnWaiting(context, stack.status) : { next: "plan", memo: carried(memo) };
  const news = !stack || !isBusy(stack.status) || (phaseOf(stack.status) === "rolling-back" && !memo.toldRollback);
  const story = early ?? (news ? await read() : undefined);
  if (stack?.status === "DELETE_COMPLETE" && operation.verb === "delete")
    return conclude(context, operation, stack, story ?? { events: [], overtaken: false });
  if (stack && story?.ending)
    return isCurrent(stack, story, operation) ? conclude(context, operation, stack, story) : doubt(context);
  if (!stack || !isBusy(stack.status)) return doubt(context);
  const undoing = story?.events.some((event) => isStackEvent(event) && phaseOf(event.ResourceStatus) === "rolling-back");
  if (!story || !undoing || memo.toldRollback || operation.verb === "continue") return goOnWaiting(context, stack.status);
  const rollback = (await screenOf(context, stack)).causes(await causesIn(client, story.events, stack.name));
  return { ...waitOn(context, { ...memo, toldRollback: true, doubts: 0 }, stack.status), rollback };
}

/** Whether the description is from after the operation's end. Outputs are taken from it. */
function isCurrent(stack: Deployed, { ending, overtaken }: Story, operation: Operation): boolean {
  const fresh = stack.changedAt > operation.after || ending?.ResourceStatus !== SUCCESS[operation.verb];
  return fresh && (overtaken || stack.status === ending?.ResourceStatus);
}

function goOnWaiting(context: StackContext, status: string): StackStep {
  const { memo = {}, woken } = context;
  const doubts = woken ? 1 : memo.doubts && memo.doubts < POLLS_AFTER_EVENT ? memo.doubts + 1 : 0;
  const step = waitOn(context, { ...memo, doubts }, status);
  return doubts > 0 ? { ...step, watch: undefined } : step;
}

/** The reads disagree with each other, or with what we did. No further event will come, so a timer is used. */
function doubt({ memo = {}, place }: StackContext): StackStep {
  const doubts = (memo.doubts ?? 0) + 1;
  if (doubts > MAX_DOUBTS) {
    const message = `CloudFormation's reads of ${place.name} never showed how our operation ended`;
    throw refusal("Unconfirmed", message, "Look at the stack's events, then run it again.");
  }
  return { next: "wait", memo: { ...memo, doubts }, status: "confirming" };
}

async function conclude(context: StackContext, operation: Operation, stack: Deployed, story: Story): Promise<StackStep> {
  const { memo = {}, spec } = context;
  const { verb } = operation;
  const good = verb === "delete" ? stack.status === SUCCESS.delete : story.ending?.ResourceStatus === SUCCESS[verb];
  await restorePolicy(context);
  await note(context, { started: undefined, ...(memo.changeSet ? {} : { changeSet: undefined }) });
  const again = (more: Memo): StackStep => ({ next: "plan", memo: { ...carried(memo), ...more } });
  if (verb === "continue") return again({ rollbackContinued: true, did: good ? "updated" : memo.did });
  if (!good && verb === "delete" && stack.status === "DELETE_FAILED" && !memo.retain) {
    const blockers = logicalIdsOf(await causesIn(clientOf(context), story.events, stack.name));
    if (blockers.length > 0 && blockers.every((id) => spec.retainResources?.includes(id))) {
      return {
        next: "act",
        verb: "delete",
        memo: { ...memo, step: "delete", retain: blockers, fingerprint: fingerprintOf(stack), operation: undefined },
      };
    }
  }
  if (!good) return { next: "finish", ending: await failure(context, verb, stack, story) };
  if (memo.settings) await applySettings(context, stack.id);
  const outcome = verb === "delete" ? undefined : verb === "create" || memo.did === "created" ? "created" : "updated";
  if (memo.planAgain) return again({ did: outcome });
  return { next: "finish", ending: await success(context, outcome, stack, story) };
}

/** Only an update can be cancelled, and only our own may be. */
export async function cancel(context: StackContext): Promise<StackStep | undefined> {
  const { memo = {}, stepId } = context;
  const { operation, stackId: StackName = "" } = memo;
  if (operation?.verb !== "update") return undefined;
  const client = clientOf(context);
  const { events, ending } = await storyOf(client, StackName, operation);
  if (events.length === 0) return undefined;
  const command = new CancelUpdateStackCommand({ StackName, ClientRequestToken: `${TOKEN_PREFIX}cancel-${stepId}` });
  if (!ending) await unless((error) => hasMoved(error) || isTokenUsed(error), client.send(command));
  return { next: "wait", memo: { ...memo, toldRollback: true, doubts: 0 }, status: "cancelling" };
}
