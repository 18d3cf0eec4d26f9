import type { Kind } from "../../core/kind.ts";
import type { Spec } from "../../core/manifest/schema.ts";
import type { StackSpec } from "../../core/manifest/stack.ts";
import { act } from "./act.ts";
import { clientOf } from "./api.ts";
import { discardChangeSet } from "./change-set.ts";
import { drift } from "./drift.ts";
import { load } from "./load.ts";
import { note } from "./notes.ts";
import { glance, readStack } from "./observe.ts";
import { safeOutputsOf } from "./outputs.ts";
import { plan } from "./plan.ts";
import { cancel, poll } from "./poll.ts";
import { restorePolicy } from "./settings.ts";
import { holdsParameters } from "./statuses.ts";
import { survey } from "./survey.ts";
import type { Memo, Notes, Sighting, StackSource } from "./types.ts";

/** After this long no read is still from before an operation, so the note of its start has no more use. */
const STALE_READ_MS = 5 * 60_000;

export const stack: Kind<Spec<StackSpec>, StackSource, Memo, Notes, Sighting> = {
  load,
  survey,
  glance,
  plan,
  act,
  poll,
  cancel,
  drift,

  async locate(spec, { aws }) {
    const region = await aws.region(spec);
    return { account: await aws.account(spec), region, name: spec.name };
  },

  async read(context) {
    const deployed = await readStack(context);
    return deployed && holdsParameters(deployed.status)
      ? { id: deployed.id, outputs: await safeOutputsOf(clientOf(context), deployed) }
      : undefined;
  },

  async tidy(context) {
    await restorePolicy(context);
    await discardChangeSet(context);
    const started = context.notes?.started;
    if (started && context.ports.clock.now() - started.startedAt > STALE_READ_MS) await note(context, { started: undefined });
  },
};
