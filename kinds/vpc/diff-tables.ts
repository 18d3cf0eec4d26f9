import { placedTwice, type DesiredTable, type TagEdits } from "./desired.ts";
import { diffRoutes, warnOfStrandedRoutes, type Exits, type Planned } from "./diff-routes.ts";
import type { FindMember, Member } from "./diff-subnets.ts";
import { misfit, naming, ownedByStack, type Draft } from "./draft.ts";
import { isBlank, keptSubnet, tableIdentity } from "./match.ts";
import { isListable, isMain, NAME_TAG, owningStack, subnetIdsOf, type Table } from "./network.ts";
import { removeTable, tableSubject, type Gone } from "./removals.ts";
import { tagEditsFor } from "./tags.ts";
import { tagged, TYPES, type Pending, type Ref, type Subject } from "./tasks.ts";

/** A declared table, made or named. */
export interface Ensured extends Planned {
  wanted: DesiredTable;
  /** The tasks after which it can be found without its subnets. */
  named: Pending[];
}

interface Entry extends Ensured {
  members: Member[];
}

export function ensureTables(draft: Draft): Ensured[] {
  return (draft.desired.routeTables ?? []).map((wanted) => {
    const before = draft.work.tasks.length;
    const planned = ensureTable(draft, wanted);
    return {
      ...planned,
      wanted,
      named: draft.work.tasks.slice(before).map(({ key }) => ({ task: key })),
    };
  });
}

export function diffTables(
  draft: Draft,
  tables: Ensured[],
  findMember: FindMember,
  exits: Exits,
  subnetsGone: Gone,
): void {
  const { desired, network, work } = draft;
  const entries = tables.map((table) => ({
    ...table,
    members: table.wanted.subnets?.map(findMember) ?? [],
  }));
  const homes = new Map<Ref, Entry>();
  for (const entry of entries) {
    for (const member of entry.members) {
      if (homes.has(member.id)) misfit(draft, ...placedTwice(member.label));
      homes.set(member.id, entry);
    }
  }
  const departing = ({ table, id }: Entry): string[] =>
    (table ? subnetIdsOf(table) : []).filter(
      (subnet) => homes.has(subnet) && homes.get(subnet)!.id !== id,
    );

  // A subnet should never meet routes that are meant for others. So tables that only gain subnets
  // are filled and joined first, and a table's routes change after the subnets that are bound for
  // those have left it.
  const leaving: Gone = new Map(subnetsGone);
  const joins: Pending[] = [];
  const fills = new Map<Entry, Pending[]>();
  for (const entry of entries.toSorted((a, b) => departing(a).length - departing(b).length)) {
    const departed = (): Pending[] =>
      departing(entry).flatMap((subnet) => leaving.get(subnet) ?? []);
    const filled = entry.wanted.routes
      ? diffRoutes(draft, exits, entry, entry.wanted.routes, departed)
      : [];
    fills.set(entry, filled);
    for (const member of entry.members) {
      const joined = join(draft, entry, member, filled);
      if (joined) joins.push(joined);
      if (joined && typeof member.id === "string") leaving.set(member.id, joined);
    }
  }
  for (const entry of entries)
    dropUnlisted(draft, entry, (subnet) => homes.has(subnet) || subnetsGone.has(subnet));
  const heir = entries.find(({ wanted }) => wanted.main);
  switchMain(draft, entries, heir, [...joins, ...(heir ? fills.get(heir)! : [])], leaving);

  const claimed = new Set(entries.map(({ table }) => table));
  const doomed = (network?.tables ?? []).filter(
    (table) =>
      desired.routeTables && !claimed.has(table) && (!isMain(table) || heir) && !work.spares(table),
  );
  for (const table of doomed) removeUnlisted(draft, table, leaving);
  const rewritten = new Set([
    ...doomed,
    ...entries.filter(({ wanted }) => wanted.routes).map(({ table }) => table),
  ]);
  warnOfStrandedRoutes(
    draft,
    exits,
    network?.tables.filter((table) => !rewritten.has(table)) ?? [],
  );
}

/** Whether a table already has exactly the subnets of its entry, and keeps them. */
function isSettled(
  { desired, network, matches }: Draft,
  wanted: DesiredTable,
  table: Table,
): boolean {
  const ids = wanted.subnets!.map((name) => keptSubnet(desired, network, matches, name)?.id);
  return (
    ids.length === subnetIdsOf(table).length && subnetIdsOf(table).every((id) => ids.includes(id))
  );
}

function ensureTable(draft: Draft, wanted: DesiredTable): Planned {
  const { network, matches, past, work, vpcId } = draft;
  const table = matches.tables.get(wanted);
  const identity = tableIdentity(wanted);
  const label =
    wanted.name ??
    (wanted.main
      ? "main"
      : table
        ? table.tags.Name || table.id
        : `(${wanted.subnets!.join(", ")})`);
  const subject: Subject = {
    path: `routeTables/${label}`,
    type: TYPES.table,
    ...(table ? { id: table.id } : {}),
  };
  const tagsWith = (named: (edits: TagEdits) => TagEdits): TagEdits =>
    tagEditsFor(work, past, { subject, part: table, declared: wanted.tags, named });
  if (table) {
    // A table that is known by its subnets alone would be lost while they change.
    const inFlux = !wanted.name && !wanted.main && !isSettled(draft, wanted, table);
    const edits = tagsWith((tags) =>
      inFlux ? { ...tags, [NAME_TAG]: identity } : naming(table, wanted.name, tags),
    );
    work.modify(subject, work.retag(subject, table.id, table.tags, edits));
    return { subject, id: table.id, table };
  }
  work.show(subject, "add");
  const comesWithVpc = wanted.main && !network?.tables.some(isMain);
  const tags = tagsWith((edits) => ({
    ...(wanted.name ? { Name: wanted.name } : {}),
    ...edits,
    ...(wanted.name || !comesWithVpc ? { [NAME_TAG]: identity } : {}),
  }));
  if (comesWithVpc) {
    const Filters = [
      { Name: "vpc-id", Values: [vpcId] },
      { Name: "association.main", Values: ["true"] },
    ];
    const id = work.call(subject, "DescribeRouteTables", { Filters });
    work.retag(subject, id, {}, tags);
    return { subject, id, table };
  }
  const TagSpecifications = tagged("route-table", tags);
  return {
    subject,
    id: work.call(subject, "CreateRouteTable", { VpcId: vpcId, TagSpecifications }),
    table,
  };
}

function join(
  { network, work }: Draft,
  entry: Entry,
  member: Member,
  filled: Pending[],
): Pending | undefined {
  const from = network?.tables.find((table) =>
    table.associations.some(({ subnetId }) => subnetId === member.id),
  );
  if (from && from === entry.table) return undefined;
  const subject = {
    path: `${entry.subject.path}/subnets/${member.label}`,
    type: TYPES.association,
  };
  const association = from?.associations.find(({ subnetId }) => subnetId === member.id);
  if (!from || !association) {
    work.show(subject, "add");
    return work.call(
      subject,
      "AssociateRouteTable",
      { RouteTableId: entry.id, SubnetId: member.id },
      filled,
    );
  }
  const stack = owningStack(from);
  if (stack) throw ownedByStack(from.id, stack);
  const moved = { ...subject, id: association.id };
  work.modify(moved, [
    { path: "routeTable", before: tableSubject(from).path, after: entry.subject.path },
  ]);
  return work.call(
    moved,
    "ReplaceRouteTableAssociation",
    { AssociationId: association.id, RouteTableId: entry.id },
    filled,
  );
}

function dropUnlisted(
  { network, work }: Draft,
  { wanted, table, subject }: Entry,
  settled: (subnet: string) => boolean,
): void {
  if (!wanted.subnets || !table) return;
  for (const { id, subnetId } of table.associations) {
    const subnet = network?.subnets.find((candidate) => candidate.id === subnetId);
    if (!subnet || settled(subnet.id) || !isListable(subnet)) continue;
    // By CIDR, because the same run may rename the subnet, and an approval is bound to the path.
    const dropped = { path: `${subject.path}/subnets/${subnet.cidr}`, type: TYPES.association, id };
    work.lose(dropped, "remove", { note: "the subnet falls back to the main table" });
    work.call(dropped, "DisassociateRouteTable", { AssociationId: id });
  }
}

function switchMain(
  draft: Draft,
  entries: Entry[],
  heir: Entry | undefined,
  after: Pending[],
  leaving: Gone,
): void {
  const current = draft.network?.tables.find(isMain);
  if (!current || heir?.table === current) return;
  if (!heir) {
    const deposed = entries.find(({ table, wanted }) => table === current && wanted.main === false);
    if (deposed)
      misfit(
        draft,
        `${deposed.subject.path} is the main table, and a VPC needs one`,
        "Give another table main: true.",
      );
    return;
  }
  const { id } = current.associations.find(({ main }) => main)!;
  const subject = { path: `${heir.subject.path}/main`, type: TYPES.table, id: current.id };
  // Every subnet without a table of its own changes its routes at once.
  draft.work.lose(subject, "replace", { note: `takes over from ${current.id} as the main table` });
  leaving.set(
    id,
    draft.work.call(
      subject,
      "ReplaceRouteTableAssociation",
      { AssociationId: id, RouteTableId: heir.id },
      after,
    ),
  );
}

function removeUnlisted(draft: Draft, table: Table, leaving: Gone): void {
  const { desired, network, work } = draft;
  const tenant = network?.subnets.find(
    (subnet) => subnetIdsOf(table).includes(subnet.id) && owningStack(subnet),
  );
  if (tenant && !leaving.has(tenant.id)) {
    misfit(
      draft,
      `${table.id} cannot go while ${tenant.id} of the stack ${owningStack(tenant)} uses it`,
      "Declare the table.",
    );
  }
  const isTwin =
    isBlank(table) &&
    desired.routeTables?.some((wanted) => tableIdentity(wanted) === table.tags[NAME_TAG]);
  if (isTwin) work.show(tableSubject(table), "remove", { note: "an empty duplicate" });
  else work.lose(tableSubject(table));
  removeTable(work, table, leaving);
}
