import type { Kind } from "../../core/ports/kind.ts";
import type { Spec } from "../../core/manifest/resource.ts";
import type { VpcSpec } from "./schema.ts";
import { act } from "./act.ts";
import { checkDeclaredOnce } from "./declared-twice.ts";
import { desiredOf } from "./desired.ts";
import type { Notes } from "./intents.ts";
import { drift, glance, plan, poll } from "./plan.ts";
import { outputNamesOf, outputsOf } from "./report.ts";
import { observe, type Memo } from "./situation.ts";

export const vpc: Kind<Spec<VpcSpec>, null, Memo, Notes, never> = {
  async load(spec, reader) {
    const desired = desiredOf(spec, (...path) => reader.at(...path));
    return { spec, source: null, outputNames: outputNamesOf(desired) };
  },

  async locate({ name, region, assumeRole }, { aws }) {
    const scope = { region, assumeRole };
    const [account, resolved] = await Promise.all([aws.account(scope), aws.region(scope)]);
    return { account, region: resolved, name };
  },

  relate: checkDeclaredOnce,

  async read(context) {
    const { desired, network } = await observe(context);
    return network && { id: network.vpc.id, outputs: outputsOf(desired, network) };
  },

  glance,
  plan,
  act,
  poll,
  drift,

  // EC2 has nothing to call off. What was made stays, and the next run goes on from it.
  cancel: async () => undefined,
};
