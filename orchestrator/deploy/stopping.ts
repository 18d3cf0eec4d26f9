import type { Ending } from "../../core/ports/kind.ts";
import { DEFAULT_TIMEOUT_MINUTES } from "../../core/policy/pacing.ts";
import type { Deployment } from "./deployment.ts";

export type Why = "timed-out" | "cancelled";

function minutesOf({ request }: Deployment): number {
  return request.resource.spec.timeoutMinutes ?? DEFAULT_TIMEOUT_MINUTES;
}

export async function reasonToStop(deployment: Deployment): Promise<Why | undefined> {
  const { state, ports } = deployment;
  if (await deployment.cancelRequested()) return "cancelled";
  return ports.clock.now() >= (state.triedAt ?? state.startedAt) + minutesOf(deployment) * 60_000 ? "timed-out" : undefined;
}

/** The ending of a run that was stopped. `seen` is how its operation then ended, if that was followed. */
export function stopped(deployment: Deployment, why: Why, seen?: Ending | "still working"): Ending {
  const first = why === "cancelled" ? "The run was cancelled." : `It did not finish within ${minutesOf(deployment)} minutes.`;
  const code = why === "cancelled" ? "Cancelled" : "TimedOut";
  const hint =
    why === "cancelled"
      ? "Run it again when you want it applied."
      : "Raise timeoutMinutes, or find what is slow, and run it again.";
  if (seen === "still working") {
    const error = {
      code,
      message: `${first} The cloud may still be working on it.`,
      hint: "Run it again to follow it to its end.",
    };
    return { outcome: why, changed: false, error };
  }
  const message = [first, seen?.error?.message].filter(Boolean).join(" ");
  return { changed: false, ...seen, outcome: why, error: { ...seen?.error, code, message, hint } };
}
