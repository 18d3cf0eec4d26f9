import type { Step, Verb } from "../../core/ports/kind.ts";
import { FRUGAL_AFTER_ROUNDS, pollSeconds } from "../../core/policy/pacing.ts";
import { busy } from "../../core/policy/skips.ts";
import type { Deployment } from "./deployment.ts";
import type { DeployState } from "../../core/runs/deploy-state.ts";

const MAX_TOLD_CAUSES = 10;

/** The handler that carries a verb out. */
export function actorOf({ request }: Deployment, verb: Verb): DeployState["next"] {
  return request.resource.spec.kind === "vpc" ? "vpc-sync" : verb;
}

/** Turns what a kind wants next into the state machine's next state. */
export async function advance(deployment: Deployment, step: Exclude<Step<unknown>, { next: "propose" }>): Promise<DeployState> {
  const untidy = step.next === "plan" ? step.pause?.untidy : undefined;
  const state = (deployment.state = { ...deployment.state, memo: step.memo ?? deployment.state.memo, untidy });
  if (step.next === "finish") return deployment.end(step.ending);
  if (step.next === "act") return deployment.onward({ next: actorOf(deployment, step.verb) });
  if (step.next === "plan")
    return step.pause ? pause(deployment, step.pause.status, step.pause.seconds) : deployment.onward({ next: "plan" });
  const { request, ports } = deployment;
  const { mode, trigger } = request.options;
  const id = step.id ?? state.id;
  if (trigger === "sweep" && mode === "apply" && state.triedAt === undefined) return deployment.end(busy("An operation"));
  if (step.last && mode === "apply" && request.resource.spec.wait === false)
    return deployment.end({ outcome: "started", changed: true, id });
  await showProgress(deployment, step.status, id);
  // An event finds its run through the lock, which only `apply` holds.
  const wakeable = mode === "apply" && state.round <= FRUGAL_AFTER_ROUNDS;
  const watch = wakeable && step.watch && ports.wakeups.covers(step.watch) ? step.watch : undefined;
  const waiting = { id, watch, status: step.status, ...timer(state, step.seconds) };
  if (!step.rollback) return deployment.onward({ ...waiting, next: watch ? "wait-for-event" : "sleep" });
  const causes = deployment.redact(step.rollback.slice(0, MAX_TOLD_CAUSES));
  return deployment.onward({
    ...waiting,
    next: "rolling-back",
    rollback: causes.map((cause) => ({ ...cause, reason: cause.reason.slice(0, 2000) })),
  });
}

/** Plans again after a short while. */
export async function pause(deployment: Deployment, status: string, seconds?: number): Promise<DeployState> {
  await showProgress(deployment, status);
  const { state } = deployment;
  const next = timer(state, seconds);
  // What a plan waits for is usually ready within seconds.
  const eager = state.waits < 10 && state.round <= FRUGAL_AFTER_ROUNDS;
  return deployment.onward({ ...next, seconds: eager ? Math.ceil(seconds ?? 1) : next.seconds, next: "pause", status });
}

function timer({ waits, round }: DeployState, atLeast = 0): Pick<DeployState, "waits" | "seconds"> {
  return { waits: waits + 1, seconds: Math.max(Math.ceil(atLeast), pollSeconds(round > FRUGAL_AFTER_ROUNDS ? round : waits)) };
}

async function showProgress({ ports, subject, state }: Deployment, status: string, id?: string): Promise<void> {
  if (status !== state.status) await ports.notifier.tell({ type: "progress", status, id, ...subject });
}
