import { judge, lossKey } from "../../core/policy/approval.ts";
import { isSpent } from "../../core/policy/newest-request.ts";
import type { Step } from "../../core/ports/kind.ts";
import type { ResourceRecord } from "../../core/ports/records.ts";
import { STORED } from "../../core/runs/request.ts";
import { revisionsOf } from "../../core/policy/revision.ts";
import { actorOf } from "./advance.ts";
import type { Deployment } from "./deployment.ts";
import { amend } from "../resource/lock.ts";
import type { Accepted, DeployState } from "../../core/runs/deploy-state.ts";

const STALE = {
  code: "StalePlan",
  message: "The approved plan no longer fits: the declaration or the deployed resource has moved since it was made.",
  hint: "Review these changes, and approve the new plan id.",
};

/** Reports a proposal, holds it for approval, or lets it go ahead. Every change of every kind passes through here. */
export async function weigh(
  deployment: Deployment,
  { proposal, memo }: Extract<Step<unknown>, { next: "propose" }>,
  record: ResourceRecord,
): Promise<DeployState> {
  const { ports, request, identity } = deployment;
  const { options, resource } = request;
  const state = (deployment.state = { ...deployment.state, memo });
  const { action, id, parameters, warnings, outputs } = proposal;
  const changes = deployment.redact(proposal.changes);
  const tried = state.triedAt !== undefined;
  const { revision } = revisionsOf(request);
  const fromBucket = options.trigger !== "direct";
  if (action === "delete" && fromBucket && isSpent(record, revision) && !tried) {
    const reason = "state: absent has been carried out already. What has this name now came later, and is left alone.";
    return deployment.end({ outcome: "unchanged", changed: false, reason });
  }
  const earlier = tried ? await ports.store.get<Accepted>(STORED.proposal(state.run)) : undefined;
  const { planId, reason, approval } = judge({
    // A physical id can hold a secret, and the plan id is a digest of the losses.
    proposal: { ...proposal, changes },
    identity,
    revision,
    allowDestroy: fromBucket && !ports.installation?.allowDestroyInUploads ? false : resource.spec.allowDestroy,
    options,
    record,
    tried,
    started: state.started === true,
    approvedLosses: earlier?.losses ?? [],
  });
  const shown = { changed: false, id, changes, parameters, warnings, reason };
  if (options.mode !== "apply") return deployment.end({ ...shown, action, outputs, planId: reason && planId });
  if (approval === "stale") return deployment.end({ ...shown, outcome: "needs-approval", planId, error: STALE });
  if (reason && approval === "none") return deployment.end({ ...shown, outcome: "needs-approval", planId });

  const losses = [...(earlier?.losses ?? []), ...changes.filter((change) => change.destructive).map(lossKey)];
  const accepted: Accepted = {
    changes: proposal.continues && earlier ? earlier.changes : changes,
    warnings: deployment.redact(warnings ?? []),
    losses,
  };
  await ports.store.put(STORED.proposal(state.run), accepted);
  await amend(ports.ledger, identity, (current) => {
    deployment.assertWriter(current);
    // Saved before the call, so that what a dead run created is still known to be ours.
    const managed = action === "create" ? true : (id ?? true);
    // A later `state: absent` is about what we make now, however this run ends.
    const spent = action === "delete" && current.spent;
    return current.managed === managed && (spent || !current.spent) ? undefined : { ...current, managed, spent };
  });
  const next = actorOf(deployment, proposal.first ?? action);
  return deployment.onward({ next, id, triedAt: state.triedAt ?? ports.clock.now() });
}
