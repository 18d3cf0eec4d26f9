import fc from "fast-check";
import { overlap } from "../../kinds/vpc/cidr.ts";
import type { VpcSpec } from "../../kinds/vpc/schema.ts";

export type Fields = Omit<VpcSpec, "kind">;

/** The targets that the generated routes may use, besides the network's own gateways. */
export const FOREIGN_TARGETS = ["pcx-0a1", "tgw-0b2", "i-0c3", "vgw-0d4"];

// Few choices, so that two networks often share, overlap and swap their parts.
const RANGES = [
  "10.0.0.0/24",
  "10.0.1.0/24",
  "10.0.0.0/23",
  "10.0.2.0/24",
  "10.0.3.0/24",
  "10.0.3.128/25",
  "10.1.0.0/24",
];
const DESTINATIONS = ["0.0.0.0/0", "192.168.0.0/16", "pl-0e5", "::/0"];
const pick = fc.nat(59);

const subnet = fc.record({
  cidr: fc.constantFrom(...RANGES),
  az: fc.constantFrom("us-east-1a", "us-east-1a", "us-east-1b"),
  publicIps: fc.boolean(),
  name: fc.constantFrom(undefined, "web", "db", "app"),
  table: pick,
});

const table = fc.record({
  name: fc.constantFrom(undefined, undefined, "public", "private", "spare"),
  routes: fc.uniqueArray(
    fc.record({ destination: fc.constantFrom(...DESTINATIONS), target: pick }),
    { selector: (route) => route.destination, maxLength: 3 },
  ),
  tags: fc.record({ tier: fc.constantFrom("a", "b", null) }),
});

function withUniqueNames<Item extends { name: string | undefined }>(items: Item[]): Item[] {
  return items.map((item, index) =>
    items.findIndex(({ name }) => name === item.name) < index ? { ...item, name: undefined } : item,
  );
}

/** Valid networks with every field given. */
export const networks: fc.Arbitrary<Fields> = fc
  .record({
    subnets: fc.array(subnet, { maxLength: 6 }),
    tables: fc.array(table, { minLength: 1, maxLength: 4 }),
    nats: fc.uniqueArray(fc.record({ name: fc.constantFrom("out", "nat-b"), subnet: pick }), {
      selector: (nat) => nat.name,
    }),
    internetGateway: fc.constantFrom(true, true, true, false),
    secondary: fc.boolean(),
    ipv6: fc.boolean(),
    dns: fc.nat(2),
  })
  .map(({ internetGateway, secondary, ipv6, dns, ...drawn }) => {
    const fitting = drawn.subnets.filter(({ cidr }) => secondary || !cidr.startsWith("10.1."));
    const subnets = withUniqueNames(
      fitting.filter(
        (one, index) => !fitting.slice(0, index).some(({ cidr }) => overlap(cidr, one.cidr)),
      ),
    );
    const nats = internetGateway && subnets.length > 0 ? drawn.nats : [];
    const own = [...(internetGateway ? ["igw"] : []), ...nats.map(({ name }) => name)];
    const targets = [...own, ...own, ...FOREIGN_TARGETS];
    const routeTables = withUniqueNames(drawn.tables).map(({ name, routes, tags }, index, all) => ({
      name,
      tags,
      main: index === 0,
      subnets: subnets
        .filter((one) => one.table % (all.length + 1) === index)
        .map(({ cidr }) => cidr),
      routes: routes.map(({ destination, target }) => ({
        destination,
        target: targets[target % targets.length]!,
      })),
    }));
    return {
      cidr: "10.0.0.0/16",
      secondaryCidrs: secondary ? ["10.1.0.0/16"] : [],
      ipv6,
      dnsSupport: dns > 0,
      dnsHostnames: dns > 1,
      internetGateway,
      subnets: subnets.map(({ name, cidr, az, publicIps }) => ({ name, cidr, az, publicIps })),
      natGateways: nats.map(({ name, subnet: index }) => ({
        name,
        subnet: subnets[index % subnets.length]!.cidr,
      })),
      routeTables: routeTables.filter(
        ({ name, main, subnets: members }) => name || main || members.length > 0,
      ),
    };
  });
