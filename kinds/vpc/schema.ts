import * as z from "zod";
import { awsFields, commonFields, flag, tags, text, word } from "../../core/manifest/fields.ts";

const subnet = z.strictObject({
  name: word.optional().describe("Its Name tag, and its key in the subnets output"),
  cidr: word.describe("From /16 to /28. A subnet is known by its CIDR"),
  az: word.optional().describe("A zone's name or id. Changing it replaces the subnet"),
  publicIps: flag.optional().describe("Whether instances get a public address at launch"),
  tags: tags.optional(),
});

const natGateway = z.strictObject({
  name: word.describe("What routes call it, and its key in the natGateways output"),
  subnet: word.describe("A subnet's name or CIDR. Changing it replaces the gateway"),
});

const route = z.strictObject({
  destination: text.describe("An IPv4 or IPv6 CIDR, or a prefix list's id"),
  target: text.describe(
    "igw, a NAT gateway's name, or the id of a gateway, instance, interface or peering connection",
  ),
});

const routeTable = z.strictObject({
  name: word
    .optional()
    .describe(
      "Its Name tag, or the id of a deployed table. Without one, it is known by its subnets",
    ),
  main: flag.optional().describe("true makes it the table of every subnet that has no other"),
  subnets: z
    .array(word)
    .optional()
    .describe("Names or CIDRs: all of the subnets that are associated with it"),
  routes: z
    .array(route)
    .optional()
    .describe("All of its routes, apart from local, propagated and endpoint ones"),
  tags: tags.optional(),
});

export const vpcSchema = z.strictObject({
  kind: z.literal("vpc"),
  ...commonFields,
  ...awsFields,
  id: z
    .string()
    .regex(/^vpc-\w+$/, "must be a VPC's id, such as vpc-0a1b2c3d")
    .optional()
    .describe("Adopts this VPC"),
  cidr: word
    .optional()
    .describe("The primary IPv4 block, from /16 to /28. It is fixed for the VPC's life"),
  secondaryCidrs: z.array(word).optional().describe("All of the further IPv4 blocks"),
  ipv6: flag
    .optional()
    .describe("Whether the VPC has an IPv6 block. A new one comes from Amazon's pool"),
  tenancy: z
    .enum(["default", "dedicated"])
    .optional()
    .describe("An existing VPC can change only to default"),
  dnsSupport: flag.optional().describe("Whether Amazon's resolver answers in the VPC"),
  dnsHostnames: flag.optional().describe("Whether instances get DNS names. Needs dnsSupport"),
  internetGateway: flag.optional().describe("Whether an internet gateway is attached"),
  subnets: z.array(subnet).optional().describe("All of the subnets. Omit it to leave them alone"),
  natGateways: z
    .array(natGateway)
    .optional()
    .describe("All of the NAT gateways. Omit it to leave them alone"),
  routeTables: z
    .array(routeTable)
    .optional()
    .describe("All of the route tables, though the main one may be left out"),
});

export type VpcSpec = z.infer<typeof vpcSchema>;
