import { badInput } from "../../core/basics/errors.ts";
import type { Spec } from "../../core/manifest/resource.ts";
import { isKeep, type Keep } from "../../core/policy/ownership.ts";
import { UNKNOWN } from "../../core/ports/kind-context.ts";
import type { Reader } from "../../core/ports/kind.ts";
import { contains, ipv4Block, overlap, prefixLength, privateRange } from "./cidr.ts";
import { canonicalDestination, IGW, targetField } from "./routes.ts";
import type { VpcSpec } from "./schema.ts";

/** `null` removes a tag. */
export type TagEdits = Record<string, string | null>;
export type DeclaredTags = Record<string, string | null | Keep>;

export interface DesiredSubnet {
  name?: string;
  cidr: string;
  az?: string;
  publicIps?: boolean;
  tags: DeclaredTags;
}

export interface DesiredRoute {
  destination: string;
  target: string;
}

export interface DesiredTable {
  name?: string;
  main?: boolean;
  /** CIDRs. Where the manifest omits `subnets`, also the names of deployed subnets. */
  subnets?: string[];
  routes?: DesiredRoute[];
  tags: DeclaredTags;
}

type Settings =
  | "id"
  | "cidr"
  | "secondaryCidrs"
  | "ipv6"
  | "tenancy"
  | "dnsSupport"
  | "dnsHostnames"
  | "internetGateway";

/**
 * A spec with canonical CIDRs, and free of every fault that shows without the cloud. What is
 * undefined is left alone.
 */
export interface Desired extends Pick<VpcSpec, Settings | "natGateways"> {
  name: string;
  absent: boolean;
  tags: DeclaredTags;
  subnets?: DesiredSubnet[];
  routeTables?: DesiredTable[];
  at: Reader["at"];
}

type Path = (string | number)[];
type Reject = (path: Path, problem: string, hint: string) => never;

/**
 * Takes a spec before or after its references are resolved. One that is not resolved yet counts as
 * UNKNOWN.
 */
export function desiredOf(spec: Spec<VpcSpec>, at: Reader["at"]): Desired {
  const reject: Reject = (path, problem, hint) => {
    throw badInput("InvalidNetwork", `${at(...path)}: ${problem}`, hint);
  };
  const cidr = spec.cidr === undefined ? undefined : block(spec.cidr, ["cidr"], reject);
  const identity = { name: spec.name, id: spec.id, cidr, at };
  if (spec.state === "absent") return { ...identity, absent: true, tags: {} };

  const { ipv6, tenancy, dnsSupport, dnsHostnames, internetGateway } = spec;
  if (dnsHostnames && dnsSupport === false) {
    reject(
      ["dnsHostnames"],
      "dnsHostnames needs dnsSupport",
      "Turn dnsSupport on, or dnsHostnames off.",
    );
  }
  const secondaryCidrs = secondaryBlocks(spec, cidr, reject);
  const subnets = subnetsOf(
    spec,
    cidr && secondaryCidrs ? [cidr, ...secondaryCidrs] : undefined,
    reject,
  );
  const findSubnet = (text: string, path: Path): string => {
    const key = ipv4Block(text) ?? text;
    if (!subnets) return key;
    const found =
      subnets.find((subnet) => subnet.name === text) ??
      subnets.find((subnet) => subnet.cidr === key);
    return (
      found?.cidr ??
      reject(
        path,
        `there is no subnet ${text}`,
        "Give the name or the CIDR of an entry of subnets.",
      )
    );
  };
  return {
    ...identity,
    absent: false,
    tags: tagsOf(spec.tags, [], reject),
    secondaryCidrs,
    ipv6,
    tenancy,
    dnsSupport,
    dnsHostnames,
    internetGateway,
    subnets,
    natGateways: natsOf(spec, findSubnet, reject),
    routeTables: tablesOf(spec, findSubnet, reject),
  };
}

function known(value: unknown): string {
  return typeof value === "string" ? value : UNKNOWN;
}

function block(text: string, path: Path, reject: Reject): string {
  const cidr =
    ipv4Block(text) ?? reject(path, `${text} is not an IPv4 CIDR`, "Write it like 10.0.1.0/24.");
  const length = prefixLength(cidr);
  if (length < 16 || length > 28)
    reject(path, `${text} is not a size that EC2 allows`, "Use a block from /16 to /28.");
  return cidr;
}

function rejectRepeats(
  values: (string | undefined)[],
  what: string,
  path: (index: number) => Path,
  reject: Reject,
): void {
  const index = values.findIndex(
    (value, at) => value !== undefined && value !== UNKNOWN && values.indexOf(value) < at,
  );
  if (index >= 0)
    reject(
      path(index),
      `${what} ${values[index]} is given twice`,
      "Change or remove one of the two.",
    );
}

function tagsOf(tags: VpcSpec["tags"], owner: Path, reject: Reject): DeclaredTags {
  const edits = Object.entries(tags ?? {}).map(
    ([key, value]) => [key, value === null || isKeep(value) ? value : known(value)] as const,
  );
  for (const [key, value] of edits) {
    const path = [...owner, "tags", key];
    if (/^(aws|stackhand):/i.test(key))
      reject(path, `the tag ${key} is reserved`, "Use a key that starts another way.");
    if (key.length > 128 || (typeof value === "string" && value.length > 256)) {
      reject(
        path,
        `the tag ${key} is too long`,
        "EC2 allows 128 characters in a key and 256 in a value.",
      );
    }
  }
  return Object.fromEntries(edits);
}

function secondaryBlocks(
  spec: VpcSpec,
  primary: string | undefined,
  reject: Reject,
): string[] | undefined {
  const seen = primary ? [primary] : [];
  return spec.secondaryCidrs?.map((text, index) => {
    const path = ["secondaryCidrs", index];
    const cidr = block(text, path, reject);
    for (const other of seen) {
      if (overlap(cidr, other))
        reject(path, `${cidr} overlaps ${other}`, "A VPC's blocks must be apart.");
      const [mine, theirs] = [privateRange(cidr), privateRange(other)];
      if (mine && theirs && mine !== theirs) {
        reject(
          path,
          `${cidr} and ${other} are from different private ranges`,
          `EC2 does not mix them. Stay in ${theirs}.`,
        );
      }
    }
    seen.push(cidr);
    return cidr;
  });
}

/** `blocks` is undefined where the deployed VPC may have more than the manifest gives. */
function subnetsOf(
  spec: VpcSpec,
  blocks: string[] | undefined,
  reject: Reject,
): DesiredSubnet[] | undefined {
  const names = spec.subnets?.map((subnet) => subnet.name) ?? [];
  rejectRepeats(names, "the subnet name", (index) => ["subnets", index, "name"], reject);
  const seen: string[] = [];
  return spec.subnets?.map((subnet, index) => {
    const path = ["subnets", index, "cidr"];
    const cidr = block(subnet.cidr, path, reject);
    const other = seen.find((earlier) => overlap(earlier, cidr));
    if (other)
      reject(path, `the subnet ${cidr} overlaps ${other}`, "Give each subnet a range of its own.");
    if (blocks) assertInside(cidr, blocks, (problem, hint) => reject(path, problem, hint));
    seen.push(cidr);
    return { ...subnet, cidr, tags: tagsOf(subnet.tags, ["subnets", index], reject) };
  });
}

export function assertInside(
  cidr: string,
  blocks: string[],
  reject: (problem: string, hint: string) => never,
): void {
  if (blocks.some((outer) => contains(outer, cidr))) return;
  reject(
    `the subnet ${cidr} is outside the VPC (${blocks.join(", ")})`,
    "Move it, or add its range to secondaryCidrs.",
  );
}

type FindSubnet = (text: string, path: Path) => string;

function natsOf(spec: VpcSpec, findSubnet: FindSubnet, reject: Reject): Desired["natGateways"] {
  const names = spec.natGateways?.map((nat) => nat.name) ?? [];
  rejectRepeats(names, "the NAT gateway name", (index) => ["natGateways", index, "name"], reject);
  return spec.natGateways?.map(({ name, subnet }, index) => {
    const path = ["natGateways", index];
    if (name === IGW)
      reject(
        path,
        `a NAT gateway cannot be named ${IGW}`,
        "That name stands for the internet gateway.",
      );
    if (spec.internetGateway === false)
      reject(path, `${name} needs an internet gateway`, "Set internetGateway: true.");
    return { name, subnet: findSubnet(subnet, [...path, "subnet"]) };
  });
}

function tablesOf(
  spec: VpcSpec,
  findSubnet: FindSubnet,
  reject: Reject,
): DesiredTable[] | undefined {
  const all = spec.routeTables ?? [];
  const [names, mains] = [
    all.map((table) => table.name),
    all.map((table) => (table.main ? "main: true" : undefined)),
  ];
  rejectRepeats(names, "the table name", (index) => ["routeTables", index, "name"], reject);
  rejectRepeats(mains, "the setting", (index) => ["routeTables", index, "main"], reject);
  const placed = new Set<string>();
  return spec.routeTables?.map((table, index) => {
    const path = ["routeTables", index];
    if (!table.name && !table.main && !table.subnets?.length) {
      reject(
        path,
        "this route table could not be found again",
        "Give it a name, subnets, or main: true.",
      );
    }
    const subnets = table.subnets?.map((text, position) => {
      const subnet = findSubnet(text, [...path, "subnets", position]);
      if (placed.has(subnet)) reject([...path, "subnets", position], ...placedTwice(text));
      placed.add(subnet);
      return subnet;
    });
    const routes = table.routes?.map((route, position) =>
      routeOf(
        spec,
        known(route.destination),
        known(route.target),
        [...path, "routes", position],
        reject,
      ),
    );
    const destinations = routes?.map((route) => route.destination) ?? [];
    rejectRepeats(
      destinations,
      "the destination",
      (position) => [...path, "routes", position],
      reject,
    );
    return {
      name: table.name,
      main: table.main,
      subnets,
      routes,
      tags: tagsOf(table.tags, path, reject),
    };
  });
}

export function placedTwice(subnet: string): [problem: string, hint: string] {
  return [
    `the subnet ${subnet} is listed twice in routeTables`,
    "A subnet has one route table. Keep one of the entries.",
  ];
}

export function missingTarget(target: string): [problem: string, hint: string] {
  const hint =
    target === IGW
      ? "Set internetGateway: true, or remove the route."
      : "A target is igw, the name of an entry of natGateways, or an id such as pcx-0a1b2c3d.";
  return [`a route goes to ${target}, which will not exist`, hint];
}

function routeOf(
  spec: VpcSpec,
  text: string,
  target: string,
  path: Path,
  reject: Reject,
): DesiredRoute {
  const destination =
    (text === UNKNOWN ? text : canonicalDestination(text)) ??
    reject(
      [...path, "destination"],
      `${text} is not a destination`,
      "Give an IPv4 or IPv6 CIDR, or a prefix list's id.",
    );
  const mayExist =
    target === IGW
      ? spec.internetGateway !== false
      : target === UNKNOWN ||
        targetField(target) ||
        (spec.natGateways?.some((nat) => nat.name === target) ?? true);
  if (!mayExist) reject([...path, "target"], ...missingTarget(target));
  return { destination, target };
}
