import { failureOf, isTransient, StackhandError } from "../../core/basics/errors.ts";
import type { Kind, Step } from "../../core/ports/kind.ts";
import { CANCEL_GRACE_MINUTES } from "../../core/policy/pacing.ts";
import { succeeded } from "../../core/results/results.ts";
import { advance } from "./advance.ts";
import type { KindContext } from "../resource/context.ts";
import { deployStep, type Deployment } from "./deployment.ts";
import { weigh } from "./check-approval.ts";
import { assertHolder, SUPERSEDED } from "../resource/lock.ts";
import type { DeployState } from "../../core/runs/deploy-state.ts";
import { reasonToStop, stopped, type Why } from "./stopping.ts";

/** Looks at the running operation, and cancels it at the deadline or on request. */
export const handler = deployStep(async (deployment) => {
  const { state, request, ports } = deployment;
  const [record, why] = await Promise.all([deployment.record(), state.stop?.why ?? reasonToStop(deployment)]);
  if (request.options.mode === "apply") assertHolder(record, state.run);
  const { kind, context } = await deployment.enter(record);
  const step = await look(kind, context, state);
  if (step.next === "finish" && why && state.stop && !succeeded(step.ending))
    return deployment.end(stopped(deployment, why, step.ending));
  if (step.next === "finish" || (step.next === "wait" && step.rollback)) return advance(deployment, step);
  if (!why) return step.next === "propose" ? weigh(deployment, step, record) : advance(deployment, step);

  deployment.state = { ...state, memo: step.memo };
  if (step.next !== "wait") return deployment.end(stopped(deployment, why));
  if (!state.stop) return cancel(deployment, why, kind, { ...context, memo: step.memo });
  const patient = ports.clock.now() < state.stop.at + CANCEL_GRACE_MINUTES * 60_000;
  return patient ? advance(deployment, step) : deployment.end(stopped(deployment, why, "still working"));
});

/** A failed read is not a failed deployment. */
async function look(kind: Kind, context: KindContext, state: DeployState): Promise<Step<unknown>> {
  try {
    return await kind.poll(context);
  } catch (error) {
    if (isTransient(error)) return { next: "wait", memo: state.memo, status: state.status ?? "waiting" };
    const failure = failureOf(error);
    if (failure.code === SUPERSEDED || !state.started) throw error;
    throw new StackhandError({ ...failure, message: `${failure.message} (The cloud may still be working on it.)` });
  }
}

async function cancel(deployment: Deployment, why: Why, kind: Kind, context: KindContext): Promise<DeployState> {
  // Nobody asked for the default deadline, so it must not roll anything back.
  const asked = context.mode === "apply" && (why === "cancelled" || context.spec.timeoutMinutes !== undefined);
  const step = asked ? await kind.cancel(context) : undefined;
  if (step?.next === "finish")
    return deployment.end(succeeded(step.ending) ? step.ending : stopped(deployment, why, step.ending));
  if (step?.next !== "wait") return deployment.end(stopped(deployment, why, "still working"));
  deployment.state = { ...deployment.state, stop: { why, at: deployment.ports.clock.now() }, waits: 0 };
  return advance(deployment, step);
}
