import { canonical } from "../../core/basics/digest.ts";
import type { PendingIntents, StackContext } from "./types.ts";

/** Adds to or takes from the pending intents. Only `apply` keeps any. */
export async function updatePending(context: StackContext, changes: PendingIntents): Promise<void> {
  const merged = { ...context.pending, ...changes };
  const pending = Object.values(merged).some(Boolean) ? merged : undefined;
  if (context.mode === "apply" && canonical(pending) !== canonical(context.pending))
    await context.savePending(pending);
}
