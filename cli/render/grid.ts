import { groupBy } from "../../core/basics/group-by.ts";
import type { Placed } from "./placed.ts";
import { verdictOf } from "./words.ts";

/** A revision covers the values of its target, so 200 targets may be at 200 revisions. */
const MAX_REVISIONS = 3;

/** The targets in one cell that have the same outcome and revision. */
export interface Share {
  /** The outcome, after the number of targets if the cell has several. */
  outcome: string;
  /** A short revision, a count of revisions, or nothing if none is known. */
  revision: string;
  members: Placed[];
}

/** Which revision is where. A cell is empty where the resource does not exist. */
export interface Grid {
  environments: string[];
  rows: { name: string; cells: Share[][] }[];
}

export function gridOf(placed: Placed[]): Grid {
  const environments = [...new Set(placed.map(({ environment }) => environment))];
  const rows = [...groupBy(placed, ({ name }) => name)].map(([name, members]) => {
    const cells = groupBy(members, ({ environment }) => environment);
    return { name, cells: environments.map((column) => sharesOf(cells.get(column) ?? [])) };
  });
  return { environments, rows };
}

function sharesOf(cell: Placed[]): Share[] {
  return [...groupBy(cell, ({ result }) => verdictOf(result))].flatMap(([verdict, alike]) => {
    const share = (revision: string, members: Placed[]): Share => ({
      outcome: cell.length > 1 ? `${members.length} ${verdict}` : verdict,
      revision,
      members,
    });
    const revisions = [...groupBy(alike, ({ result }) => result.revision ?? "")].toSorted(
      ([, a], [, b]) => b.length - a.length,
    );
    const named =
      revisions.length <= MAX_REVISIONS
        ? revisions
        : revisions.slice(0, MAX_REVISIONS - 1).filter(([, members]) => members.length > 1);
    const rest = revisions.slice(named.length).map(([, members]) => members);
    return [
      ...named.map(([revision, members]) => share(revision.slice(0, 8), members)),
      ...(rest.length > 0 ? [share(`(${rest.length} revisions)`, rest.flat())] : []),
    ];
  });
}
