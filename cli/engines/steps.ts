import type { StepName } from "../../statemachines/language.ts";
import type { Handler } from "../../adapters/handler.ts";

/** The handler behind each task. One that a run never reaches is never loaded. */
export const STEPS: Record<StepName, () => Promise<{ handler: Handler }>> = {
  prepare: () => import("../../orchestrator/deploy/prepare.ts"),
  plan: () => import("../../orchestrator/deploy/plan.ts"),
  create: () => import("../../functions/create.ts"),
  update: () => import("../../functions/update.ts"),
  delete: () => import("../../functions/delete.ts"),
  "vpc-sync": () => import("../../functions/vpc-sync.ts"),
  wait: () => import("../../functions/wait.ts"),
  poll: () => import("../../orchestrator/deploy/poll.ts"),
  "tell-rollback": () => import("../../functions/tell-rollback.ts"),
  finish: () => import("../../orchestrator/deploy/finish.ts"),
  fail: () => import("../../functions/fail.ts"),
  describe: () => import("../../orchestrator/describe.ts"),
  survey: () => import("../../orchestrator/rollout/load-rollout.ts"),
  gather: () => import("../../orchestrator/bucket/scan-bucket.ts"),
  dispatch: () => import("../../orchestrator/rollout/dispatch.ts"),
  conclude: () => import("../../orchestrator/rollout/finish.ts"),
};
