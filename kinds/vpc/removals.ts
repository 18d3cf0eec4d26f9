import {
  isLive,
  isMain,
  NAME_TAG,
  VPC_TAG,
  type Address,
  type Nat,
  type Network,
  type Part,
  type Subnet,
  type Table,
} from "./network.ts";
import { subjectOf, TYPES, type Pending, type Subject, type Worklist } from "./tasks.ts";

/** The task after which each part is gone, by the part's id. */
export type Gone = Map<string, Pending>;

export const GATEWAY: Subject = { path: "internetGateway", type: TYPES.gateway };

export function vpcSubject(id?: string): Subject {
  return { path: "vpc", type: TYPES.vpc, ...(id ? { id, aliases: [id] } : {}) };
}

export function natSubject(nat: Nat): Subject {
  return subjectOf("natGateways", TYPES.nat, nat);
}

export function subnetSubject(subnet: Subnet): Subject {
  return subjectOf("subnets", TYPES.subnet, subnet, subnet.cidr);
}

export function tableSubject(table: Table): Subject {
  return subjectOf("routeTables", TYPES.table, table);
}

/** Deletes these NAT gateways, and waits for any that are already going. */
export function removeNats(
  work: Worklist,
  network: Network,
  doomed: Nat[],
  replaced: (nat: Nat) => boolean,
): Gone {
  const gone: Gone = new Map();
  for (const nat of network.nats)
    if (nat.state === "deleting") gone.set(nat.id, work.await(natSubject(nat), "gone"));
  for (const nat of doomed) {
    work.lose(natSubject(nat), replaced(nat) ? "replace" : "remove");
    gone.set(nat.id, work.call(natSubject(nat), "DeleteNatGateway", { NatGatewayId: nat.id }));
  }
  return gone;
}

export function holderOf(address: Address, network: Network): Nat | undefined {
  const holders = network.nats.filter((nat) => isLive(nat) || nat.state === "deleting");
  const holder = holders.find((nat) =>
    nat.addresses.some(({ allocationId }) => allocationId === address.id),
  );
  // A gateway that shows no address yet has one all the same, and it must not be taken for a spare.
  return (
    holder ??
    holders.find(
      (nat) => nat.addresses.length === 0 && nat.tags[NAME_TAG] === address.tags[NAME_TAG],
    )
  );
}

/**
 * Our addresses that are free, or will be. One that someone has moved to an interface of their own
 * is theirs now.
 */
export function looseAddresses(network: Network, natsGone: Gone): Address[] {
  const interfaces = new Set(
    network.nats.flatMap((nat) => nat.addresses.map(({ interfaceId }) => interfaceId)),
  );
  return network.addresses.filter((address) => {
    const holder = holderOf(address, network);
    return holder
      ? natsGone.has(holder.id)
      : !address.interfaceId || interfaces.has(address.interfaceId);
  });
}

export function releaseAddress(
  work: Worklist,
  network: Network,
  address: Address,
  natsGone: Gone,
): Pending {
  const path = `natGateways/${address.tags[NAME_TAG]}/address`;
  const subject = {
    path,
    type: TYPES.address,
    id: address.id,
    aliases: [address.id, address.publicIp],
  };
  const holder = holderOf(address, network);
  // Whatever approves the loss of the gateway approves the loss of its address.
  if (holder) subject.aliases.push(...natSubject(holder).aliases!);
  work.lose(subject, "remove", { note: `releases ${address.publicIp}` });
  return work.call(subject, "ReleaseAddress", { AllocationId: address.id }, [
    holder && natsGone.get(holder.id),
  ]);
}

export function removeSubnet(
  work: Worklist,
  network: Network,
  subnet: Subnet,
  natsGone: Gone,
  first: Pending[] = [],
): Pending {
  const after = network.nats
    .filter((nat) => nat.subnetId === subnet.id)
    .map((nat) => natsGone.get(nat.id));
  return work.call(subnetSubject(subnet), "DeleteSubnet", { SubnetId: subnet.id }, [
    ...first,
    ...after,
  ]);
}

/**
 * `leaving` holds the tasks that will end an association anyway, by the association's id or its
 * subnet's.
 */
export function removeTable(work: Worklist, table: Table, leaving: Gone): Pending {
  const subject = tableSubject(table);
  const after = table.associations.map(
    ({ id, subnetId }) =>
      leaving.get(id) ??
      leaving.get(subnetId ?? id) ??
      work.call(subject, "DisassociateRouteTable", { AssociationId: id }),
  );
  return work.call(subject, "DeleteRouteTable", { RouteTableId: table.id }, after);
}

export function deleteGateway(work: Worklist, gateway: Part, after: Pending[] = []): Pending {
  const subject = { ...GATEWAY, id: gateway.id, aliases: [gateway.id] };
  work.lose(subject);
  return work.call(subject, "DeleteInternetGateway", { InternetGatewayId: gateway.id }, after);
}

export function removeGateway(
  work: Worklist,
  { vpc }: Network,
  gateway: Part,
  natsGone: Gone,
): Pending {
  const subject = { ...GATEWAY, id: gateway.id };
  // Once it is detached, only the tag would lead the next run to it.
  const tags = [{ Key: VPC_TAG, Value: vpc.id }];
  const marked =
    gateway.tags[VPC_TAG] === vpc.id
      ? undefined
      : work.call(subject, "CreateTags", { Resources: [gateway.id], Tags: tags });
  const input = { InternetGatewayId: gateway.id, VpcId: vpc.id };
  return deleteGateway(work, gateway, [
    work.call(subject, "DetachInternetGateway", input, [marked, ...natsGone.values()]),
  ]);
}

/**
 * Takes a whole network down. The VPC goes last, because it is how the next run finds whatever is
 * left.
 */
export function removeNetwork(work: Worklist, network: Network): void {
  const natsGone = removeNats(work, network, network.nats.filter(isLive), () => false);
  const parts = looseAddresses(network, natsGone).map((address) =>
    releaseAddress(work, network, address, natsGone),
  );
  const subnetsGone: Gone = new Map();
  for (const subnet of network.subnets) {
    work.lose(subnetSubject(subnet));
    subnetsGone.set(subnet.id, removeSubnet(work, network, subnet, natsGone));
  }
  for (const table of network.tables.filter((candidate) => !isMain(candidate))) {
    work.lose(tableSubject(table));
    parts.push(removeTable(work, table, subnetsGone));
  }
  if (network.gateway) parts.push(removeGateway(work, network, network.gateway, natsGone));
  for (const gateway of network.spareGateways) parts.push(deleteGateway(work, gateway));
  const subject = vpcSubject(network.vpc.id);
  work.lose(subject, "remove", { note: network.vpc.cidr });
  work.call(subject, "DeleteVpc", { VpcId: network.vpc.id }, [...parts, ...subnetsGone.values()]);
}
