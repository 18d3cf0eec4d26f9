import { canonical } from "../../core/basics/digest.ts";
import type { Notes, StackContext } from "./types.ts";

/** Adds to or takes from the notes. Only `apply` keeps any. */
export async function note(context: StackContext, changes: Notes): Promise<void> {
  const merged = { ...context.notes, ...changes };
  const notes = Object.values(merged).some(Boolean) ? merged : undefined;
  if (context.mode === "apply" && canonical(notes) !== canonical(context.notes)) await context.remember(notes);
}
