import { describe, expect, it } from "vitest";
import type { StackhandError } from "../../core/basics/errors.ts";
import { CALLS } from "../../kinds/vpc/calls.ts";
import { desiredOf } from "../../kinds/vpc/desired.ts";
import { VPC_ACTIONS } from "../../kinds/vpc/rights.ts";
import type { Fields } from "./networks.ts";

const read = (fields: Fields) =>
  desiredOf({ kind: "vpc", name: "net", cidr: "10.0.0.0/16", ...fields }, (...path) =>
    path.join("."),
  );
const a = { name: "a", cidr: "10.0.1.0/24" };
const routing = (...routes: [string, string][]): Fields => ({
  routeTables: [
    { name: "t", routes: routes.map(([destination, target]) => ({ destination, target })) },
  ],
});

describe("without the cloud, a network is refused for", () => {
  it.each<[string, Fields, string]>([
    ["a CIDR that is none", { cidr: "10.0.0/16" }, "cidr: 10.0.0/16 is not an IPv4 CIDR"],
    ["octets that could be read as octal", { cidr: "010.0.0.0/16" }, "is not an IPv4 CIDR"],
    ["a block that is too large", { cidr: "10.0.0.0/8" }, "not a size that EC2 allows"],
    [
      "a subnet that is too small",
      { subnets: [{ cidr: "10.0.0.0/29" }] },
      "subnets.0.cidr: 10.0.0.0/29 is not a size",
    ],
    [
      "overlapping blocks",
      { secondaryCidrs: ["10.0.128.0/17"] },
      "secondaryCidrs.0: 10.0.128.0/17 overlaps 10.0.0.0/16",
    ],
    [
      "blocks from different private ranges",
      { secondaryCidrs: ["192.168.0.0/16"] },
      "different private ranges",
    ],
    [
      "overlapping subnets",
      { subnets: [a, { cidr: "10.0.0.0/22" }] },
      "subnets.1.cidr: the subnet 10.0.0.0/22 overlaps 10.0.1.0/24",
    ],
    [
      "a subnet outside every block",
      { secondaryCidrs: [], subnets: [{ cidr: "10.1.0.0/24" }] },
      "outside the VPC",
    ],
    [
      "two subnets of one name",
      { subnets: [a, { name: "a", cidr: "10.0.2.0/24" }] },
      "subnets.1.name: the subnet name a is given twice",
    ],
    [
      "a subnet in two tables, by name and by CIDR",
      { subnets: [a], routeTables: [{ subnets: ["a"] }, { subnets: ["10.0.1.9/24"] }] },
      "routeTables.1.subnets.0: the subnet 10.0.1.9/24 is listed twice",
    ],
    [
      "a table with an undeclared subnet",
      { subnets: [a], routeTables: [{ subnets: ["b"] }] },
      "there is no subnet b",
    ],
    [
      "a table that nothing identifies",
      { routeTables: [{ routes: [] }] },
      "could not be found again",
    ],
    ["two main tables", { routeTables: [{ main: true }, { main: true }] }, "routeTables.1.main"],
    [
      "a route to a gateway that is turned off",
      { internetGateway: false, ...routing(["0.0.0.0/0", "igw"]) },
      "will not exist",
    ],
    [
      "a route to an undeclared NAT gateway",
      { natGateways: [], ...routing(["0.0.0.0/0", "nat-a"]) },
      "goes to nat-a",
    ],
    [
      "a destination that is none",
      routing(["internet", "igw"]),
      "routeTables.0.routes.0.destination",
    ],
    [
      "one destination in two spellings",
      routing(["::/0", "igw"], ["0:0::1/0", "igw"]),
      "::/0 is given twice",
    ],
    [
      "a NAT gateway with no way out",
      { internetGateway: false, natGateways: [{ name: "n", subnet: "a" }] },
      "needs an internet",
    ],
    [
      "hostnames without DNS",
      { dnsSupport: false, dnsHostnames: true },
      "dnsHostnames needs dnsSupport",
    ],
    [
      "a reserved tag",
      { tags: { "stackhand:name": "other" } },
      "tags.stackhand:name: the tag stackhand:name is reserved",
    ],
  ])("%s", (_, fields, message) => {
    expect(() => read(fields)).toThrow(
      expect.objectContaining({
        failure: expect.objectContaining({
          nature: "input",
          message: expect.stringContaining(message),
        }),
      }) as StackhandError,
    );
  });
});

describe("reading a network", () => {
  it("drops host bits everywhere, as EC2 does", () => {
    const routes = routing(["192.168.1.1/16", "pcx-1"], ["2001:DB8:0:0::1/32", "pcx-1"]);
    expect(
      read({ cidr: "10.0.3.4/16", subnets: [{ cidr: "10.0.1.7/24" }], ...routes }),
    ).toMatchObject({
      cidr: "10.0.0.0/16",
      subnets: [{ cidr: "10.0.1.0/24" }],
      routeTables: [
        { routes: [{ destination: "192.168.0.0/16" }, { destination: "2001:db8::/32" }] },
      ],
    });
  });

  it("accepts references that are not resolved yet", () => {
    const routes = ["peer.a", "peer.b"].map(($output) => ({
      destination: { $output },
      target: { $output: "peer.id" },
    }));
    expect(read({ routeTables: [{ name: "t", routes }] }).routeTables?.[0]?.routes).toHaveLength(2);
  });

  it("does not let a broken section stand in the way of a deletion", () => {
    expect(read({ state: "absent", subnets: [a, a] })).toMatchObject({
      absent: true,
      cidr: "10.0.0.0/16",
    });
  });
});

it("asks IAM for exactly the writes that it can make", () => {
  const writes = Object.keys(CALLS).filter((action) => !action.startsWith("Describe"));
  expect(VPC_ACTIONS.write).toEqual(writes.map((action) => `ec2:${action}`).toSorted());
});
