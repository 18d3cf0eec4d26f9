import { refusal } from "../../core/errors.ts";
import type { Ending } from "../../core/kind.ts";
import { clientOf, describeStack, fingerprintOf, nameIn } from "./api.ts";
import { STACK_SET_INSTANCE } from "./error-texts.ts";
import { storyOf } from "./events.ts";
import { declaresSettings } from "./settings.ts";
import { isBusy, phaseOf } from "./statuses.ts";
import { settled } from "./steps.ts";
import type { Deployed, StackContext } from "./types.ts";

/** The live stack of the resource's name, read now. */
export async function readStack(context: StackContext): Promise<Deployed | undefined> {
  const { applied, place } = context;
  const client = clientOf(context);
  // "No such stack" may be a stale answer about one that we know of.
  const stack = (await describeStack(client, place.name)) ?? (applied?.id ? await describeStack(client, applied.id) : undefined);
  return stack && phaseOf(stack.status) !== "gone" ? stack : undefined;
}

export function assertOurs({ name, rootId }: Deployed): void {
  const stackSet = STACK_SET_INSTANCE.exec(name)?.[1];
  const owner = rootId ? `the stack ${nameIn(rootId)}` : stackSet && `the stack set ${stackSet}`;
  if (owner) throw refusal("OwnedByAnother", `${name} belongs to ${owner}`, `Change ${owner} instead.`);
}

/** Whether a description is from before something that we know has happened. */
export async function isStale(context: StackContext, stack: Deployed): Promise<boolean> {
  const { applied, notes } = context;
  if (applied?.id === stack.id && stack.changedAt < Number.parseInt(applied.fingerprint ?? "0", 10)) return true;
  const started = notes?.started;
  if (!started || isBusy(stack.status) || (started.verb === "update" && stack.changedAt > started.after)) return false;
  const { events, ending, overtaken } = await storyOf(clientOf(context), stack.id, started);
  if (events.length === 0 || overtaken) return false;
  return ending?.ResourceStatus !== stack.status || (started.verb === "update" && stack.status === "UPDATE_COMPLETE");
}

/** Whether the ledger alone shows that template and parameters are deployed as declared. */
export function isAsApplied({ applied, revision, thorough, opaque, source }: StackContext, stack: Deployed): boolean {
  const canMoveUnseen = thorough && (opaque || source.moves);
  return applied?.revision === revision && applied.fingerprint === fingerprintOf(stack) && !canMoveUnseen;
}

export async function glance(context: StackContext): Promise<Ending | undefined> {
  if (context.thorough && declaresSettings(context)) return undefined;
  const stack = context.sighting ?? (await readStack(context));
  return stack && isAsApplied(context, stack) ? settled(context, stack) : undefined;
}
