import { contains, overlap } from "./cidr.ts";
import { assertInside, type DesiredSubnet, type TagEdits } from "./desired.ts";
import { misfit, type Draft } from "./draft.ts";
import { deployedSubnet } from "./match.ts";
import { isLive, subnetIdsOf, type Subnet, type Table } from "./network.ts";
import { removeSubnet, subnetSubject, type Gone } from "./removals.ts";
import { tagEditsFor } from "./tags.ts";
import { given, tagged, TYPES, type Pending, type Ref, type Subject } from "./tasks.ts";

/** A subnet that the network will have. */
export interface Member {
  id: Ref;
  label: string;
  cidr?: string;
}

/** Finds a subnet as a table or a NAT gateway names it. */
export type FindMember = (name: string) => Member;

export function removeSubnets(
  draft: Draft,
  natsGone: Gone,
  tables: { table?: Table; named: Pending[] }[],
): Gone {
  const { desired, network, matches, work } = draft;
  const gone: Gone = new Map();
  if (!network || !desired.subnets) return gone;
  for (const subnet of network.subnets) {
    if (!subnet.cidr || matches.subnets.has(subnet.cidr) || work.spares(subnet)) continue;
    const nat = network.nats.find(
      (other) => other.subnetId === subnet.id && isLive(other) && !natsGone.has(other.id),
    );
    if (nat) {
      const hint = "Keep the subnet, or give natGateways so that the gateway moves or goes too.";
      misfit(draft, `the subnet ${subnet.cidr} cannot go while ${nat.id} is in it`, hint);
    }
    const successor = desired.subnets.find(({ cidr }) => cidr === subnet.cidr);
    if (successor) tellOfReplacement(draft, subnet, successor);
    else work.lose(subnetSubject(subnet));
    const home = tables.find(({ table }) => table && subnetIdsOf(table).includes(subnet.id));
    gone.set(subnet.id, removeSubnet(work, network, subnet, natsGone, home?.named));
  }
  return gone;
}

function tellOfReplacement(
  { desired, network, work }: Draft,
  subnet: Subnet,
  successor: DesiredSubnet,
): void {
  work.lose(subnetSubject(subnet), "replace", {
    properties: [{ path: "az", before: subnet.az, after: successor.az }],
  });
  const table = network?.tables.find((candidate) => subnetIdsOf(candidate).includes(subnet.id));
  if (table && !desired.routeTables?.some((entry) => entry.subnets?.includes(successor.cidr))) {
    work.warnings.push(
      `The new subnet ${successor.cidr} will use the main route table, not ${table.id}: no table lists it.`,
    );
  }
}

export function buildSubnets(
  draft: Draft,
  blocks: Map<string, Pending | undefined>,
  gone: Gone,
): FindMember {
  const members = new Map<string, Member>();
  for (const wanted of draft.desired.subnets ?? []) {
    assertInside(wanted.cidr, [...blocks.keys()], (problem, hint) => misfit(draft, problem, hint));
    const label = wanted.name ?? wanted.cidr;
    const subnet = draft.matches.subnets.get(wanted.cidr);
    const subject = {
      path: `subnets/${label}`,
      type: TYPES.subnet,
      ...(subnet ? { id: subnet.id } : {}),
    };
    const block = [...blocks].find(([cidr]) => contains(cidr, wanted.cidr))?.[1];
    const id = subnet
      ? updateSubnet(draft, subject, wanted, subnet)
      : createSubnet(draft, subject, wanted, block, gone);
    members.set(wanted.cidr, { id, label, cidr: wanted.cidr });
  }
  return (name) => {
    const member = members.get(name);
    if (member) return member;
    const subnet = deployedSubnet(draft.network, name);
    if (!subnet)
      misfit(
        draft,
        `there is no subnet ${name}`,
        "Declare it in subnets, or give the name or CIDR of a deployed one.",
      );
    return { id: subnet.id, label: name, cidr: subnet.cidr };
  };
}

function createSubnet(
  draft: Draft,
  subject: Subject,
  wanted: DesiredSubnet,
  block: Pending | undefined,
  gone: Gone,
): Ref {
  const { cidr, az, publicIps } = wanted;
  const inTheWay =
    draft.network?.subnets.filter((subnet) => subnet.cidr && overlap(subnet.cidr, cidr)) ?? [];
  const cleared = inTheWay.map(
    ({ id }) =>
      gone.get(id) ??
      misfit(
        draft,
        `the subnet ${cidr} overlaps ${id}, which a stack owns`,
        "Choose another range.",
      ),
  );
  if (!inTheWay.some((subnet) => subnet.cidr === cidr))
    draft.work.show(subject, "add", given({ cidr, az, publicIps }));
  const zone = az && /-az\d+$/.test(az) ? { AvailabilityZoneId: az } : { AvailabilityZone: az };
  const input = {
    VpcId: draft.vpcId,
    CidrBlock: cidr,
    ...zone,
    TagSpecifications: tagged("subnet", subnetTags(draft, subject, wanted)),
  };
  const id = draft.work.call(subject, "CreateSubnet", input, [block, ...cleared]);
  if (publicIps)
    draft.work.call(subject, "ModifySubnetAttribute", {
      SubnetId: id,
      MapPublicIpOnLaunch: { Value: true },
    });
  return id;
}

function subnetTags(
  { work, past }: Draft,
  subject: Subject,
  { name, tags }: DesiredSubnet,
  part?: Subnet,
): TagEdits {
  const named = (edits: TagEdits): TagEdits =>
    name && name !== part?.id ? { Name: name, ...edits } : edits;
  return tagEditsFor(work, past, { subject, part, declared: tags, named });
}

function updateSubnet(draft: Draft, subject: Subject, wanted: DesiredSubnet, subnet: Subnet): Ref {
  const { work } = draft;
  if (subnet.state === "pending") work.await(subject, "ready");
  const properties = work.retag(
    subject,
    subnet.id,
    subnet.tags,
    subnetTags(draft, subject, wanted, subnet),
  );
  if (wanted.publicIps !== undefined && wanted.publicIps !== subnet.publicIps) {
    work.call(subject, "ModifySubnetAttribute", {
      SubnetId: subnet.id,
      MapPublicIpOnLaunch: { Value: wanted.publicIps },
    });
    properties.push({ path: "publicIps", before: subnet.publicIps, after: wanted.publicIps });
  }
  work.modify(subject, properties);
  return subnet.id;
}
