import * as z from "zod";
import { awsFields, commonFields, flag, reference, text, word } from "./fields.ts";

const parameterValue = z.union(
  [z.string(), reference, z.array(text)],
  "must be text, a list, null or one of { $output }, { $ssm }, { $secret } and { $env }",
);

export const stackSchema = z.strictObject({
  kind: z.literal("stack"),
  ...commonFields,
  ...awsFields,
  template: word.optional().describe("A path, or an S3 URL"),
  templateBody: word.optional().describe("The template itself"),
  parameters: z
    .record(word, parameterValue.nullable())
    .optional()
    .describe("Merged into the deployed ones. null means the default"),
  parametersFile: word.optional(),
  capabilities: z.array(z.enum(["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"])).optional(),
  notificationArns: z.array(text).max(5, "takes at most 5 topics").optional(),
  roleArn: text.optional().describe("The role that CloudFormation works with"),
  stackPolicy: word.optional().describe("A path, an S3 URL or the policy itself"),
  stackPolicyDuringUpdate: word.optional().describe("A path, an S3 URL or the policy itself"),
  terminationProtection: flag.optional(),
  disableRollback: flag.optional(),
  onCreateFailure: z.enum(["rollback", "delete", "keep"]).optional(),
  rollbackAlarms: z.array(text).max(5, "takes at most 5 alarms").optional(),
  retainResources: z.array(word).optional().describe("Logical ids to leave behind when they block a deletion"),
});

export type StackSpec = z.infer<typeof stackSchema>;
