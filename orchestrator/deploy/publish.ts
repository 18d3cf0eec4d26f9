import { STORED } from "../../core/runs/request.ts";
import { succeeded, type Result } from "../../core/results/results.ts";
import type { Deployment } from "./deployment.ts";

/** Tells how one resource ended. `toldPlanId` is the plan that the run before asked approval for. */
export async function announce({ ports, request, subject }: Deployment, result: Result, toldPlanId?: string): Promise<void> {
  const { notifier, store } = ports;
  const { outcome, id, revision, planId, error, changes = [] } = result;
  const { repeat, trigger, mode } = request.options;
  if (outcome === "needs-approval" && planId) {
    const { origin } = request.resource;
    const again = origin ? { machine: "rollout", input: { manifest: origin.source } } : repeat;
    if (again) await store.put(STORED.approval(planId), again);
    const reason = result.reason ?? error?.message ?? "";
    if (trigger === "direct" || planId !== toldPlanId)
      await notifier.tell({ type: "approval-needed", planId, reason, changes, ...subject });
  }
  if (outcome && result.changed) await notifier.tell({ type: "resource-changed", outcome, id, revision, ...subject });
  if (result.drift === "drifted") await notifier.tell({ type: "drift-found", changes, ...subject });
  await notifier.tell({ type: "result", result, ...subject });
  if (request.parent || mode !== "apply" || !outcome) return;
  const problems = error ? [{ key: subject.key, ...error }] : [];
  await notifier.tell({
    type: "run-finished",
    run: subject.run,
    trigger,
    ok: succeeded(result),
    counts: { [outcome]: 1 },
    problems,
  });
}
