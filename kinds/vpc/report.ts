import { digest } from "../../core/basics/digest.ts";
import type { KindResult, Outputs } from "../../core/results/results.ts";
import type { Desired } from "./desired.ts";
import { match } from "./match.ts";
import {
  isLive,
  isMain,
  MARKS_TAG,
  nameOf,
  subnetIdsOf,
  type Network,
  type Part,
  type Tags,
} from "./network.ts";

type Named = [name: string | undefined, part: Part | undefined];

/** A name that two parts share stands for neither. */
function idsByName(entries: Named[]): Record<string, string> {
  const counts = new Map<string | undefined, number>();
  for (const [name] of entries) counts.set(name, (counts.get(name) ?? 0) + 1);
  return Object.fromEntries(
    entries.flatMap(([name, part]) =>
      name && part && counts.get(name) === 1 ? [[name, part.id]] : [],
    ),
  );
}

function asDeployed(parts: Part[]): Named[] {
  return parts.map((part) => [nameOf(part), part]);
}

/**
 * A section that the manifest gives speaks of its own entries, in its own order, so that a subnet
 * that some stack adds does not change `subnetIds`. What has yet to be made, or is about to go, is
 * left out.
 */
export function outputsOf(desired: Desired, network: Network): Outputs {
  const found = match(desired, network);
  const named = (name: string | undefined, part: Part | undefined): Named => [
    name ?? (part && nameOf(part)),
    part,
  ];
  const subnets =
    desired.subnets?.map(({ name, cidr }) => named(name, found.subnets.get(cidr))) ??
    asDeployed(network.subnets);
  const tables =
    desired.routeTables?.map((table) => named(table.name, found.tables.get(table))) ??
    asDeployed(network.tables);
  const nats =
    desired.natGateways?.map(({ name }) => named(name, found.nats.get(name))) ??
    asDeployed(network.nats.filter(isLive));
  return {
    vpcId: network.vpc.id,
    ...(network.gateway && desired.internetGateway !== false
      ? { internetGatewayId: network.gateway.id }
      : {}),
    ...(subnets.every(([, part]) => part)
      ? { subnetIds: subnets.map(([, part]) => part!.id) }
      : {}),
    subnets: idsByName(subnets),
    routeTables: idsByName(tables),
    natGateways: idsByName(nats),
  };
}

/**
 * What `outputsOf` can give. Where the manifest omits a section or a name, any deployed name may
 * appear.
 */
export function outputNamesOf(desired: Desired): string[] {
  const sections = (["subnets", "routeTables", "natGateways"] as const).flatMap((section) => [
    section,
    ...(desired[section] ?? [{ name: undefined }]).map(({ name = "*" }) => `${section}.${name}`),
  ]);
  return [
    "vpcId",
    ...(desired.internetGateway === false ? [] : ["internetGatewayId"]),
    "subnetIds",
    "subnetIds.*",
    ...sections,
  ];
}

/** Leaves out the gateways that EC2 is about to forget, since nothing changes when it does. */
export function fingerprintOf(network: Network): string {
  return digest({ ...network, nats: network.nats.filter(isLive) });
}

function shownTags({ tags }: Part): Tags {
  return Object.fromEntries(Object.entries(tags).filter(([key]) => key !== MARKS_TAG));
}

/** What a result says of a network that is as declared. */
export function describe(desired: Desired, network: Network, region: string): Partial<KindResult> {
  const { id, cidr, secondaryBlocks, ipv6Blocks, state, tenancy, isDefault, dhcpOptionsId } =
    network.vpc;
  const secondaryCidrs = secondaryBlocks.map((block) => block.cidr);
  const ipv6Cidrs = ipv6Blocks.map((block) => block.cidr);
  const details = {
    vpc: {
      id,
      cidr,
      secondaryCidrs,
      ipv6Cidrs,
      region,
      state,
      tenancy,
      isDefault,
      dhcpOptionsId,
      tags: shownTags(network.vpc),
    },
    subnets: network.subnets.map((subnet) => ({
      id: subnet.id,
      name: nameOf(subnet),
      cidr: subnet.cidr,
      az: subnet.az,
      publicIps: subnet.publicIps,
      tags: shownTags(subnet),
    })),
    routeTables: network.tables.map((table) => ({
      id: table.id,
      name: nameOf(table),
      main: isMain(table),
      subnets: subnetIdsOf(table),
      routes: table.routes.map(({ destination, targets, origin, blackhole }) => ({
        destination,
        target: targets[0],
        origin,
        state: blackhole ? "blackhole" : "active",
      })),
      tags: shownTags(table),
    })),
    natGateways: network.nats
      .filter(isLive)
      .map((nat) => ({
        id: nat.id,
        name: nameOf(nat),
        subnet: nat.subnetId,
        publicIp: nat.addresses[0]?.publicIp,
      })),
  };
  return { id, outputs: outputsOf(desired, network), fingerprint: fingerprintOf(network), details };
}
