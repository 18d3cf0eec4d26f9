import { isNewest } from "./newest-request.ts";
import type { Ending } from "../ports/kind.ts";
import type { ResourceRecord } from "../ports/records.ts";
import type { Request } from "../runs/request.ts";
import type { Outcome, Result } from "../results/results.ts";
import { steeringOf, type Revisions } from "./revision.ts";

const MAX_STORED_OUTPUT_CHARACTERS = 50_000;
const SETTLED: ReadonlySet<Outcome> = new Set(["created", "updated", "deleted", "unchanged"]);
const HELD: ReadonlySet<Outcome> = new Set(["rolled-back", "failed", "timed-out", "cancelled", "needs-approval"]);

export interface Conclusion {
  run: string;
  at: number;
  request: Request;
  revisions: Revisions;
  result: Result & { outcome: Outcome };
  ending: Pick<Ending, "fingerprint" | "marks">;
}

/** What the ledger remembers once a run has ended. */
export function concluded(record: ResourceRecord, { run, at, request, revisions, result, ending }: Conclusion): ResourceRecord {
  const { outcome, id, outputs, changed, error, planId } = result;
  const { revision, declared, opaque } = revisions;
  const filesVersion = opaque ? request.resource.origin?.version : undefined;
  const mayPass = error?.nature === "transient";
  const held = HELD.has(outcome) && !mayPass;
  const steering = held ? steeringOf(request.resource) : undefined;
  // A run over one file does not see what it needs from the others.
  const earlier = record.last?.declared === declared ? record.last.needs : undefined;
  const needs = held ? [...new Set([...(earlier ?? []), ...(request.needs ?? [])])] : undefined;
  const last = { run, at, outcome, revision, declared, filesVersion, planId, held, steering, needs };
  if (!SETTLED.has(outcome)) {
    const pending = record.managed === true;
    const managed = changed && id !== undefined ? id : pending && !changed && !mayPass ? undefined : record.managed;
    return { ...record, last, managed, applied: changed ? undefined : record.applied };
  }
  const own = record.newest && isNewest(record, request);
  const newest = own ? { ...record.newest!, settled: true, cancelled: undefined } : record.newest;
  if (request.resource.spec.state === "absent") {
    const gone = { managed: undefined, applied: undefined, marks: undefined, existed: false };
    return { ...record, ...gone, newest, last, spent: true, spentRevision: revision };
  }
  const stored = JSON.stringify(outputs).length <= MAX_STORED_OUTPUT_CHARACTERS ? outputs : undefined;
  const applied = { revision, declared, id, fingerprint: ending.fingerprint, filesVersion, outputs: stored };
  const marks = request.resource.patch ? record.marks : ending.marks;
  return { ...record, newest, last, managed: id, applied, marks, existed: true, spent: false, spentRevision: undefined };
}
