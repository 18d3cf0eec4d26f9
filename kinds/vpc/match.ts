import { digest } from "../../core/basics/digest.ts";
import { refusal } from "../../core/basics/errors.ts";
import type { Desired, DesiredSubnet, DesiredTable } from "./desired.ts";
import {
  isCalled,
  isLive,
  isMain,
  NAME_TAG,
  nameOf,
  owningStack,
  staticRoutes,
  subnetIdsOf,
  UNNAMED,
  type Nat,
  type Network,
  type Part,
  type Subnet,
  type Table,
} from "./network.ts";

/**
 * The deployed part that each entry of the manifest stands for. An entry that is not here has to be
 * made.
 */
export interface Matches {
  /** By CIDR. */
  subnets: Map<string, Subnet>;
  /** By name. */
  nats: Map<string, Nat>;
  tables: Map<DesiredTable, Table>;
}

export function ambiguous(what: string, parts: Part[], hint: string): Error {
  return refusal(
    "AmbiguousMatch",
    `${what} matches ${parts.map((part) => part.id).join(" and ")}.`,
    hint,
  );
}

function only<P extends Part>(parts: P[], what: string): P | undefined {
  if (parts.length > 1)
    throw ambiguous(
      what,
      parts,
      "Rename all but one of them, or give the id of the right one as its name.",
    );
  return parts[0];
}

export function match(desired: Desired, network: Network | undefined): Matches {
  const matches: Matches = { subnets: new Map(), nats: new Map(), tables: new Map() };
  if (!network) return matches;
  for (const wanted of desired.subnets ?? []) {
    const subnet = network.subnets.find(({ cidr }) => cidr === wanted.cidr);
    if (subnet && inZone(subnet, wanted)) matches.subnets.set(wanted.cidr, subnet);
  }
  matchNats(
    desired,
    network,
    (name) => keptSubnet(desired, network, matches, name)?.id,
    matches.nats,
  );
  matchTables(desired, network, matches.tables);
  return matches;
}

function inZone(subnet: Subnet, { az }: DesiredSubnet): boolean {
  return az === undefined || az === subnet.az || az === subnet.azId;
}

export function deployedSubnet(network: Network | undefined, name: string): Subnet | undefined {
  const found = network?.subnets.filter((subnet) => subnet.cidr === name || isCalled(subnet, name));
  return only(found ?? [], `The subnet ${name}`);
}

/** The deployed subnet that a table or a NAT gateway names, unless it is about to be replaced. */
export function keptSubnet(
  desired: Desired,
  network: Network | undefined,
  matches: Matches,
  name: string,
): Subnet | undefined {
  return desired.subnets ? matches.subnets.get(name) : deployedSubnet(network, name);
}

export function deployedNat(network: Network | undefined, name: string): Nat | undefined {
  return only(
    network?.nats.filter((nat) => isLive(nat) && isCalled(nat, name)) ?? [],
    `The NAT gateway ${name}`,
  );
}

function matchNats(
  desired: Desired,
  network: Network,
  idOf: (name: string) => string | undefined,
  found: Matches["nats"],
): void {
  const wanted = desired.natGateways ?? [];
  const free = (subnet: string): Nat[] =>
    network.nats.filter(
      (nat) => isLive(nat) && nat.subnetId === idOf(subnet) && ![...found.values()].includes(nat),
    );
  for (const { name, subnet } of wanted) {
    const named = free(subnet).filter((nat) => isCalled(nat, name));
    const nat = only(named, `The NAT gateway ${name}`);
    if (nat) found.set(name, nat);
  }
  // A gateway in the right subnet is renamed, not replaced: others may have its address on their
  // allow lists.
  for (const { name, subnet } of wanted.filter((entry) => !found.has(entry.name))) {
    const [nat, second] = free(subnet).filter((other) => other.public && !owningStack(other));
    if (nat && !second) found.set(name, nat);
  }
}

/**
 * The name in our tag. A nameless table needs one too, to be found while its subnets are on their
 * way.
 */
export function tableIdentity(table: DesiredTable): string {
  return table.name ?? UNNAMED + (table.main ? "main" : digest(table.subnets?.toSorted(), 8));
}

/** A table that we made and that nothing has used. */
export function isBlank(table: Table): boolean {
  return (
    NAME_TAG in table.tags &&
    table.associations.length === 0 &&
    table.routes.every((route) => route.origin === "local")
  );
}

/** Tries each way of knowing a table on all entries before the next, weaker way. */
function matchTables(desired: Desired, network: Network, found: Matches["tables"]): void {
  const wanted = desired.routeTables ?? [];
  const free = new Set(network.tables);
  const claim = (entry: DesiredTable, table: Table | undefined): void => {
    if (table && !found.has(entry) && free.delete(table)) found.set(entry, table);
  };
  const pass = (choose: (entry: DesiredTable, tables: Table[]) => Table | undefined): void => {
    for (const entry of wanted) if (!found.has(entry)) claim(entry, choose(entry, [...free]));
  };
  const members = new Map(
    wanted.map((entry) => [
      entry,
      entry.subnets?.flatMap((name) => deployedSubnet(network, name)?.id ?? []),
    ]),
  );
  const shared = (entry: DesiredTable, table: Table): number =>
    isMain(table) || owningStack(table)
      ? 0
      : subnetIdsOf(table).filter((id) => members.get(entry)?.includes(id)).length;

  pass(({ name }, tables) => tables.find((table) => table.id === name));
  pass(({ name }, tables) => {
    const named = tables.filter((table) => name !== undefined && isCalled(table, name));
    const used = named.filter((table) => !isBlank(table));
    return only(used, `The route table ${name}`) ?? named[0];
  });
  pass((entry, tables) => (entry.main ? tables.find(isMain) : undefined));
  pass((entry, tables) =>
    tables
      .filter((table) => table.tags[NAME_TAG] === tableIdentity(entry) && !isMain(table))
      .toSorted(
        (a, b) =>
          shared(entry, b) - shared(entry, a) || staticRoutes(b).length - staticRoutes(a).length,
      )
      .at(0),
  );
  pass((entry, tables) =>
    tables.find((table) => {
      const count = shared(entry, table);
      return (
        count > 0 && count === subnetIdsOf(table).length && count === members.get(entry)?.length
      );
    }),
  );
  // Where both have names, and they differ, some subnets in common do not make them the same table.
  const pairs = wanted.flatMap((entry) =>
    [...free].map((table) => ({ entry, table, count: shared(entry, table) })),
  );
  const likely = pairs.filter(
    ({ entry, table, count }) => count > 0 && !(entry.name && nameOf(table)),
  );
  for (const { entry, table } of likely.toSorted((a, b) => b.count - a.count)) claim(entry, table);
}
