import { refusal } from "./errors.ts";
import type { ResourceRecord } from "./records.ts";
import type { Declared, RunOptions } from "./request.ts";

/** A request from further in the future than this came from a wrong clock, and must not block all others until then. */
const CLOCK_SKEW_MS = 15 * 60_000;

/** The run that makes this one's request out of date, if there is one. */
export function supersededBy({ newest }: ResourceRecord, run: string, requestedAt: number, now: number): string | undefined {
  if (!newest || newest.run === run || newest.requestedAt > now + CLOCK_SKEW_MS) return undefined;
  return newest.requestedAt > requestedAt ? newest.run : undefined;
}

/** Notes a request as the newest. A sweep is no request: it supersedes nothing. */
export function withRequest(record: ResourceRecord, run: string, { trigger, requestedAt }: RunOptions): ResourceRecord {
  return trigger === "sweep" ? record : { ...record, newest: { run, requestedAt } };
}

/** The bucket is the truth for what it declares. */
export function assertOwner({ owner }: ResourceRecord, { origin, key }: Declared): void {
  if (!owner || owner.suspended || owner.source === origin?.source) return;
  const hint = `Change ${owner.source} instead, or set suspend: true there first.`;
  throw refusal("DeclaredInBucket", `${key} is declared by ${owner.source} in the installation's bucket`, hint);
}
