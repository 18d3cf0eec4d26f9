import { fail, text, the, type Actions, type Input, type Scene, type Tagged } from "./state.ts";
import { zonesOf } from "./vpcs.ts";

type Described = Partial<Tagged> & {
  vpcId?: string;
  attachmentSet?: { vpcId: string }[];
  associationSet?: { main: boolean }[];
};

function valuesOf(part: Described, filter: string): (string | undefined)[] {
  if (filter.startsWith("tag:"))
    return (part.tagSet ?? [])
      .filter(({ key }) => key === filter.slice(4))
      .map(({ value }) => value);
  if (filter === "vpc-id") return [part.vpcId];
  if (filter === "attachment.vpc-id") return (part.attachmentSet ?? []).map(({ vpcId }) => vpcId);
  if (filter === "association.main")
    return (part.associationSet ?? []).map(({ main }) => String(main));
  return fail("InvalidParameterValue", `The filter '${filter}' is invalid`);
}

function fits(value: string | undefined, wildcard: string): boolean {
  const pattern = wildcard
    .replace(/[^\w*?]/g, "\\$&")
    .replaceAll("*", ".*")
    .replaceAll("?", ".?");
  return value !== undefined && new RegExp(`^${pattern}$`).test(value);
}

/** `most` is the largest MaxResults that the call takes; 0 says that it does not page. */
function list(element: string, parts: (scene: Scene) => Described[], most = 1000): Actions[string] {
  return ({ Filter = [], MaxResults, NextToken = 0 }: Input, scene) => {
    const asked = MaxResults === undefined ? Infinity : Number(MaxResults);
    if (asked < 5 || (asked > most && asked < Infinity))
      fail("InvalidParameterValue", `MaxResults must be from 5 to ${most}`);
    const matching = parts(scene).filter((part) =>
      Filter.every(({ Name, Value }) =>
        valuesOf(part, Name).some((value) => Value.some((wildcard) => fits(value, wildcard))),
      ),
    );
    const end =
      most === 0 ? Infinity : Number(NextToken) + Math.min(asked, scene.settings.pageSize);
    return {
      [element]: matching.slice(Number(NextToken), end),
      nextToken: end < matching.length ? end : undefined,
    };
  };
}

export const describeActions: Actions = {
  DescribeVpcs: list("vpcSet", ({ inventory }) => inventory.vpcs),
  DescribeSubnets: list("subnetSet", ({ inventory }) => inventory.subnets),
  DescribeRouteTables: list("routeTableSet", ({ inventory }) => inventory.tables, 100),
  DescribeInternetGateways: list("internetGatewaySet", ({ inventory }) => inventory.gateways),
  DescribeNatGateways: list("natGatewaySet", ({ inventory }) => inventory.nats),
  DescribeAddresses: list("addressesSet", ({ inventory }) => inventory.addresses, 0),
  DescribeNetworkInterfaces: list("networkInterfaceSet", ({ inventory }) => inventory.interfaces),
  DescribeSecurityGroups: list("securityGroupInfo", ({ inventory }) => inventory.groups),
  DescribeNetworkAcls: list("networkAclSet", () => []),
  DescribeVpcEndpoints: list("vpcEndpointSet", () => []),
  DescribeEgressOnlyInternetGateways: list("egressOnlyInternetGatewaySet", () => [], 255),
  DescribeVpnGateways: list("vpnGatewaySet", () => [], 0),
  DescribeVpcPeeringConnections: list("vpcPeeringConnectionSet", () => []),
  DescribeAvailabilityZones: (_, { region }) => ({ availabilityZoneInfo: zonesOf(region) }),
  DescribeVpcAttribute(input, scene) {
    const attribute = text(input, "Attribute") as "enableDnsSupport" | "enableDnsHostnames";
    return { [attribute]: { value: the.vpc(scene, text(input, "VpcId"))[attribute] } };
  },
};
