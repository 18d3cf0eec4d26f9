export type Tags = Record<string, string>;

/**
 * Holds the manifest's name for a VPC, table, NAT gateway or address that we made. People edit
 * `Name`; this they leave.
 */
export const NAME_TAG = "stackhand:name";
/**
 * Ties an internet gateway or an address to its VPC while nothing else does, so that a run that
 * dies leaves no orphan.
 */
export const VPC_TAG = "stackhand:vpc";
/**
 * Marks the tags that a manifest set on a VPC, subnet or table, so that they can be removed once it
 * no longer names them.
 */
export const MARKS_TAG = "stackhand:declared";

/** Starts the value of NAME_TAG on a table that the manifest gives no name. */
export const UNNAMED = "unnamed:";

export interface Part {
  id: string;
  tags: Tags;
}

export interface Block {
  cidr: string;
  associationId: string;
  state: "associating" | "associated" | "disassociating";
}

export interface Vpc extends Part {
  cidr: string;
  state: string;
  tenancy: string;
  isDefault: boolean;
  dhcpOptionsId?: string;
  secondaryBlocks: Block[];
  ipv6Blocks: Block[];
}

export interface Subnet extends Part {
  /** An IPv6-only subnet has none. */
  cidr?: string;
  ipv6Cidrs: string[];
  az: string;
  azId?: string;
  publicIps: boolean;
  state: string;
}

export interface Route {
  destination: string;
  /** A route to an instance has two: the instance and its interface. */
  targets: string[];
  blackhole: boolean;
  /** Only static routes are ours to change. */
  origin: "static" | "local" | "propagated" | "endpoint";
}

export interface Association {
  id: string;
  main: boolean;
  subnetId?: string;
}

export interface Table extends Part {
  routes: Route[];
  associations: Association[];
}

export interface Nat extends Part {
  subnetId: string;
  state: string;
  public: boolean;
  addresses: { allocationId?: string; interfaceId?: string; publicIp?: string }[];
  failure?: string;
}

export interface Address extends Part {
  publicIp: string;
  interfaceId?: string;
}

/** A VPC and its parts, as one round of reads showed them. Every list is in a fixed order. */
export interface Network {
  vpc: Vpc;
  /** These two are read only when the manifest gives them. */
  dnsSupport?: boolean;
  dnsHostnames?: boolean;
  gateway?: Part;
  /** Internet gateways with our tag for this VPC that are attached to nothing. */
  spareGateways: Part[];
  subnets: Subnet[];
  tables: Table[];
  /** With the failed and deleted ones, which EC2 lists for about an hour. */
  nats: Nat[];
  /** Only those that we allocated. */
  addresses: Address[];
}

export function nameOf(part: Part): string | undefined {
  const ours = part.tags[NAME_TAG];
  return (ours?.startsWith(UNNAMED) ? undefined : ours) || part.tags.Name || undefined;
}

/** A part that has no name of its own, or shares one, can be called by its id. */
export function isCalled(part: Part, name: string): boolean {
  return part.id === name || nameOf(part) === name;
}

export function owningStack(part: Part): string | undefined {
  return part.tags["aws:cloudformation:stack-name"] ?? part.tags["aws:cloudformation:stack-id"];
}

/**
 * Whether the `subnets` list speaks for this subnet. It cannot name an IPv6-only one, and a stack's
 * are the stack's.
 */
export function isListable(subnet: Subnet): subnet is Subnet & { cidr: string } {
  return subnet.cidr !== undefined && !owningStack(subnet);
}

export function isMain(table: Table): boolean {
  return table.associations.some((association) => association.main);
}

export function isLive(nat: Nat): boolean {
  return nat.state === "pending" || nat.state === "available";
}

export function staticRoutes(table: Table | undefined): Route[] {
  return table?.routes.filter((route) => route.origin === "static") ?? [];
}

export function subnetIdsOf(table: Table): string[] {
  return table.associations.flatMap((association) => association.subnetId ?? []);
}
