import ipaddr from "ipaddr.js";
import { ServiceError } from "../aws/wire.ts";

// Fields bear EC2's wire names, so a record is its own description.

export interface Tagged {
  tagSet: { key: string; value: string }[];
}

export interface Vpc extends Tagged {
  vpcId: string;
  cidrBlock: string;
  state: string;
  instanceTenancy: string;
  dhcpOptionsId: string;
  cidrBlockAssociationSet: {
    associationId: string;
    cidrBlock: string;
    cidrBlockState: { state: string };
  }[];
  ipv6CidrBlockAssociationSet: {
    associationId: string;
    ipv6CidrBlock: string;
    ipv6CidrBlockState: { state: string };
  }[];
  enableDnsSupport: boolean;
  enableDnsHostnames: boolean;
}

export interface Subnet extends Tagged {
  subnetId: string;
  vpcId: string;
  cidrBlock: string;
  state: string;
  availabilityZone: string;
  availabilityZoneId: string;
  mapPublicIpOnLaunch: boolean;
}

export interface Gateway extends Tagged {
  internetGatewayId: string;
  attachmentSet: { vpcId: string; state: string }[];
}

export const DESTINATIONS = [
  "destinationCidrBlock",
  "destinationIpv6CidrBlock",
  "destinationPrefixListId",
] as const;
export const TARGETS = [
  "gatewayId",
  "natGatewayId",
  "instanceId",
  "networkInterfaceId",
  "vpcPeeringConnectionId",
  "transitGatewayId",
  "egressOnlyInternetGatewayId",
] as const;

export type Route = Partial<Record<(typeof DESTINATIONS | typeof TARGETS)[number], string>> & {
  origin: string;
  state: string;
};

export interface Table extends Tagged {
  routeTableId: string;
  vpcId: string;
  routeSet: Route[];
  associationSet: { routeTableAssociationId: string; main: boolean; subnetId?: string }[];
}

export interface Nat extends Tagged {
  natGatewayId: string;
  vpcId: string;
  subnetId: string;
  state: string;
  failureMessage?: string;
  natGatewayAddressSet: { allocationId: string; networkInterfaceId: string; publicIp: string }[];
}

export interface Address extends Tagged {
  allocationId: string;
  publicIp: string;
  networkInterfaceId?: string;
  releaseError?: string;
}

export interface Interface {
  networkInterfaceId: string;
  vpcId: string;
  subnetId: string;
  description?: string;
  attachment?: { instanceId: string };
  association?: { publicIp: string };
}

export class Inventory {
  vpcs: Vpc[] = [];
  subnets: Subnet[] = [];
  gateways: Gateway[] = [];
  tables: Table[] = [];
  nats: Nat[] = [];
  addresses: Address[] = [];
  interfaces: Interface[] = [];
  groups: { groupId: string; groupName: string; vpcId: string }[] = [];
  /**
   * Route targets that the fake does not model, such as `pcx-…` and `tgw-…`. A route to one that is
   * not here is a black hole.
   */
  targets: string[] = [];
}

export class Settings {
  natCreateSeconds = 100;
  natDeleteSeconds = 50;
  releaseError: string | undefined = undefined;
  /** For a CIDR block to be associated or disassociated. */
  blockSeconds = 2;
  /** Describe calls show the region as it was this long ago. */
  readLagSeconds = 0;
  /** Other calls do not know a new id for this long. */
  newIdSeconds = 0;
  pageSize = 1000;
  /** While set, new NAT gateways fail with this message. */
  natFailure: string | undefined;
}

/**
 * A request's parameters, as the wire names them: `TagSpecification.1.Tag.1.Key` is
 * `TagSpecification[0].Tag[0].Key`.
 */
export interface Input {
  Filter?: { Name: string; Value: string[] }[];
  TagSpecification?: { ResourceType: string; Tag: { Key: string; Value?: string }[] }[];
  Tag?: { Key: string; Value?: string }[];
  ResourceId?: string[];
  [name: string]: unknown;
}

/** What an action can use. */
export interface Scene {
  inventory: Inventory;
  settings: Settings;
  region: string;
  newId(prefix: string): string;
  isTooNew(id: string): boolean;
  after(seconds: number, change: () => void): void;
}

export type Actions = Record<string, (input: Input, scene: Scene) => object | void>;

export function fail(code: string, message: string): never {
  throw new ServiceError(code, message);
}

export function text(input: Input, name: string): string {
  const value = input[name];
  return typeof value === "string"
    ? value
    : fail("MissingParameter", `The request must contain the parameter ${name}`);
}

export function flag(input: Input, name: string): boolean | undefined {
  const attribute = input[name] as { Value: string } | undefined;
  return attribute && attribute.Value === "true";
}

export function tagOf({
  Key,
  Value = "",
}: {
  Key: string;
  Value?: string;
}): Tagged["tagSet"][number] {
  return { key: Key, value: Value };
}

export function checkTags(tagSet: Tagged["tagSet"]): Tagged["tagSet"] {
  if (tagSet.filter(({ key }) => !key.startsWith("aws:")).length > 50)
    fail("TagLimitExceeded", "A resource takes 50 tags");
  if (tagSet.some(({ value }) => value.length > 256))
    fail("InvalidParameterValue", "A tag's value takes 256 characters");
  return tagSet;
}

export function tagsFor(input: Input, type: string): Tagged {
  const [specification] = input.TagSpecification ?? [];
  if (specification && specification.ResourceType !== type)
    fail("InvalidParameterValue", `Tags here must be for a ${type}`);
  if (specification && !specification.Tag)
    fail("InvalidParameterValue", "Tag specification must have at least one tag");
  return { tagSet: checkTags(specification?.Tag.map(tagOf) ?? []) };
}

function finder<Part>(
  list: (inventory: Inventory) => Part[],
  idOf: (part: Part) => string,
  code: string,
) {
  return (scene: Scene, id: string): Part =>
    (scene.isTooNew(id) ? undefined : list(scene.inventory).find((part) => idOf(part) === id)) ??
    fail(code, `The ID '${id}' does not exist`);
}

export const the = {
  vpc: finder(
    (all) => all.vpcs,
    (it) => it.vpcId,
    "InvalidVpcID.NotFound",
  ),
  subnet: finder(
    (all) => all.subnets,
    (it) => it.subnetId,
    "InvalidSubnetID.NotFound",
  ),
  gateway: finder(
    (all) => all.gateways,
    (it) => it.internetGatewayId,
    "InvalidInternetGatewayID.NotFound",
  ),
  table: finder(
    (all) => all.tables,
    (it) => it.routeTableId,
    "InvalidRouteTableID.NotFound",
  ),
  nat: finder(
    (all) => all.nats,
    (it) => it.natGatewayId,
    "InvalidNatGatewayID.NotFound",
  ),
  address: finder(
    (all) => all.addresses,
    (it) => it.allocationId,
    "InvalidAllocationID.NotFound",
  ),
};

export function drop<Item>(list: Item[], unwanted: (item: Item) => boolean): void {
  list.splice(0, list.length, ...list.filter((item) => !unwanted(item)));
}

export function withoutHostBits(cidr: string): string {
  const family = cidr.includes(":") ? ipaddr.IPv6 : ipaddr.IPv4;
  return `${family.networkAddressFromCIDR(cidr).toString()}/${cidr.split("/")[1]}`;
}

export function isWithin(inner: string, outer: string): boolean {
  const [[address, length], range] = [ipaddr.IPv4.parseCIDR(inner), ipaddr.IPv4.parseCIDR(outer)];
  return length >= range[1] && address.match(range);
}

export function destinationOf(route: Route): string {
  return DESTINATIONS.map((field) => route[field]).find(Boolean)!;
}

export function targetOf(route: Route): string {
  return TARGETS.map((field) => route[field]).find(Boolean)!;
}
