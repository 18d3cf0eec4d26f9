import pLimit from "p-limit";
import { isPlanFor } from "../../core/policy/approval.ts";
import { assertOwner, supersededBy, withAcceptance, withSourceVersion } from "../../core/policy/newest-request.ts";
import { refusal, type StackhandError } from "../../core/basics/errors.ts";
import type { Ledger, Ports } from "../../core/ports/ports.ts";
import type { ResourceRecord } from "../../core/ports/records.ts";
import { identityOf, type Request } from "../../core/runs/request.ts";

type Amendment = (record: ResourceRecord) => Promise<ResourceRecord | undefined> | ResourceRecord | undefined;

/** Changes a record with a conditional write, starting again if another got there first. Undefined leaves it as it is. */
export async function amend(ledger: Ledger, identity: string, change: Amendment): Promise<ResourceRecord> {
  for (;;) {
    const { value = {}, version } = await ledger.get("resource", identity);
    const changed = await change(value);
    if (!changed || (await ledger.put("resource", identity, changed, version))) return changed ?? value;
  }
}

export const SUPERSEDED = "Superseded";

export function superseded(by: string | undefined): StackhandError {
  return refusal(SUPERSEDED, `A newer request took its place${by ? ` (${by})` : ""}.`, "Look at the newer run.");
}

export function assertHolder(record: ResourceRecord, run: string): void {
  if (record.lock?.run !== run) throw superseded(record.lock?.run ?? record.newest?.run);
}

export function assertNewest(record: ResourceRecord, request: Request): void {
  const newer = supersededBy(record, request);
  if (newer) throw superseded(newer);
  const { resource, options, place } = request;
  const accepted = record.newest?.declaration;
  // A plan id speaks for its own resource. The others must be as they were when the approval was asked for.
  const approved = options.approve.some((planId) => isPlanFor(planId, identityOf(resource.spec.kind, place)));
  if (options.repeated && !approved && accepted !== undefined && accepted !== request.declaration) throw filesMoved();
}

function filesMoved(): StackhandError {
  return refusal(SUPERSEDED, "Its files have changed since this run was asked for.", "Look at the newer run.");
}

/** An upload counts from the moment that it is in the bucket, though its own run begins later, or never. */
export async function assertFilesCurrent({ files = {} }: Request, { installation }: Ports): Promise<void> {
  await pLimit(16).map(Object.entries(files), async ([key, version]) => {
    if ((await installation?.versionOf(key)) !== version) throw filesMoved();
  });
}

/** Makes a request the newest for one resource, which stops all older ones from changing it. */
export async function accept(request: Pick<Request, "resource" | "place" | "options">, { ledger, clock }: Ports): Promise<void> {
  const identity = identityOf(request.resource.spec.kind, request.place);
  await amend(ledger, identity, (record) => {
    const { last } = record;
    const accepted = withAcceptance(record, request, clock.now());
    if (!last?.planId || !request.options.approve.includes(last.planId)) return accepted;
    // If the approval comes to nothing, as when its run is aborted, the next sweep asks for it again.
    return { ...(accepted ?? record), last: { ...last, held: undefined, planId: undefined } };
  });
}

/** Takes the lock unless a running execution has it. The caller looks at who holds it now. */
export function claim(
  identity: string,
  holder: { run: string; execution: string },
  request: Request,
  ports: Ports,
): Promise<ResourceRecord> {
  const { run, execution } = holder;
  return amend(ports.ledger, identity, async (record) => {
    const { lock } = record;
    assertOwner(record, request.resource);
    assertNewest(record, request);
    if (lock?.run === run) return undefined;
    const given = withSourceVersion(record, request);
    if (lock && (await ports.engine.isRunning(lock.execution))) {
      return request.options.trigger === "sweep" || given.sourceVersion === record.sourceVersion ? undefined : given;
    }
    // A dead holder may have changed anything, up to this moment.
    const touchedAt = lock ? ports.clock.now() : record.touchedAt;
    return { ...given, touchedAt, lock: { run, execution, requestedAt: request.options.requestedAt } };
  });
}
