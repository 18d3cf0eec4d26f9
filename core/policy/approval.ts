import { digest } from "../basics/digest.ts";
import type { Proposal } from "../ports/kind.ts";
import type { ResourceRecord } from "../ports/records.ts";
import type { RunOptions } from "../runs/request.ts";
import type { Change } from "../results/results.ts";

export const PLAN_ID = /^[0-9a-f]{8}-[0-9a-f]{20}$/;

/** A plan id starts with its resource's mark, so that an approval that no longer fits is noticed rather than ignored. */
export function isPlanFor(planId: string, identity: string): boolean {
  return planId.startsWith(`${digest(identity, 8)}-`);
}

export function lossKey({ action, path, type, id }: Change): string {
  return digest([action, path, type, id], 12);
}

export interface Case {
  proposal: Proposal;
  identity: string;
  revision: string;
  allowDestroy: boolean | string[] | undefined;
  options: RunOptions;
  record: ResourceRecord;
  /** This run has tried a changing step, and has seen one take effect. */
  tried: boolean;
  started: boolean;
  /** The losses that this run's first proposal was allowed. */
  approvedLosses: string[];
}

export interface Verdict {
  planId: string;
  /** Why a person must approve it. Undefined when nobody need. */
  reason?: string;
  approval: "none" | "given" | "stale";
}

function allows(allowDestroy: Case["allowDestroy"], { path, type, id, aliases = [] }: Change): boolean {
  if (!Array.isArray(allowDestroy)) return allowDestroy === true;
  return allowDestroy.some((name) => [path, type, id, ...aliases].includes(name) || path.startsWith(`${name}/`));
}

export function judge(facts: Case): Verdict {
  const { proposal, identity, options } = facts;
  const losses = proposal.changes.filter((change) => change.destructive);
  const bound = [facts.revision, proposal.action, proposal.id, proposal.fingerprint, losses.map(lossKey).toSorted()];
  const planId = `${digest(identity, 8)}-${digest([identity, bound])}`;
  const goesOn = facts.started || proposal.continues === true;
  const offered = goesOn ? [] : options.approve.filter((id) => isPlanFor(id, identity));
  const approval = offered.includes(planId) ? "given" : offered.length > 0 ? "stale" : "none";
  if (options.yes && proposal.action === "delete") return { planId, approval };
  const approved = new Set(proposal.continues ? facts.approvedLosses : []);
  const open = losses.filter((change) => !allows(facts.allowDestroy, change) && !approved.has(lossKey(change)));
  const reason = open.length > 0 ? describeLosses(open) : goesOn ? undefined : otherReason(facts);
  return { planId, approval, ...(reason ? { reason } : {}) };
}

function describeLosses(losses: Change[]): string {
  const named = losses.slice(0, 5).map(({ path }) => path);
  const more = losses.length > named.length ? ` and ${losses.length - named.length} more` : "";
  const verb = losses.every(({ action }) => action === "may-replace") ? "may" : "would";
  const harm = losses.every(({ action }) => action === "modify") ? "discard data in" : "destroy";
  return `It ${verb} ${harm} ${named.join(", ")}${more}.`;
}

function otherReason({ proposal, options, record, tried }: Case): string | undefined {
  if (options.destroy) return "It would be deleted.";
  if (options.trigger === "direct") return undefined;
  // An intent to create that this very run recorded does not make another's resource of that name ours.
  const ours = record.managed === proposal.id || (record.managed === true && !tried);
  if (proposal.id !== undefined && !ours) return "It already exists, and Stackhand has never managed it.";
  // What a failed deletion leaves behind still has the id.
  return proposal.action === "create" && record.existed
    ? "It vanished. Making it again does not bring its data back."
    : undefined;
}
