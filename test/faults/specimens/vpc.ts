import { FakeEc2 } from "../../../testkit/fakes/ec2/index.ts";

const tagOf = ({ tagSet }, wanted) => tagSet.find(({ key }) => key === wanted)?.value;
const isLive = ({ state }) => state === "pending" || state === "available";

/**
 * A network with one of each part. Its generation is a subnet's range, and it fails by a NAT
 * gateway that EC2 gives up on.
 */
export function vpcSpecimen({ site: { aws, clock } }, name) {
  const ec2 = new FakeEc2(clock);
  Object.assign(ec2.settings, { natCreateSeconds: 4, natDeleteSeconds: 4 });
  aws.mount("ec2", (request) => {
    ec2.settings.natFailure = request.body.includes("doomed") ? "no capacity" : undefined;
    return ec2.handler(request);
  });
  const region = ec2.region();
  return {
    name,
    files: {},
    declare: ({ version, generation, fail }) => ({
      kind: "vpc",
      cidr: "10.0.0.0/16",
      tags: { version: `${version}` },
      internetGateway: true,
      subnets: [
        { name: "web", cidr: "10.0.0.0/24", az: "us-east-1a" },
        { name: `data-${generation}`, cidr: `10.0.${generation}.0/24`, az: "us-east-1a" },
      ],
      natGateways: [
        { name: "out", subnet: "web" },
        ...(fail ? [{ name: "doomed", subnet: "web" }] : []),
      ],
      routeTables: [
        { name: "public", subnets: ["web"], routes: [{ destination: "0.0.0.0/0", target: "igw" }] },
      ],
    }),
    asked: ({ tags, subnets, natGateways }) =>
      `${tags.version}/${subnets[1].name.slice(5)}${natGateways[1] ? " failing" : ""}`,
    shown() {
      const { vpcs, subnets, nats, tables } = region.inventory;
      if (vpcs.length === 0) return "absent";
      const routed = tables.some(
        ({ routeSet, associationSet }) =>
          associationSet.some(({ subnetId }) => subnetId) &&
          routeSet.some(
            ({ gatewayId, state }) => gatewayId?.startsWith("igw-") && state === "active",
          ),
      );
      const whole =
        routed &&
        subnets.length === 2 &&
        nats
          .filter(isLive)
          .map(({ state }) => state)
          .join() === "available";
      const generation = subnets
        .map(({ cidrBlock }) => cidrBlock.split(".")[2])
        .find((third) => third !== "0");
      return whole ? `${tagOf(vpcs[0], "version")}/${generation}` : "unfinished";
    },
    data() {
      const { vpcs, subnets, nats } = region.inventory;
      return [
        ...vpcs.map(({ vpcId }) => vpcId),
        ...subnets.map(({ subnetId }) => subnetId),
        ...nats
          .filter(({ state }) => state === "available")
          .map(({ natGatewayId }) => natGatewayId),
      ];
    },
    exists(id) {
      return this.data().includes(id);
    },
    began: () => true,
    deploys: () => false,
    twins() {
      const { vpcs, gateways, tables, nats, addresses } = region.inventory;
      const own = tables.filter(({ associationSet }) => !associationSet.some(({ main }) => main));
      const names = Object.entries({
        vpcs,
        gateways,
        tables: own,
        nats: nats.filter(isLive),
        addresses,
      }).flatMap(([type, parts]) => parts.map((part) => `${type} ${tagOf(part, "Name")}`));
      return names.filter((one, index) => names.indexOf(one) < index);
    },
    leftovers() {
      const { gateways, addresses } = region.inventory;
      return [
        ...gateways
          .filter(({ attachmentSet }) => attachmentSet.length === 0)
          .map(() => "a detached gateway"),
        ...addresses
          .filter(({ networkInterfaceId }) => !networkInterfaceId)
          .map(() => "an unused address"),
      ];
    },
    lag: (seconds) =>
      Object.assign(ec2.settings, { readLagSeconds: seconds, newIdSeconds: Math.min(seconds, 1) }),
    meddle(version, how) {
      const [vpc] = region.inventory.vpcs;
      if (!vpc) return false;
      const data = region.inventory.subnets.find(({ cidrBlock }) => cidrBlock !== "10.0.0.0/24");
      if (how === "delete") return data && region.call("DeleteSubnet", { SubnetId: data.subnetId });
      if (how === "edit")
        return region.call("CreateTags", {
          ResourceId: [vpc.vpcId],
          Tag: [{ Key: "version", Value: `${version}` }],
        });
      const CidrBlock = `10.0.${100 + (version % 100)}.0/24`;
      return region.call("CreateSubnet", {
        VpcId: vpc.vpcId,
        CidrBlock,
        AvailabilityZone: "us-east-1a",
      });
    },
  };
}
