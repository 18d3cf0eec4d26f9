import { badInput, refusal } from "../../core/basics/errors.ts";
import type { Desired, TagEdits } from "./desired.ts";
import type { Matches } from "./match.ts";
import { NAME_TAG, nameOf, type Network, type Part } from "./network.ts";
import type { Past } from "./tags.ts";
import type { Pending, Ref, Worklist } from "./tasks.ts";

/** What each section's difference is worked out from, and written to. */
export interface Draft {
  desired: Desired;
  /** Undefined when the VPC has yet to be made. */
  network: Network | undefined;
  matches: Matches;
  past: Past;
  work: Worklist;
  vpcId: Ref;
}

/** A part that the network will have, and the task after which it can be used. */
export interface Usable {
  id: Ref;
  ready?: Pending;
}

/** The manifest does not fit what is deployed. */
export function misfit({ desired }: Pick<Draft, "desired">, problem: string, hint: string): never {
  throw badInput("InvalidNetwork", `${desired.at()}: ${problem}`, hint);
}

export function ownedByStack(id: string, stack: string): Error {
  return refusal(
    "OwnedByStack",
    `${id} belongs to the stack ${stack}.`,
    "Change or delete it through that stack.",
  );
}

/**
 * The edits that give a deployed part its name. Adopting one that already bears the name writes
 * nothing.
 */
export function naming(part: Part, name: string | undefined, tags: TagEdits): TagEdits {
  if (name === undefined || name === part.id) return tags;
  const edits: TagEdits = { Name: name, ...tags };
  const isStale = NAME_TAG in part.tags && nameOf(part) !== name;
  return isStale || edits.Name !== name ? { ...edits, [NAME_TAG]: name } : edits;
}
