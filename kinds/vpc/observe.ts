import * as ec2 from "@aws-sdk/client-ec2";
import { byAddress } from "./cidr.ts";
import type { Desired } from "./desired.ts";
import {
  VPC_TAG,
  type Address,
  type Block,
  type Nat,
  type Network,
  type Part,
  type Route,
  type Subnet,
  type Table,
  type Tags,
  type Vpc,
} from "./network.ts";
import { canonicalDestination } from "./routes.ts";

/** All pages or an error: part of a list would read as "the rest is absent". */
export async function allPages<Page extends { NextToken?: string }, Item>(
  read: (NextToken: string | undefined) => Promise<Page>,
  itemsOf: (page: Page) => Item[] | undefined,
): Promise<Item[]> {
  const items: Item[] = [];
  let token: string | undefined;
  do {
    const page = await read(token);
    items.push(...(itemsOf(page) ?? []));
    token = page.NextToken;
  } while (token);
  return items;
}

/**
 * Unlike a look-up by id, a filter answers "none" with an empty list, so no error is ever taken for
 * absence.
 */
export function where(Name: string, value: string): ec2.Filter[] {
  return [{ Name, Values: [value] }];
}

function byId(a: { id: string }, b: { id: string }): number {
  return a.id < b.id ? -1 : 1;
}

export function tagsOf(list: ec2.Tag[] | undefined): Tags {
  return Object.fromEntries((list ?? []).map(({ Key, Value }) => [Key!, Value ?? ""]));
}

export async function readVpcs(client: ec2.EC2Client, Filters?: ec2.Filter[]): Promise<Vpc[]> {
  const read = (NextToken?: string) =>
    client.send(new ec2.DescribeVpcsCommand({ Filters, NextToken, MaxResults: 1000 }));
  return (await allPages(read, (page) => page.Vpcs)).map(vpcOf).toSorted(byId);
}

export async function readNats(client: ec2.EC2Client, vpcId: string): Promise<Nat[]> {
  const input = { Filter: where("vpc-id", vpcId), MaxResults: 1000 };
  const read = (NextToken?: string) =>
    client.send(new ec2.DescribeNatGatewaysCommand({ ...input, NextToken }));
  return (await allPages(read, (page) => page.NatGateways)).map(natOf).toSorted(byId);
}

async function readSubnets(client: ec2.EC2Client, vpcId: string): Promise<Subnet[]> {
  const input = { Filters: where("vpc-id", vpcId), MaxResults: 1000 };
  const read = (NextToken?: string) =>
    client.send(new ec2.DescribeSubnetsCommand({ ...input, NextToken }));
  const subnets = (await allPages(read, (page) => page.Subnets)).map(subnetOf);
  return subnets.toSorted(
    (a, b) => byAddress(a.cidr ?? "0.0.0.0/0", b.cidr ?? "0.0.0.0/0") || byId(a, b),
  );
}

async function readTables(client: ec2.EC2Client, vpcId: string): Promise<Table[]> {
  const input = { Filters: where("vpc-id", vpcId), MaxResults: 100 };
  const read = (NextToken?: string) =>
    client.send(new ec2.DescribeRouteTablesCommand({ ...input, NextToken }));
  return (await allPages(read, (page) => page.RouteTables)).map(tableOf).toSorted(byId);
}

async function readGateways(
  client: ec2.EC2Client,
  Filters: ec2.Filter[],
  attachedTo: string | undefined,
): Promise<Part[]> {
  const read = (NextToken?: string) =>
    client.send(new ec2.DescribeInternetGatewaysCommand({ Filters, NextToken, MaxResults: 1000 }));
  return (await allPages(read, (page) => page.InternetGateways))
    .filter(
      ({ Attachments }) =>
        Attachments?.find(({ State }) => State !== "detached")?.VpcId === attachedTo,
    )
    .map((gateway) => ({ id: gateway.InternetGatewayId!, tags: tagsOf(gateway.Tags) }))
    .toSorted(byId);
}

/**
 * The attached gateway, and those of ours that a run left detached. They are looked for only when
 * they could matter.
 */
async function readGateway(
  client: ec2.EC2Client,
  vpcId: string,
  scope: Scope,
): Promise<Pick<Network, "gateway" | "spareGateways">> {
  const [gateway] = await readGateways(client, where("attachment.vpc-id", vpcId), vpcId);
  const matters =
    scope.absent || scope.internetGateway === false || (scope.internetGateway && !gateway);
  const tagged = matters
    ? await readGateways(client, where(`tag:${VPC_TAG}`, vpcId), undefined)
    : [];
  return {
    gateway,
    spareGateways: tagged.filter(({ id, tags }) => tags[VPC_TAG] === vpcId && id !== gateway?.id),
  };
}

async function readAddresses(client: ec2.EC2Client, vpcId: string): Promise<Address[]> {
  const { Addresses = [] } = await client.send(
    new ec2.DescribeAddressesCommand({ Filters: where(`tag:${VPC_TAG}`, vpcId) }),
  );
  const addresses = Addresses.map((address) => ({
    id: address.AllocationId!,
    tags: tagsOf(address.Tags),
    publicIp: address.PublicIp!,
    interfaceId: address.NetworkInterfaceId || undefined,
  }));
  // What is in this list may be released, so the filter is not trusted alone.
  return addresses.filter(({ tags }) => tags[VPC_TAG] === vpcId).toSorted(byId);
}

async function readDns(
  client: ec2.EC2Client,
  VpcId: string,
  Attribute: "enableDnsSupport" | "enableDnsHostnames",
): Promise<boolean> {
  const reply = await client.send(new ec2.DescribeVpcAttributeCommand({ VpcId, Attribute }));
  return (
    (Attribute === "enableDnsSupport" ? reply.EnableDnsSupport : reply.EnableDnsHostnames)
      ?.Value === true
  );
}

/** The fields of the manifest that each cost a further read. */
export type Scope = Partial<
  Pick<Desired, "absent" | "dnsSupport" | "dnsHostnames" | "internetGateway" | "natGateways">
>;

export async function readNetwork(client: ec2.EC2Client, vpc: Vpc, scope: Scope): Promise<Network> {
  const [subnets, tables, gateways, nats, addresses, dnsSupport, dnsHostnames] = await Promise.all([
    readSubnets(client, vpc.id),
    readTables(client, vpc.id),
    readGateway(client, vpc.id, scope),
    readNats(client, vpc.id),
    scope.absent || scope.natGateways ? readAddresses(client, vpc.id) : [],
    scope.dnsSupport === undefined ? undefined : readDns(client, vpc.id, "enableDnsSupport"),
    scope.dnsHostnames === undefined ? undefined : readDns(client, vpc.id, "enableDnsHostnames"),
  ]);
  const needsSupport = scope.dnsHostnames && !dnsHostnames && dnsSupport === undefined;
  const support = needsSupport ? await readDns(client, vpc.id, "enableDnsSupport") : dnsSupport;
  return { vpc, subnets, tables, ...gateways, nats, addresses, dnsSupport: support, dnsHostnames };
}

function blockOf(
  cidr: string | undefined,
  associationId: string | undefined,
  state: string | undefined,
): Block[] {
  const counts = state === "associating" || state === "associated" || state === "disassociating";
  return counts ? [{ cidr: cidr ?? "", associationId: associationId!, state }] : [];
}

function vpcOf(vpc: ec2.Vpc): Vpc {
  const ipv4 = (vpc.CidrBlockAssociationSet ?? []).flatMap((it) =>
    blockOf(it.CidrBlock, it.AssociationId, it.CidrBlockState?.State),
  );
  const ipv6 = (vpc.Ipv6CidrBlockAssociationSet ?? []).flatMap((it) =>
    blockOf(it.Ipv6CidrBlock, it.AssociationId, it.Ipv6CidrBlockState?.State),
  );
  return {
    id: vpc.VpcId!,
    tags: tagsOf(vpc.Tags),
    cidr: vpc.CidrBlock!,
    state: vpc.State!,
    tenancy: vpc.InstanceTenancy ?? "default",
    isDefault: vpc.IsDefault === true,
    dhcpOptionsId: vpc.DhcpOptionsId,
    secondaryBlocks: ipv4
      .filter(({ cidr }) => cidr !== vpc.CidrBlock)
      .toSorted((a, b) => byAddress(a.cidr, b.cidr)),
    ipv6Blocks: ipv6.toSorted((a, b) => (a.associationId < b.associationId ? -1 : 1)),
  };
}

function subnetOf(subnet: ec2.Subnet): Subnet {
  const ipv6 = subnet.Ipv6CidrBlockAssociationSet ?? [];
  return {
    id: subnet.SubnetId!,
    tags: tagsOf(subnet.Tags),
    cidr: subnet.CidrBlock || undefined,
    ipv6Cidrs: ipv6
      .flatMap((it) => blockOf(it.Ipv6CidrBlock, it.AssociationId, it.Ipv6CidrBlockState?.State))
      .map(({ cidr }) => cidr),
    az: subnet.AvailabilityZone!,
    azId: subnet.AvailabilityZoneId,
    publicIps: subnet.MapPublicIpOnLaunch === true,
    state: subnet.State!,
  };
}

function tableOf(table: ec2.RouteTable): Table {
  const associations = (table.Associations ?? [])
    .filter(
      ({ AssociationState }) =>
        !["disassociated", "failed"].includes(AssociationState?.State ?? ""),
    )
    .map((it) => ({
      id: it.RouteTableAssociationId!,
      main: it.Main === true,
      subnetId: it.SubnetId || undefined,
    }));
  const order = (route: Route): string => `${route.destination} ${route.origin}`;
  return {
    id: table.RouteTableId!,
    tags: tagsOf(table.Tags),
    routes: (table.Routes ?? []).map(routeOf).toSorted((a, b) => (order(a) < order(b) ? -1 : 1)),
    associations: associations.toSorted(byId),
  };
}

function routeOf(route: ec2.Route): Route {
  const destination =
    route.DestinationCidrBlock ||
    route.DestinationIpv6CidrBlock ||
    route.DestinationPrefixListId ||
    "";
  const targets = [
    route.GatewayId,
    route.NatGatewayId,
    route.TransitGatewayId,
    route.VpcPeeringConnectionId,
    route.EgressOnlyInternetGatewayId,
    route.InstanceId,
    route.NetworkInterfaceId,
    route.LocalGatewayId,
    route.CarrierGatewayId,
    route.CoreNetworkArn,
    route.OdbNetworkArn,
  ];
  return {
    destination: canonicalDestination(destination) ?? destination,
    targets: targets.filter((target): target is string => !!target),
    blackhole: route.State === "blackhole",
    origin: originOf(route),
  };
}

/**
 * Neither field is enough alone: a local route can be retargeted, and an endpoint's route claims to
 * come from CreateRoute.
 */
function originOf({ Origin, GatewayId = "", DestinationPrefixListId }: ec2.Route): Route["origin"] {
  if (Origin === "CreateRouteTable" || GatewayId === "local") return "local";
  if (GatewayId === "VpcLattice" || (DestinationPrefixListId && GatewayId.startsWith("vpce-")))
    return "endpoint";
  return Origin === "CreateRoute" ? "static" : "propagated";
}

function natOf(nat: ec2.NatGateway): Nat {
  return {
    id: nat.NatGatewayId!,
    tags: tagsOf(nat.Tags),
    subnetId: nat.SubnetId ?? "",
    state: nat.State!,
    public: nat.ConnectivityType !== "private",
    addresses: (nat.NatGatewayAddresses ?? []).map((address) => ({
      allocationId: address.AllocationId,
      interfaceId: address.NetworkInterfaceId,
      publicIp: address.PublicIp,
    })),
    failure: nat.FailureMessage,
  };
}
