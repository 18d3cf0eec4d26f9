import type { Ledger } from "../../core/ports/ports.ts";
import type { ResourceRecord } from "../../core/ports/records.ts";

type Amendment = (
  record: ResourceRecord,
) => Promise<ResourceRecord | undefined> | ResourceRecord | undefined;

export async function readRecord(ledger: Ledger, identity: string): Promise<ResourceRecord> {
  return (await ledger.get("resource", identity)).value ?? {};
}

/**
 * Changes a record with a conditional write, starting again if another got there first. Undefined
 * leaves it as it is.
 */
export async function amend(
  ledger: Ledger,
  identity: string,
  change: Amendment,
): Promise<ResourceRecord> {
  for (;;) {
    const { value = {}, version } = await ledger.get("resource", identity);
    const changed = await change(value);
    if (!changed || (await ledger.put("resource", identity, changed, version)))
      return changed ?? value;
  }
}
