import { refusal } from "./errors.ts";
import type { ResourceRecord } from "./records.ts";
import type { Declared, Request } from "./request.ts";

/** A request from further in the future than this came from a wrong clock, and must not block all others until then. */
const CLOCK_SKEW_MS = 15 * 60_000;

/** The run that makes this one's request out of date, if there is one. */
export function supersededBy(
  { newest }: ResourceRecord,
  run: string,
  { options, resource }: Request,
  now: number,
): string | undefined {
  if (!newest || newest.run === run || newest.requestedAt > now + CLOCK_SKEW_MS) return undefined;
  // A sweep is no request. It outranks one only if it has carried out newer files than that request read.
  if (newest.swept !== undefined && newest.swept === resource.origin?.version) return undefined;
  return newest.requestedAt > options.requestedAt ? newest.run : undefined;
}

export function withRequest(record: ResourceRecord, run: string, { options, resource }: Request): ResourceRecord {
  const version = resource.origin?.version;
  const swept = options.trigger === "sweep" ? { swept: version } : {};
  return { ...record, newest: { run, requestedAt: options.requestedAt, ...swept }, sourceVersion: version };
}

/** The bucket is the truth for what it declares. */
export function assertOwner({ owner }: ResourceRecord, { origin, key }: Declared): void {
  if (!owner || owner.suspended || owner.source === origin?.source) return;
  const hint = `Change ${owner.source} instead, or set suspend: true there first.`;
  throw refusal("DeclaredInBucket", `${key} is declared by ${owner.source} in the installation's bucket`, hint);
}
