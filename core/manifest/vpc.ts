import * as z from "zod";
import { awsFields, commonFields, flag, tags, text, word } from "./fields.ts";

const subnet = z.strictObject({
  name: word.optional(),
  cidr: word,
  az: word.optional(),
  publicIps: flag.optional(),
  tags: tags.optional(),
});

const routeTable = z.strictObject({
  name: word.optional(),
  main: flag.optional(),
  subnets: z.array(word).optional().describe("Names or CIDRs"),
  routes: z.array(z.strictObject({ destination: text, target: text })).optional(),
  tags: tags.optional(),
});

export const vpcSchema = z.strictObject({
  kind: z.literal("vpc"),
  ...commonFields,
  ...awsFields,
  id: word.optional().describe("Adopts this VPC"),
  cidr: word.optional(),
  secondaryCidrs: z.array(word).optional(),
  ipv6: flag.optional(),
  tenancy: z.enum(["default", "dedicated"]).optional(),
  dnsSupport: flag.optional(),
  dnsHostnames: flag.optional(),
  internetGateway: flag.optional(),
  subnets: z.array(subnet).optional(),
  natGateways: z.array(z.strictObject({ name: word, subnet: word })).optional(),
  routeTables: z.array(routeTable).optional(),
});

export type VpcSpec = z.infer<typeof vpcSchema>;
