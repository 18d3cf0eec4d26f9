import { digest } from "../../core/basics/digest.ts";
import { NO_DEPLOYMENT, type Arm } from "./arm.ts";
import { basisOf, EMPTY_TEMPLATE, TAG, type Deployed } from "./deployment.ts";
import { orRefusal, Refused, unlessAbsent } from "./faults.ts";
import { DEPLOYMENT_TYPE } from "./ids.ts";

// Another tool's update of a stack may keep all that we wrote on it. And a stack names what it
// detached until its next update, while someone may use such a name again. So an empty deployment
// in the history notes which update was ours, and whether its leftovers have been deleted.

/** `untraced` means that the note is missing, as when Azure has trimmed the history. */
export type Provenance = "ours" | "ours-pruned" | "foreign" | "untraced";

/** Starts the token of the update that empties a stack before its removal. */
export const RELEASE = "release-";

export function noteId(arm: Arm): string {
  const name = `stackhand-note-${digest(arm.recordId.toLowerCase(), 12)}`;
  return `${arm.scopeId}/providers/${DEPLOYMENT_TYPE}/${name}`;
}

/** False if the note before it is still being written. */
export async function writeNote(
  arm: Arm,
  stack: Deployed,
  { isPruned = false } = {},
): Promise<boolean> {
  const note = {
    location: arm.isGroup ? undefined : stack.location,
    tags: {
      [TAG.noted]: stack.tags?.[TAG.token] ?? "",
      [TAG.update]: basisOf(stack),
      ...(isPruned && { [TAG.pruned]: "true" }),
    },
    properties: { mode: "Incremental" as const, template: EMPTY_TEMPLATE },
  };
  const reply = await orRefusal(arm.deployRecord(note, noteId(arm)));
  if (!(reply instanceof Refused)) return true;
  if (reply.failure.code === "DeploymentActive") return false;
  throw reply;
}

/** Whose the stack's latest update is. */
export async function provenanceOf(arm: Arm, stack: Deployed): Promise<Provenance> {
  const token = stack.tags?.[TAG.token];
  if (token === undefined) return "foreign";
  if (token.startsWith(RELEASE)) return "ours";
  const note = await unlessAbsent(arm.deploymentAt(noteId(arm)), NO_DEPLOYMENT);
  if (!note) return "untraced";
  // The run that sent the update died before it could note it.
  if (note.tags?.[TAG.noted] !== token) return "ours";
  if (note.tags[TAG.update] !== basisOf(stack)) return "foreign";
  return note.tags[TAG.pruned] ? "ours-pruned" : "ours";
}
