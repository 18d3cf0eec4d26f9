import type { PropertyChange } from "../../core/results/results.ts";
import { contains, overlap } from "./cidr.ts";
import type { Desired, TagEdits } from "./desired.ts";
import { misfit, type Draft } from "./draft.ts";
import { NAME_TAG, type Block, type Network, type Vpc } from "./network.ts";
import { vpcSubject, type Gone } from "./removals.ts";
import { hasRoom, tagEditsFor, type Past } from "./tags.ts";
import {
  given,
  tagged,
  TYPES,
  type Pending,
  type Ref,
  type Subject,
  type Worklist,
} from "./tasks.ts";

/** Makes the VPC or brings its own settings into line, and returns its id. */
export function diffVpc(
  work: Worklist,
  desired: Desired,
  network: Network | undefined,
  past: Past,
): Ref {
  const part = network?.vpc;
  const named = (edits: TagEdits, undone: string[]): TagEdits =>
    namingVpc(desired, part, edits, undone);
  const tags = tagEditsFor(work, past, {
    subject: vpcSubject(part?.id),
    part,
    declared: desired.tags,
    named,
  });
  return network ? updateVpc(work, desired, network, tags) : createVpc(work, desired, tags);
}

function namingVpc(
  { id, name }: Desired,
  vpc: Vpc | undefined,
  edits: TagEdits,
  undone: string[],
): TagEdits {
  if (!vpc) return { Name: name, ...edits, [NAME_TAG]: name };
  const isCalledSo = !id || vpc.tags[NAME_TAG] === name;
  const named = isCalledSo && undone.includes("Name") ? { Name: name, ...edits } : edits;
  // Anyone may edit Name, and the ledger may be lost. Without our tag, the next run would then make
  // a second VPC.
  const renamed = named.Name !== undefined && named.Name !== name;
  const takesTag = !id && (NAME_TAG in vpc.tags || renamed || hasRoom(vpc.tags, named));
  return takesTag ? { ...named, [NAME_TAG]: name } : named;
}

function createVpc(work: Worklist, desired: Desired, tags: TagEdits): Ref {
  const { name, cidr, tenancy, dnsSupport, dnsHostnames } = desired;
  if (!cidr)
    misfit(
      { desired },
      `there is no VPC ${name}, and no cidr to make one with`,
      "Give cidr, or the id of a VPC to adopt.",
    );
  const TagSpecifications = tagged("vpc", tags);
  work.show(vpcSubject(), "add", given({ cidr, tenancy, dnsSupport, dnsHostnames }));
  const id = work.call(vpcSubject(), "CreateVpc", {
    CidrBlock: cidr,
    InstanceTenancy: tenancy,
    TagSpecifications,
  });
  setDns(work, desired, id, { dnsSupport: true, dnsHostnames: false });
  return id;
}

function updateVpc(work: Worklist, desired: Desired, network: Network, edits: TagEdits): Ref {
  const { vpc } = network;
  const subject = vpcSubject(vpc.id);
  if (vpc.state === "pending") work.await(subject, "ready");
  if (
    desired.dnsHostnames &&
    !network.dnsHostnames &&
    !(desired.dnsSupport ?? network.dnsSupport)
  ) {
    misfit(
      { desired },
      `dnsHostnames needs dnsSupport, which is off in ${vpc.id}`,
      "Set dnsSupport: true.",
    );
  }
  const properties = [
    ...work.retag(subject, vpc.id, vpc.tags, edits),
    ...setDns(work, desired, vpc.id, network),
  ];
  if (desired.tenancy && desired.tenancy !== vpc.tenancy) {
    if (desired.tenancy !== "default") {
      misfit(
        { desired },
        `EC2 cannot make the existing ${vpc.id} dedicated`,
        "Remove tenancy, or declare a new VPC under another name.",
      );
    }
    work.call(subject, "ModifyVpcTenancy", { VpcId: vpc.id, InstanceTenancy: "default" });
    properties.push({ path: "tenancy", before: vpc.tenancy, after: desired.tenancy });
  }
  work.modify(subject, properties);
  return vpc.id;
}

type Dns = Pick<Network, "dnsSupport" | "dnsHostnames">;

/** One call for each, in the order that never leaves hostnames on without support. */
function setDns(work: Worklist, desired: Dns, VpcId: Ref, current: Dns): PropertyChange[] {
  const order =
    desired.dnsSupport === false
      ? (["dnsHostnames", "dnsSupport"] as const)
      : (["dnsSupport", "dnsHostnames"] as const);
  const differing = order.filter(
    (path) => desired[path] !== undefined && desired[path] !== current[path],
  );
  let previous: Pending | undefined;
  for (const path of differing) {
    const attribute = path === "dnsSupport" ? "EnableDnsSupport" : "EnableDnsHostnames";
    previous = work.call(
      vpcSubject(),
      "ModifyVpcAttribute",
      { VpcId, [attribute]: { Value: desired[path] } },
      [previous],
    );
  }
  return differing.map((path) => ({ path, before: current[path], after: desired[path] }));
}

function blockSubject(path: string, block?: Block): Subject {
  return {
    path,
    type: TYPES.block,
    ...(block ? { id: block.associationId, aliases: [block.cidr] } : {}),
  };
}

/**
 * Returns each IPv4 block that the VPC will have, with the task after which subnets can be made in
 * it.
 */
export function diffBlocks(draft: Draft, subnetsGone: Gone): Map<string, Pending | undefined> {
  const { desired, network, work, vpcId } = draft;
  const blocks = new Map<string, Pending | undefined>([
    [network?.vpc.cidr ?? desired.cidr!, undefined],
  ]);
  const leaving = new Map<string, Pending>();
  for (const block of network?.vpc.secondaryBlocks ?? []) {
    const subject = blockSubject(`secondaryCidrs/${block.cidr}`, block);
    if (block.state === "disassociating") leaving.set(block.cidr, work.await(subject, "gone"));
    else if (desired.secondaryCidrs?.includes(block.cidr) === false) {
      const inside = network!.subnets.filter(({ cidr }) => cidr && contains(block.cidr, cidr));
      leaving.set(block.cidr, removeBlock(draft, subject, inside, subnetsGone));
    } else
      blocks.set(
        block.cidr,
        block.state === "associating" ? work.await(subject, "ready") : undefined,
      );
  }
  const [primary] = blocks.keys();
  for (const cidr of desired.secondaryCidrs ?? []) {
    if (overlap(cidr, primary!))
      misfit(draft, `${cidr} overlaps ${primary}`, "A VPC's blocks must be apart.");
    if (blocks.has(cidr)) continue;
    const subject = blockSubject(`secondaryCidrs/${cidr}`);
    const after = [...leaving].flatMap(([old, gone]) => (overlap(old, cidr) ? [gone] : []));
    work.show(subject, "add");
    blocks.set(
      cidr,
      work.call(subject, "AssociateVpcCidrBlock", { VpcId: vpcId, CidrBlock: cidr }, after),
    );
  }
  return blocks;
}

/** Returns the task after which the VPC has an IPv6 block, if it is getting one. */
export function diffIpv6(draft: Draft, subnetsGone: Gone): Pending | undefined {
  const { desired, network, work, vpcId } = draft;
  if (desired.ipv6 === undefined) return undefined;
  const all = network?.vpc.ipv6Blocks ?? [];
  const leaving = all
    .filter(({ state }) => state === "disassociating")
    .map((block) => work.await(blockSubject("ipv6", block), "gone"));
  const staying = all.filter(({ state }) => state !== "disassociating");
  if (!desired.ipv6) {
    const users = network?.subnets.filter((subnet) => subnet.ipv6Cidrs.length > 0) ?? [];
    for (const block of staying)
      removeBlock(draft, blockSubject("ipv6", block), users, subnetsGone);
    return undefined;
  }
  if (staying.some(({ state }) => state === "associated")) return undefined;
  if (staying[0]) return work.await(blockSubject("ipv6", staying[0]), "ready");
  work.show(blockSubject("ipv6"), "add");
  return work.call(
    blockSubject("ipv6"),
    "AssociateVpcCidrBlock",
    { VpcId: vpcId, AmazonProvidedIpv6CidrBlock: true },
    leaving,
  );
}

function removeBlock(
  draft: Draft,
  subject: Subject,
  users: Network["subnets"],
  subnetsGone: Gone,
): Pending {
  const after = users.map(
    ({ id }) =>
      subnetsGone.get(id) ??
      misfit(
        draft,
        `the block ${subject.aliases![0]} cannot go while ${id} uses it`,
        "Keep the block, or remove the subnet first.",
      ),
  );
  draft.work.lose(subject);
  return draft.work.call(subject, "DisassociateVpcCidrBlock", { AssociationId: subject.id }, after);
}
