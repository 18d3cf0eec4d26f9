import { DEFAULT_TIMEOUT_MINUTES } from "../../core/policy/pacing.ts";
import type { KindResult } from "../../core/results/results.ts";
import type { StopReason } from "../../core/runs/deploy-state.ts";
import type { Deployment } from "./deployment.ts";

export const MAY_STILL_WORK = "The cloud may still be working on it.";

const ERRORS = {
  cancelled: { code: "Cancelled", hint: "Run it again when you want it applied." },
  "timed-out": {
    code: "TimedOut",
    hint: "Raise timeoutMinutes, or find what is slow, and run it again.",
  },
};

function minutesOf({ request }: Deployment): number {
  return request.resource.spec.timeoutMinutes ?? DEFAULT_TIMEOUT_MINUTES;
}

export async function reasonToStop(deployment: Deployment): Promise<StopReason | undefined> {
  const { state, ports } = deployment;
  if (await deployment.cancelRequested()) return "cancelled";
  return ports.clock.now() >= (state.decidedAt ?? state.startedAt) + minutesOf(deployment) * 60_000
    ? "timed-out"
    : undefined;
}

/**
 * The result of a run that was stopped. `seen` is how its operation then ended, if that was
 * followed.
 */
export function stopped(
  deployment: Deployment,
  why: StopReason,
  seen?: KindResult | "still working",
): KindResult {
  const first =
    why === "cancelled"
      ? "The run was cancelled."
      : `It did not finish within ${minutesOf(deployment)} minutes.`;
  const { code, hint } = ERRORS[why];
  if (seen === "still working") {
    const error = {
      code,
      message: `${first} ${MAY_STILL_WORK}`,
      hint: "Run it again to follow it to its end.",
    };
    return { outcome: why, changed: false, error };
  }
  const message = [first, seen?.error?.message].filter(Boolean).join(" ");
  return { changed: false, ...seen, outcome: why, error: { ...seen?.error, code, message, hint } };
}
