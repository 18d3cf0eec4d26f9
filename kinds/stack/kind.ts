import type { Kind } from "../../core/ports/kind.ts";
import type { Spec } from "../../core/manifest/resource.ts";
import type { StackSpec } from "./schema.ts";
import { act } from "./act.ts";
import { clientOf, describeStack } from "./api.ts";
import { discardChangeSet } from "./change-set.ts";
import { drift } from "./drift.ts";
import { safeOutputsOf } from "./families.ts";
import { load } from "./load.ts";
import { note } from "./intents.ts";
import { glance, readStack } from "./observe.ts";
import { plan } from "./plan.ts";
import { cancel, poll } from "./poll.ts";
import { screenOf } from "./screen.ts";
import { restorePolicy } from "./settings.ts";
import { holdsParameters } from "./statuses.ts";
import { survey } from "./list.ts";
import type { Memo, Notes, Sighting, StackContext, StackSource, StackStep } from "./types.ts";

/** After this long no read is still from before an operation, so the note of its start has no more use. */
const STALE_READ_MS = 5 * 60_000;

/** CloudFormation's refusal of a request can quote a secret that the request keeps. */
function screened(step: (context: StackContext) => Promise<StackStep>): typeof step {
  return (context) =>
    step(context).catch(async (error: unknown) => {
      if (!(error instanceof Error) || error.name !== "ValidationError") throw error;
      throw Object.assign(new Error((await screenOf(context)).reason(undefined, error.message)), { name: error.name });
    });
}

export const stack: Kind<Spec<StackSpec>, StackSource, Memo, Notes, Sighting> = {
  load,
  survey,
  glance,
  plan: screened(plan),
  act: screened(act),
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
      ? { id: deployed.id, outputs: await safeOutputsOf(clientOf(context), deployed, context) }
      : undefined;
  },

  async reveal(resource, ports) {
    return (await describeStack(clientOf({ ...resource, ports }), resource.place.name))?.outputs;
  },

  async tidy(context) {
    await restorePolicy(context);
    await discardChangeSet(context);
    const started = context.notes?.started;
    if (started && context.ports.clock.now() - started.startedAt > STALE_READ_MS) await note(context, { started: undefined });
  },
};
