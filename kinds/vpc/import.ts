import { EC2Client } from "@aws-sdk/client-ec2";
import pLimit from "p-limit";
import type { Aws, AwsScope } from "../../core/ports/ports.ts";
import { ipv4Block } from "./cidr.ts";
import {
  isListable,
  isLive,
  isMain,
  nameOf,
  owningStack,
  staticRoutes,
  subnetIdsOf,
  type Network,
  type Part,
  type Route,
  type Table,
  type Tags,
} from "./network.ts";
import { readNetwork, readVpcs } from "./observe.ts";
import { canonicalDestination, IGW, targetField } from "./routes.ts";
import type { VpcSpec } from "./schema.ts";

const CONCURRENCY = 4;

export interface ImportedVpcs {
  /** Manifest entries by key. */
  vpcs: Record<string, VpcSpec>;
  /** For each key, the ids of the VPC and its named subnets, by the names that `$output` takes. */
  outputs: Record<string, Record<string, string>>;
}

/** The region's VPCs that no stack owns. A plan of them shows no change. */
export async function importVpcs(aws: Aws, scope: AwsScope): Promise<ImportedVpcs> {
  const region = await aws.region(scope);
  const client = aws.client(EC2Client, { ...scope, region });
  const vpcs = (await readVpcs(client)).filter((vpc) => !owningStack(vpc));
  const networks = await pLimit(CONCURRENCY).map(vpcs, (vpc) =>
    readNetwork(client, vpc, { dnsSupport: true, dnsHostnames: true }),
  );
  const names = uniqueNames(vpcs, nameOf);
  const keys = uniqueNames(vpcs, (vpc) =>
    names
      .get(vpc.id)
      ?.replace(/[^A-Za-z0-9]+/g, "-")
      .replace(/^[^A-Za-z]+|-$/g, ""),
  );
  const entries = networks.map((network) => {
    const { id } = network.vpc;
    const [key, name] = [keys.get(id) ?? id, names.get(id)];
    return [
      key,
      {
        kind: "vpc",
        name: name === key ? undefined : name,
        region,
        assumeRole: scope.assumeRole,
        ...fieldsOf(network),
      },
    ];
  });
  return {
    // The round trip drops the fields that are undefined.
    vpcs: JSON.parse(JSON.stringify(Object.fromEntries(entries))) as Record<string, VpcSpec>,
    outputs: Object.fromEntries(
      networks.map((network) => [keys.get(network.vpc.id) ?? network.vpc.id, idsOf(network)]),
    ),
  };
}

/**
 * A subnet without a name has only its place in `subnetIds`, which an edit of the list would move.
 */
function idsOf({ vpc, subnets }: Network): Record<string, string> {
  const named = [...namesOf(subnets.filter(isListable))].map(
    ([id, name]) => [`subnets.${name}`, id] as const,
  );
  return { vpcId: vpc.id, ...Object.fromEntries(named) };
}

/** The names, by id, that no other of the parts has. */
function uniqueNames(parts: Part[], name: (part: Part) => string | undefined): Map<string, string> {
  const names = parts.map(name);
  const isUnique = (text: string | undefined): text is string =>
    !!text && names.indexOf(text) === names.lastIndexOf(text);
  return new Map(
    parts.flatMap((part, index) => (isUnique(names[index]) ? [[part.id, names[index]]] : [])),
  );
}

function userTags(tags: Tags, name?: string): Tags | undefined {
  const kept = Object.entries(tags).filter(
    ([key, value]) => !/^(aws|stackhand):/i.test(key) && !(key === "Name" && value === name),
  );
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/**
 * A name is used only where declaring it would change no tag, and where it cannot be read as
 * something else.
 */
function plainName(part: Part): string | undefined {
  const name = nameOf(part);
  return name && name === part.tags.Name && name !== IGW && !ipv4Block(name) && !targetField(name)
    ? name
    : undefined;
}

function namesOf(parts: Part[]): Map<string, string> {
  const unique = uniqueNames(parts, nameOf);
  return new Map(
    parts.flatMap((part) =>
      unique.has(part.id) && plainName(part) ? [[part.id, plainName(part)!]] : [],
    ),
  );
}

function fieldsOf(network: Network): Omit<VpcSpec, "kind"> {
  const { vpc, gateway } = network;
  const subnets = network.subnets.filter(isListable);
  const subnetNames = namesOf(subnets);
  const labels = new Map(subnets.map(({ id, cidr }) => [id, subnetNames.get(id) ?? cidr]));
  const live = network.nats.filter(isLive);
  const nats = live.filter((nat) => !owningStack(nat));
  const natNames = namesOf(live);
  // A list cannot hold a gateway whose subnet the manifest cannot name, and leaving it out of a
  // list would delete it.
  const listed =
    nats.length > 0 && gateway && nats.every(({ subnetId }) => labels.has(subnetId))
      ? nats
      : undefined;
  const targets = new Map(listed?.map(({ id }) => [id, natNames.get(id) ?? id]));
  if (gateway) targets.set(gateway.id, IGW);

  const targetOf = ({ targets: [id = ""] }: Route): string | undefined => {
    const dead =
      id.startsWith("igw-") || (id.startsWith("nat-") && !live.some((nat) => nat.id === id));
    return targets.get(id) ?? (targetField(id) && !dead ? id : undefined);
  };
  // Likewise, a table with a route that cannot be declared keeps its routes by not listing them.
  const routesOf = (table: Table) => {
    const routes = staticRoutes(table).map((route) => ({
      destination: route.destination,
      target: targetOf(route) ?? "",
    }));
    return routes.every(({ destination, target }) => target && canonicalDestination(destination))
      ? routes
      : undefined;
  };
  const tableNames = namesOf(network.tables);
  return {
    id: vpc.id,
    cidr: vpc.cidr,
    secondaryCidrs: vpc.secondaryBlocks
      .filter(({ state }) => state !== "disassociating")
      .map(({ cidr }) => cidr),
    ipv6: vpc.ipv6Blocks.some(({ state }) => state !== "disassociating"),
    tenancy: vpc.tenancy === "dedicated" ? "dedicated" : undefined,
    dnsSupport: network.dnsSupport,
    dnsHostnames: network.dnsSupport ? network.dnsHostnames : undefined,
    internetGateway: gateway ? true : undefined,
    tags: userTags(vpc.tags),
    subnets: subnets.map(({ id, cidr, az, publicIps, tags }) => {
      const name = subnetNames.get(id);
      return { name, cidr, az, publicIps, tags: userTags(tags, name) };
    }),
    natGateways: listed?.map(({ id, subnetId }) => ({
      name: targets.get(id)!,
      subnet: labels.get(subnetId)!,
    })),
    routeTables: network.tables
      .filter((table) => !owningStack(table))
      .map((table) => {
        const name = tableNames.get(table.id) ?? (isMain(table) ? undefined : table.id);
        const members = subnetIdsOf(table).flatMap((id) => labels.get(id) ?? []);
        return {
          name,
          main: isMain(table) || undefined,
          subnets: members,
          routes: routesOf(table),
          tags: userTags(table.tags, name),
        };
      }),
  };
}
