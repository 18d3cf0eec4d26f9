import type { VpcSpec } from "../../kinds/vpc/schema.ts";
import {
  destinationOf,
  targetOf,
  type Inventory,
  type Tagged,
} from "../../testkit/fakes/ec2/state.ts";

function nameIn({ tagSet }: Tagged): string | undefined {
  return tagSet.find(({ key }) => key === "Name")?.value;
}

/**
 * A whole region without its ids, read from the fake itself and not through the code under test.
 */
export function pictureOf({ vpcs, subnets, gateways, tables, nats, addresses }: Inventory) {
  const cidrOf = (id?: string) => subnets.find(({ subnetId }) => subnetId === id)?.cidrBlock;
  const live = nats.filter(({ state }) => state !== "deleted");
  const label = (id: string) => {
    const nat = live.find(({ natGatewayId }) => natGatewayId === id);
    return nat ? nameIn(nat) : id.startsWith("igw-") ? "igw" : id;
  };
  return {
    vpcs: vpcs.map((vpc) => ({
      blocks: vpc.cidrBlockAssociationSet
        .flatMap((it) => (it.cidrBlockState.state === "disassociated" ? [] : it.cidrBlock))
        .toSorted(),
      ipv6: vpc.ipv6CidrBlockAssociationSet.filter(
        (it) => it.ipv6CidrBlockState.state !== "disassociated",
      ).length,
      dns: [vpc.enableDnsSupport, vpc.enableDnsHostnames],
    })),
    gateways: gateways.map(({ attachmentSet }) => attachmentSet.length),
    subnets: subnets
      .map((it) => `${it.cidrBlock} ${it.availabilityZone} ${it.mapPublicIpOnLaunch}`)
      .toSorted(),
    nats: live.map((nat) => `${nameIn(nat)} ${cidrOf(nat.subnetId)} ${nat.state}`).toSorted(),
    addresses: addresses.length,
    tables: tables
      .map(({ associationSet, routeSet }) =>
        tableLine(
          associationSet.some(({ main }) => main),
          associationSet.flatMap(({ subnetId }) => cidrOf(subnetId) ?? []),
          routeSet
            .filter(({ origin }) => origin === "CreateRoute")
            .map((it) => `${destinationOf(it)}>${label(targetOf(it))} ${it.state}`),
        ),
      )
      .toSorted(),
  };
}

function tableLine(main: boolean, subnets: string[], routes: string[]): string {
  return `${main ? "main" : "extra"} [${subnets.toSorted().join(" ")}] ${routes.toSorted().join(", ")}`;
}

/** The picture that a manifest with every field given should lead to. */
export function expectedPicture(spec: Omit<VpcSpec, "kind">): ReturnType<typeof pictureOf> {
  return {
    vpcs: [
      {
        blocks: [spec.cidr!, ...spec.secondaryCidrs!].toSorted(),
        ipv6: spec.ipv6 ? 1 : 0,
        dns: [spec.dnsSupport!, spec.dnsHostnames!],
      },
    ],
    gateways: spec.internetGateway ? [1] : [],
    subnets: spec
      .subnets!.map(({ cidr, az, publicIps }) => `${cidr} ${az} ${publicIps}`)
      .toSorted(),
    nats: spec.natGateways!.map(({ name, subnet }) => `${name} ${subnet} available`).toSorted(),
    addresses: spec.natGateways!.length,
    tables: spec
      .routeTables!.map(({ main, subnets, routes }) =>
        tableLine(
          main === true,
          subnets!,
          routes!.map(
            ({ destination, target }) => `${destination as string}>${target as string} active`,
          ),
        ),
      )
      .toSorted(),
  };
}
