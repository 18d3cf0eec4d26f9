import { assertFilesCurrent } from "../resource/lock.ts";
import { checkApproval } from "./check-approval.ts";
import { deployStep } from "./deployment.ts";
import { stopped } from "./stopping.ts";

/**
 * Starts one change. `create`, `update`, `delete` and `vpc-sync` all run this, each with only the
 * rights of its own verb.
 */
export const act = deployStep(async (deployment) => {
  const [record, cancelled] = await Promise.all([
    deployment.record(),
    deployment.cancelRequested(),
  ]);
  deployment.assertWriter(record);
  if (cancelled) return deployment.finishWith(stopped(deployment, "cancelled"));
  await assertFilesCurrent(deployment.request, deployment.ports);
  const { kind, context } = await deployment.enter(record);
  if (context.mode !== "apply")
    throw new Error(`A run in the mode ${context.mode} cannot change anything`);
  const step = await kind.act(context);
  if (step.next !== "propose") deployment.carried.waits = 0;
  deployment.carried.started ||= step.next === "act" || (step.next === "wait" && !step.idle);
  return checkApproval(deployment, step, record);
});
