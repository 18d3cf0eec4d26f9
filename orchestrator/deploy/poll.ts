import { failureOf, isTransient, StackhandError } from "../../core/basics/errors.ts";
import { CANCEL_GRACE_MINUTES } from "../../core/policy/pacing.ts";
import type { StepContext } from "../../core/ports/kind-context.ts";
import type { Step } from "../../core/ports/kind-step.ts";
import type { Kind } from "../../core/ports/kind.ts";
import { succeeded, type KindResult } from "../../core/results/results.ts";
import type { DeployState, StopReason } from "../../core/runs/deploy-state.ts";
import { assertHolder, SUPERSEDED } from "../resource/lock.ts";
import { advance, stoppingIn, wait } from "./advance.ts";
import { checkApproval } from "./check-approval.ts";
import { deployStep, type Deployment } from "./deployment.ts";
import { MAY_STILL_WORK, reasonToStop, stopped } from "./stopping.ts";

/** Looks at the running operation, and cancels it at the deadline or on request. */
export const poll = deployStep(async (deployment) => {
  const { state, request, ports } = deployment;
  const stopping = stoppingIn(state);
  const [record, why] = await Promise.all([
    deployment.record(),
    stopping?.why ?? reasonToStop(deployment),
  ]);
  if (request.options.mode === "apply") assertHolder(record, state.run);
  const { kind, context } = await deployment.enter(record);
  const step = await look(kind, context, state);
  if (!why) return checkApproval(deployment, step, record);

  deployment.carried.stepState = step.stepState ?? state.stepState;
  if (step.next === "finish")
    return stopping ? afterCancel(deployment, why, step.result) : advance(deployment, step);
  if (step.next !== "wait") return deployment.finishWith(stopped(deployment, why));
  if (!stopping && !step.rollback)
    return cancel(deployment, why, kind, { ...context, stepState: step.stepState });
  const hasWaitedEnough =
    stopping && ports.clock.now() >= stopping.since + CANCEL_GRACE_MINUTES * 60_000;
  return hasWaitedEnough && !step.rollback
    ? deployment.finishWith(stopped(deployment, why, "still working"))
    : wait(deployment, step);
});

/** A failed read is not a failed deployment. */
async function look(
  kind: Kind,
  context: StepContext,
  { stepState, status, started }: DeployState,
): Promise<Step> {
  try {
    return await kind.poll(context);
  } catch (error) {
    if (isTransient(error)) return { next: "wait", stepState, status };
    const failure = failureOf(error);
    if (failure.code === SUPERSEDED || !started) throw error;
    throw new StackhandError({ ...failure, message: `${failure.message} (${MAY_STILL_WORK})` });
  }
}

async function cancel(
  deployment: Deployment,
  why: StopReason,
  kind: Kind,
  context: StepContext,
): Promise<DeployState> {
  // Nobody asked for the default deadline, so it must not roll anything back.
  const isAsked = why === "cancelled" || context.spec.timeoutMinutes !== undefined;
  const step = isAsked && context.mode === "apply" ? await kind.cancel?.(context) : undefined;
  if (step?.next === "finish") return afterCancel(deployment, why, step.result);
  if (step?.next !== "wait")
    return deployment.finishWith(stopped(deployment, why, "still working"));
  Object.assign(deployment.carried, { stepState: step.stepState, waits: 0 });
  return wait(deployment, step, { why, since: deployment.ports.clock.now() });
}

/** An operation that succeeded before the cancellation reached it has succeeded. */
function afterCancel(
  deployment: Deployment,
  why: StopReason,
  result: KindResult,
): Promise<DeployState> {
  return deployment.finishWith(succeeded(result) ? result : stopped(deployment, why, result));
}
