import pLimit from "p-limit";
import { canonical } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import type { Ledger } from "../../core/ports/ports.ts";
import type { ResourceRecord } from "../../core/ports/records.ts";
import { identityOfItem, type Item } from "../../core/runs/rollout-state.ts";
import { amend } from "../resource/records.ts";

/**
 * Writes down which object declares each resource, so that direct runs keep off it. A resource that
 * nothing declares any more is let go, and nothing else happens to it. `unclear` sources could not
 * be read through, and keep what they have.
 */
export async function recordOwners(
  items: Item[],
  records: Map<string, ResourceRecord>,
  unclear: Set<string>,
  ledger: Ledger,
): Promise<void> {
  const owners = new Map<string, ResourceRecord["owner"]>();
  for (const [identity, { owner }] of records)
    owners.set(identity, owner && unclear.has(owner.source) ? owner : undefined);
  for (const item of items) {
    const { origin, spec, at, key } = item.resource;
    const identity = identityOfItem(item);
    if (!identity || !origin || spec.external) continue;
    const current = records.get(identity)?.owner;
    if (
      !item.problem &&
      current &&
      current.source !== origin.source &&
      unclear.has(current.source)
    ) {
      const message = `${at}: ${key} is also declared by ${current.source}, which cannot be read now`;
      item.problem = badInput("DeclaredTwice", message, `Fix or delete ${current.source}.`).failure;
    }
    const declared = { source: origin.source, suspended: spec.suspend === true };
    owners.set(identity, item.problem ? (current ?? declared) : declared);
  }
  const moved = [...owners].filter(
    ([identity, owner]) => canonical(owner) !== canonical(records.get(identity)?.owner),
  );
  await pLimit(16).map(moved, ([identity, owner]) =>
    amend(ledger, identity, (record) => ({ ...record, owner })),
  );
}
