import { locateInAws } from "../../core/ports/aws-place.ts";
import type { Kind } from "../../core/ports/kind.ts";
import { act } from "./act.ts";
import { checkDeclaredOnce } from "./declared-twice.ts";
import { desiredOf } from "./desired.ts";
import { drift, plan, poll, quickCheck } from "./plan.ts";
import { outputNamesOf, outputsOf } from "./report.ts";
import { observe, type VpcTypes } from "./situation.ts";

/**
 * It has no `cancel`, since EC2 has nothing to call off. What was made stays, and the next run goes
 * on from it.
 */
export const vpc: Kind<VpcTypes> = {
  async load(spec, reader) {
    const desired = desiredOf(spec, (...path) => reader.at(...path));
    return { spec, source: null, outputNames: outputNamesOf(desired) };
  },

  locate: (resource, { aws }) => locateInAws(resource, aws),
  relate: checkDeclaredOnce,

  async read(context) {
    const { desired, network } = await observe(context);
    return network && { id: network.vpc.id, outputs: outputsOf(desired, network) };
  },

  quickCheck,
  plan,
  act,
  poll,
  drift,
};
