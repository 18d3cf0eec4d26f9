import { overlap } from "./cidr.ts";
import type { FindMember, Member } from "./diff-subnets.ts";
import { misfit, naming, type Draft, type Usable } from "./draft.ts";
import { isCalled, isLive, NAME_TAG, VPC_TAG, type Address } from "./network.ts";
import {
  deleteGateway,
  GATEWAY,
  holderOf,
  looseAddresses,
  releaseAddress,
  removeGateway,
  removeNats,
  type Gone,
} from "./removals.ts";
import { given, tagged, TYPES, type Ref } from "./tasks.ts";

export function removeUnlistedNats({ desired, network, matches, work }: Draft): Gone {
  if (!network) return new Map();
  const kept = new Set(matches.nats.values());
  const doomed = network.nats.filter(
    (nat) => desired.natGateways && isLive(nat) && !kept.has(nat) && !work.spares(nat),
  );
  return removeNats(work, network, doomed, (nat) =>
    desired.natGateways!.some(({ name }) => isCalled(nat, name)),
  );
}

/** Returns the internet gateway that the VPC will have. */
export function diffGateway(draft: Draft, natsGone: Gone): Usable | undefined {
  const { desired, network, work, vpcId } = draft;
  const attached = network?.gateway;
  if (desired.internetGateway === undefined || (desired.internetGateway && attached))
    return attached && { id: attached.id };
  if (desired.internetGateway) {
    work.show(GATEWAY, "add");
    const TagSpecifications = tagged("internet-gateway", { Name: desired.name, [VPC_TAG]: vpcId });
    const id =
      network?.spareGateways[0]?.id ??
      work.call(GATEWAY, "CreateInternetGateway", { TagSpecifications });
    return {
      id,
      ready: work.call(GATEWAY, "AttachInternetGateway", { InternetGatewayId: id, VpcId: vpcId }),
    };
  }
  for (const spare of network?.spareGateways ?? []) deleteGateway(work, spare);
  if (!network || !attached) return undefined;
  const user = network.nats.find((nat) => nat.public && isLive(nat) && !natsGone.has(nat.id));
  if (user)
    misfit(
      draft,
      `the internet gateway cannot go while ${user.id} uses it`,
      "Keep it, or set natGateways: [].",
    );
  removeGateway(work, network, attached, natsGone);
  return undefined;
}

/** Returns the declared NAT gateways by name. */
export function buildNats(
  draft: Draft,
  findMember: FindMember,
  gateway: Usable | undefined,
  natsGone: Gone,
): Map<string, Usable> {
  const { desired, network, matches, work, vpcId } = draft;
  const nats = new Map<string, Usable>();
  if (!desired.natGateways) return nats;
  // An unused address was allocated for a successor, and its predecessor's is the one whose release
  // was approved.
  const used = new Set(
    network?.nats.flatMap((nat) => nat.addresses.map(({ allocationId }) => allocationId)),
  );
  const candidates = network ? looseAddresses(network, natsGone) : [];
  const loose = new Set(
    candidates.toSorted((a, b) => Number(used.has(a.id)) - Number(used.has(b.id))),
  );
  for (const { name, subnet } of desired.natGateways) {
    const subject = { path: `natGateways/${name}`, type: TYPES.nat };
    const nat = matches.nats.get(name);
    if (nat) {
      const deployed = { ...subject, id: nat.id };
      work.modify(deployed, work.retag(deployed, nat.id, nat.tags, naming(nat, name, {})));
      // A successor finds the address by this name.
      for (const { id, tags } of network!.addresses.filter((address) =>
        nat.addresses.some((held) => held.allocationId === address.id),
      )) {
        const address = { path: `${subject.path}/address`, type: TYPES.address, id };
        if (tags[NAME_TAG] !== name && name !== nat.id)
          work.modify(address, work.retag(address, id, tags, { Name: name, [NAME_TAG]: name }));
      }
      nats.set(name, {
        id: nat.id,
        ready: nat.state === "pending" ? work.await(deployed, "ready") : undefined,
      });
      continue;
    }
    if (!gateway)
      misfit(
        draft,
        `the NAT gateway ${name} needs an internet gateway`,
        "Set internetGateway: true.",
      );
    const member = findMember(subnet);
    const replaces = network?.nats.some(
      (old) => isLive(old) && natsGone.has(old.id) && isCalled(old, name),
    );
    if (!replaces) work.show(subject, "add", given({ subnet: member.label }));
    const tags = { Name: name, [NAME_TAG]: name, [VPC_TAG]: vpcId };
    const address = [...loose].find(
      (candidate) => candidate.tags[NAME_TAG] === name && isFreeInTime(draft, candidate, member),
    );
    const holder = address && holderOf(address, network!);
    if (address) loose.delete(address);
    const allocate = { Domain: "vpc" as const, TagSpecifications: tagged("elastic-ip", tags) };
    const AllocationId: Ref =
      address?.id ??
      work.call(
        { path: `${subject.path}/address`, type: TYPES.address },
        "AllocateAddress",
        allocate,
        [member.id],
      );
    const input = {
      SubnetId: member.id,
      AllocationId,
      TagSpecifications: tagged("natgateway", tags),
    };
    nats.set(name, {
      id: work.call(subject, "CreateNatGateway", input, [
        gateway.ready,
        holder && natsGone.get(holder.id),
      ]),
    });
  }
  for (const address of loose) releaseAddress(work, network!, address, natsGone);
  return nats;
}

/**
 * A gateway keeps its address when its predecessor has to go first anyway. Otherwise the two run
 * side by side for a while.
 */
function isFreeInTime({ network }: Draft, address: Address, member: Member): boolean {
  const holder = holderOf(address, network!);
  if (!holder || holder.state === "deleting") return true;
  const home = network!.subnets.find(({ id }) => id === holder.subnetId);
  return home?.id !== member.id && !!home?.cidr && !!member.cidr && overlap(home.cidr, member.cidr);
}
