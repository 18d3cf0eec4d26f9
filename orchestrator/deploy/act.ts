import { advance } from "./advance.ts";
import { deployStep } from "./deployment.ts";
import { weigh } from "./check-approval.ts";
import { assertFilesCurrent } from "../resource/lock.ts";
import { stopped } from "./stopping.ts";

/** Starts one change. `create`, `update`, `delete` and `vpc-sync` all run this, each with only the rights of its own verb. */
export const act = deployStep(async (deployment) => {
  const [record, cancelled] = await Promise.all([deployment.record(), deployment.cancelRequested()]);
  deployment.assertWriter(record);
  if (cancelled) return deployment.end(stopped(deployment, "cancelled"));
  await assertFilesCurrent(deployment.request, deployment.ports);
  const { kind, context } = await deployment.enter(record);
  const step = await kind.act(context);
  if (step.next === "propose") return weigh(deployment, step, record);
  const started = deployment.state.started === true || (step.next === "wait" && !step.idle) || step.next === "act";
  deployment.state = { ...deployment.state, started, waits: 0 };
  return advance(deployment, step);
});
