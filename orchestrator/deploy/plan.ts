import type { Failure } from "../../core/basics/errors.ts";
import type { Ending } from "../../core/ports/kind.ts";
import type { ResourceRecord } from "../../core/ports/records.ts";
import { advance, pause } from "./advance.ts";
import { deployStep, type Deployment } from "./deployment.ts";
import { weigh } from "./check-approval.ts";
import { claim } from "../resource/lock.ts";
import type { DeployState } from "../../core/runs/deploy-state.ts";
import { reasonToStop, stopped, type Why } from "./stopping.ts";
import { busy } from "../../core/policy/skips.ts";

/** About two minutes. */
const MAX_UNTIDY_WAITS = 60;

/** Takes the lock, observes the resource and decides. */
export const handler = deployStep(async (deployment) => {
  const { ports, request, state, identity } = deployment;
  const why = await reasonToStop(deployment);
  if (why) return stop(deployment, why);
  if (request.options.mode !== "apply") return decide(deployment, await deployment.record());

  // A run that has planned under the lock never takes it again: whoever had it in between may have changed anything.
  const planned = state.memo !== undefined;
  const record = planned ? await deployment.record() : await claim(identity, state, request, ports);
  if (planned) deployment.assertWriter(record);
  if (record.lock?.run === state.run) return decide(deployment, record);
  if (request.options.trigger === "sweep") return deployment.end(busy(String(record.lock?.run)));
  return pause(deployment, `waiting for ${record.lock?.run}`);
});

async function stop(deployment: Deployment, why: Why): Promise<DeployState> {
  if (deployment.state.untidy && deployment.state.waits < MAX_UNTIDY_WAITS) {
    const { kind, context } = await deployment.enter(await deployment.record());
    const step = await kind.plan(context);
    if (step.next === "plan" && step.pause?.untidy) return advance(deployment, step);
  }
  return deployment.end(stopped(deployment, why));
}

async function decide(deployment: Deployment, record: ResourceRecord): Promise<DeployState> {
  const { kind, context } = await deployment.enter(record);
  const drifting = context.mode === "drift";
  if (context.unknown.length > 0) {
    const deployed = await kind.read(context);
    const reason = `It depends on values that are not known yet: ${context.unknown.join(", ")}.`;
    if (drifting && !deployed) return deployment.end({ drift: "absent", changed: false });
    if (drifting) return deployment.end({ ...deployed, drift: "unknown", changed: false, reason });
    if (deployed) return deployment.end({ id: deployed.id, action: "unknown", changed: false, changes: [], reason });
  }
  const step = await (drifting ? kind.drift(context) : kind.plan(context));
  if (step.next === "propose") return weigh(deployment, step, record);
  if (step.next === "finish" && drifting && step.ending.drift !== "absent")
    step.ending.outputs ??= (await kind.read(context))?.outputs;
  if (step.next === "finish" && step.ending.drift === "unknown") step.ending.error ??= driftUnknown(step.ending);
  return advance(deployment, step);
}

/** A check that could not be made is a failure. Otherwise it would look like "no drift", every day. */
function driftUnknown({ reason, warnings = [] }: Ending): Failure {
  const message = ["It is not known whether it has drifted.", reason, ...warnings].filter(Boolean).join(" ");
  const hint = "Check again once it is at rest. Detection needs the right to read each resource: installed, give --drift-policy.";
  return { code: "DriftUnknown", message, hint };
}
