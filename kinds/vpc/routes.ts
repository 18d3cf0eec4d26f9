import type { CreateRouteRequest } from "@aws-sdk/client-ec2";
import { ipv4Block, ipv6Block } from "./cidr.ts";

/** The target that stands for the VPC's own internet gateway. */
export const IGW = "igw";

const TARGET_FIELDS = [
  [/^(igw|vgw)-\w+$/, "GatewayId"],
  // Stricter than the rest, because people give NAT gateways names such as nat-a.
  [/^nat-[0-9a-f]{8,}$/, "NatGatewayId"],
  [/^i-\w+$/, "InstanceId"],
  [/^eni-\w+$/, "NetworkInterfaceId"],
  [/^pcx-\w+$/, "VpcPeeringConnectionId"],
  [/^tgw-\w+$/, "TransitGatewayId"],
  [/^eigw-\w+$/, "EgressOnlyInternetGatewayId"],
  [/^vpce-\w+$/, "VpcEndpointId"],
  [/^lgw-\w+$/, "LocalGatewayId"],
  [/^cagw-\w+$/, "CarrierGatewayId"],
  [/^arn:[\w-]+:networkmanager:/, "CoreNetworkArn"],
  [/^arn:[\w-]+:odb:/, "OdbNetworkArn"],
] as const satisfies [RegExp, keyof CreateRouteRequest][];

export type TargetField = (typeof TARGET_FIELDS)[number][1];

/** The field of CreateRoute that takes this id. */
export function targetField(id: string): TargetField | undefined {
  return TARGET_FIELDS.find(([pattern]) => pattern.test(id))?.[1];
}

export function canonicalDestination(text: string): string | undefined {
  return /^pl-\w+$/.test(text) ? text : (ipv4Block(text) ?? ipv6Block(text));
}

export function destinationInput(
  destination: string,
): Pick<CreateRouteRequest, `Destination${string}` & keyof CreateRouteRequest> {
  if (destination.startsWith("pl-")) return { DestinationPrefixListId: destination };
  return destination.includes(":")
    ? { DestinationIpv6CidrBlock: destination }
    : { DestinationCidrBlock: destination };
}
