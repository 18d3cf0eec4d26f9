import { deployStep } from "../orchestrator/deploy/deployment.ts";

/** Says at once that our operation is rolling back, and why. The run then goes on waiting. */
export const handler = deployStep(async (deployment) => {
  const { ports, state, subject } = deployment;
  await ports.notifier.tell({ type: "rollback-started", causes: state.rollback ?? [], ...subject });
  return deployment.onward({ next: state.watch ? "wait-for-event" : "sleep" });
});
