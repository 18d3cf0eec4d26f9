import { assertOwner, supersededBy, withRequest } from "../../core/claim.ts";
import { refusal, type StackhandError } from "../../core/errors.ts";
import type { Ledger, Ports } from "../../core/ports.ts";
import type { ResourceRecord } from "../../core/records.ts";
import type { Request } from "../../core/request.ts";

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

export function assertNewest(record: ResourceRecord, run: string, request: Request, { clock }: Ports): void {
  const newer = supersededBy(record, run, request, clock.now());
  if (newer) throw superseded(newer);
}

/** Registers the request, and takes the lock unless a running execution has it. The caller looks at who holds it now. */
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
    assertNewest(record, run, request, ports);
    if (lock?.run === run) return undefined;
    if (lock && (await ports.engine.isRunning(lock.execution))) {
      return request.options.trigger === "sweep" || record.newest?.run === run ? undefined : withRequest(record, run, request);
    }
    // A dead holder may have changed anything, up to this moment.
    const touchedAt = lock ? ports.clock.now() : record.touchedAt;
    return {
      ...withRequest(record, run, request),
      touchedAt,
      lock: { run, execution, requestedAt: request.options.requestedAt },
    };
  });
}
