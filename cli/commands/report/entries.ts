import { dependantsOf } from "../../../core/policy/graph.ts";
import type { RunHistory } from "../../../core/results/history.ts";
import type { Result } from "../../../core/results/results.ts";
import { duration } from "../../render/style.ts";
import { colourOf, verdictOf } from "../../render/words.ts";

/** One resource of a run, as every part of the page sees it. */
export interface Entry {
  key: string;
  /** Stands for the key in ids and links, which then hold no text of a user's. */
  id: string;
  result: Result;
  verdict: string;
  after: Entry[];
  before: Entry[];
  /** The length of the longest chain that it waited for. */
  depth: number;
  /** In milliseconds from the run's start. One that needed no execution has none. */
  span?: { start: number; end: number };
  critical: boolean;
  /** What it waited for last, if both are on the critical path. */
  heldBy?: Entry;
}

/** The run's resources, each after those that it waited for. */
export function entriesOf({ resources, after, startedAt }: RunHistory): Entry[] {
  const entries = Object.entries(resources).map(([key, result], index): Entry => {
    const [start, end] = [
      Date.parse(result.startedAt ?? "") - startedAt,
      Date.parse(result.endedAt ?? "") - startedAt,
    ];
    const span = end >= start ? { start: Math.max(0, start), end: Math.max(0, end) } : undefined;
    return {
      key,
      id: `r${index}`,
      result,
      verdict: verdictOf(result),
      after: [],
      before: [],
      depth: 0,
      span,
      critical: false,
    };
  });
  const indexes = new Map(entries.map(({ key }, index) => [key, index]));
  const waits = new Map(Object.entries(after));
  // What a run only read has no result.
  const edges = entries.map(
    ({ key }) => waits.get(key)?.flatMap((other) => indexes.get(other) ?? []) ?? [],
  );
  const dependants = dependantsOf(edges);
  for (const [index, entry] of entries.entries()) {
    entry.after = edges[index]!.map((other) => entries[other]!);
    entry.before = dependants[index]!.map((other) => entries[other]!);
  }
  const ordered = inOrder(entries);
  markCriticalPath(ordered);
  return ordered;
}

/** Sets each depth. An unattended run can hold a cycle, whose members come last. */
function inOrder(entries: Entry[]): Entry[] {
  const waiting = new Map(entries.map((entry) => [entry, entry.after.length]));
  const ordered = entries.filter(({ after }) => after.length === 0);
  for (const entry of ordered) {
    for (const next of entry.before) {
      next.depth = Math.max(next.depth, entry.depth + 1);
      waiting.set(next, waiting.get(next)! - 1);
      if (waiting.get(next) === 0) ordered.push(next);
    }
  }
  return [...ordered, ...entries.filter((entry) => waiting.get(entry)! > 0)];
}

/**
 * The chain that decided when the run ended: from the last to finish, back through what each waited
 * for longest.
 */
function markCriticalPath(ordered: Entry[]): void {
  const ends = new Map<Entry, number>();
  const holders = new Map<Entry, Entry | undefined>();
  const lastOf = (some: Entry[]): Entry | undefined =>
    some.reduce<Entry | undefined>(
      (last, entry) =>
        ends.has(entry) && (!last || ends.get(entry)! >= ends.get(last)!) ? entry : last,
      undefined,
    );
  for (const entry of ordered) {
    const holder = lastOf(entry.after);
    holders.set(entry, holder);
    const end = entry.span?.end ?? (holder && ends.get(holder));
    if (end !== undefined) ends.set(entry, end);
  }
  for (let entry = lastOf(ordered.filter(({ span }) => span)); entry; entry = entry.heldBy) {
    entry.critical = true;
    entry.heldBy = holders.get(entry);
  }
}

export function classesOf({ result, critical }: Entry): string {
  return `${colourOf(result)}${critical ? " critical" : ""}`;
}

export function timeText(milliseconds: number): string {
  return milliseconds > 0 && milliseconds < 1000
    ? `${Math.round(milliseconds)}ms`
    : duration(milliseconds);
}

export function tookText({ span }: Entry): string {
  return span ? timeText(span.end - span.start) : "";
}
