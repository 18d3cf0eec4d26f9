import * as ec2 from "@aws-sdk/client-ec2";
import type { Cause } from "../../core/basics/errors.ts";
import type { ActionName } from "./calls.ts";
import type { Desired } from "./desired.ts";
import { misfit } from "./draft.ts";
import type { Network } from "./network.ts";
import { allPages, where } from "./observe.ts";
import type { Task } from "./tasks.ts";

/**
 * Refuses a zone that the account does not have, before an old subnet makes way for one that cannot
 * be made.
 */
export async function checkZones(
  client: ec2.EC2Client,
  desired: Desired,
  tasks: Task[],
): Promise<void> {
  const inputs = tasks.flatMap(({ action, input }) =>
    action === "CreateSubnet" ? [input as ec2.CreateSubnetRequest] : [],
  );
  const wanted = inputs.flatMap(
    (input) => input.AvailabilityZone ?? input.AvailabilityZoneId ?? [],
  );
  if (wanted.length === 0) return;
  const { AvailabilityZones: zones = [] } = await client.send(
    new ec2.DescribeAvailabilityZonesCommand({}),
  );
  const unknown = wanted.find(
    (az) => !zones.some(({ ZoneName, ZoneId }) => az === ZoneName || az === ZoneId),
  );
  const names = zones.map(({ ZoneName }) => ZoneName).join(", ");
  if (unknown)
    misfit({ desired }, `there is no zone ${unknown} in this region`, `Choose from ${names}.`);
}

/**
 * Other people's things that would make a removal fail. Finding them first keeps a network whole:
 * EC2 would let us take the routes from under a running instance, and only then refuse to delete
 * its subnet.
 */
export async function findBlockers(
  client: ec2.EC2Client,
  network: Network | undefined,
  tasks: Task[],
): Promise<Cause[]> {
  const has = (...actions: ActionName[]): boolean =>
    tasks.some(({ action }) => action && actions.includes(action));
  if (!network || !has("DeleteSubnet", "DetachInternetGateway", "DeleteVpc")) return [];
  const subnets = new Set(
    tasks.flatMap(({ action, subject }) => (action === "DeleteSubnet" ? [subject.id] : [])),
  );
  const [interfaces, others] = await Promise.all([
    readInterfaces(client, network),
    has("DeleteVpc") ? readTenants(client, network.vpc.id) : [],
  ]);
  const inTheWay = interfaces.flatMap(
    ({ NetworkInterfaceId, SubnetId, Association, Attachment, Description }) => {
      const exposed = has("DetachInternetGateway") && Association?.PublicIp;
      if (!subnets.has(SubnetId) && !exposed) return [];
      const user = Attachment?.InstanceId || Description || "an interface";
      const reason = subnets.has(SubnetId)
        ? `${user} is in ${SubnetId}`
        : `${user} has the public address ${exposed}`;
      return [{ path: NetworkInterfaceId!, type: "AWS::EC2::NetworkInterface", reason }];
    },
  );
  return [...inTheWay, ...others];
}

async function readInterfaces(
  client: ec2.EC2Client,
  { vpc, nats }: Network,
): Promise<ec2.NetworkInterface[]> {
  const input = { Filters: where("vpc-id", vpc.id), MaxResults: 1000 };
  const read = (NextToken?: string) =>
    client.send(new ec2.DescribeNetworkInterfacesCommand({ ...input, NextToken }));
  // A NAT gateway in the way is either on its way out or has been refused already.
  const ofNats = new Set(
    nats.flatMap((nat) => nat.addresses.map(({ interfaceId }) => interfaceId)),
  );
  return (await allPages(read, (page) => page.NetworkInterfaces)).filter(
    (it) => !ofNats.has(it.NetworkInterfaceId),
  );
}

async function readTenants(client: ec2.EC2Client, vpcId: string): Promise<Cause[]> {
  const Filters = where("vpc-id", vpcId);
  const peerings = (side: string) =>
    allPages(
      (NextToken) =>
        client.send(
          new ec2.DescribeVpcPeeringConnectionsCommand({ Filters: where(side, vpcId), NextToken }),
        ),
      (page) => page.VpcPeeringConnections,
    );
  const [groups, acls, endpoints, egress, vpns, ...peers] = await Promise.all([
    allPages(
      (NextToken) => client.send(new ec2.DescribeSecurityGroupsCommand({ Filters, NextToken })),
      (page) => page.SecurityGroups,
    ),
    allPages(
      (NextToken) => client.send(new ec2.DescribeNetworkAclsCommand({ Filters, NextToken })),
      (page) => page.NetworkAcls,
    ),
    allPages(
      (NextToken) => client.send(new ec2.DescribeVpcEndpointsCommand({ Filters, NextToken })),
      (page) => page.VpcEndpoints,
    ),
    allPages(
      (NextToken) => client.send(new ec2.DescribeEgressOnlyInternetGatewaysCommand({ NextToken })),
      (page) => page.EgressOnlyInternetGateways,
    ),
    client.send(new ec2.DescribeVpnGatewaysCommand({ Filters: where("attachment.vpc-id", vpcId) })),
    peerings("requester-vpc-info.vpc-id"),
    peerings("accepter-vpc-info.vpc-id"),
  ]);
  const isAttached = (attachments: { VpcId?: string; State?: string }[] = []): boolean =>
    attachments.some(({ VpcId, State }) => VpcId === vpcId && State !== "detached");
  const isPeered = ({
    Status,
    RequesterVpcInfo,
    AccepterVpcInfo,
  }: ec2.VpcPeeringConnection): boolean =>
    Status?.Code === "active" && [RequesterVpcInfo?.VpcId, AccepterVpcInfo?.VpcId].includes(vpcId);
  const tenants = {
    SecurityGroup: groups
      .filter((it) => it.VpcId === vpcId && it.GroupName !== "default")
      .map((it) => it.GroupId),
    NetworkAcl: acls
      .filter((it) => it.VpcId === vpcId && !it.IsDefault)
      .map((it) => it.NetworkAclId),
    VPCEndpoint: endpoints
      .filter((it) => it.VpcId === vpcId && it.State?.toLowerCase() !== "deleted")
      .map((it) => it.VpcEndpointId),
    EgressOnlyInternetGateway: egress
      .filter((it) => isAttached(it.Attachments))
      .map((it) => it.EgressOnlyInternetGatewayId),
    VPNGateway: (vpns.VpnGateways ?? [])
      .filter((it) => isAttached(it.VpcAttachments))
      .map((it) => it.VpnGatewayId),
    VPCPeeringConnection: peers.flatMap((side) =>
      side.filter(isPeered).map((it) => it.VpcPeeringConnectionId),
    ),
  };
  return Object.entries(tenants).flatMap(([type, ids]) =>
    [...new Set(ids)].map((id) => ({
      path: id!,
      type: `AWS::EC2::${type}`,
      reason: `it depends on ${vpcId}`,
    })),
  );
}
