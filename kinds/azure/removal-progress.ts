import { isMap } from "../../core/basics/digest.ts";
import type { Cause } from "../../core/basics/errors.ts";
import type { Arm } from "./arm.ts";
import { takenWith } from "./cascade.ts";
import type { AzureContext, AzureStep, RemovingGroupState, RemovingState } from "./context.ts";
import { orRefusal, Refused } from "./faults.ts";
import { shortId } from "./ids.ts";

// What deleting resources and deleting a group have in common.

/** How long a lock or a deny assignment may go on refusing after it was taken away. */
const PROTECTION_LAG_MS = 5 * 60_000;

export function deleted(id: string | undefined, warnings: string[] = []): AzureStep {
  return { next: "finish", result: { outcome: "deleted", changed: true, id, warnings } };
}

export function blocked(
  id: string | undefined,
  changed: boolean,
  message: string,
  causes: Cause[],
): AzureStep {
  const hint = "Remove the lock or the use that the causes name, then delete it again.";
  return {
    next: "finish",
    result: {
      outcome: "failed",
      changed,
      id,
      error: { code: "DeleteFailed", message, hint, causes },
    },
  };
}

/**
 * How a deletion that Azure accepted stands. It reports a failure either as a refusal or as a
 * status.
 */
export async function progressOf(
  arm: Arm,
  url: string,
): Promise<"running" | "ended" | { error: unknown }> {
  const reply = await orRefusal(arm.follow(url));
  if (reply instanceof Refused)
    return reply.status === 404 || reply.status === 403 ? "ended" : { error: reply.body };
  const status = isMap(reply.body) ? reply.body.status : undefined;
  if (status === "Failed" || status === "Canceled") return { error: reply.body };
  return reply.url || (typeof status === "string" && status !== "Succeeded") ? "running" : "ended";
}

export function isStillLifting(
  { ports }: AzureContext,
  { unprotectedAt = -Infinity }: RemovingState | RemovingGroupState,
  code = "",
): boolean {
  return (
    /^(ScopeLocked|DenyAssignment)/.test(code) &&
    ports.clock.now() - unprotectedAt < PROTECTION_LAG_MS
  );
}

/** Whether deleting these would take something that was attached after they were proposed. */
export async function takesMore(
  arm: Arm,
  ids: string[],
  { targets, taken = [] }: RemovingState | RemovingGroupState,
): Promise<boolean> {
  const proposed = new Set([...targets, ...taken]);
  return (await takenWith(arm, ids)).some(({ id }) => !proposed.has(shortId(id)));
}
