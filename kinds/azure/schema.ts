import * as z from "zod";
import { commonFields, flag, tags, word } from "../../core/manifest/fields.ts";

const GROUP =
  "must be up to 90 letters, digits, hyphens, underscores, dots and round brackets, and not end in a dot";

export const azureSchema = z.strictObject({
  kind: z.literal("azure"),
  ...commonFields,
  tags: tags
    .optional()
    .describe(
      "The resource group's. One that is taken out is removed, and so is one that is null. Other people's stay",
    ),
  subscription: word.optional().describe("The subscription's id. Default: AZURE_SUBSCRIPTION_ID"),
  resourceGroup: z
    .string()
    .regex(/^[\p{L}\p{N}_().-]{1,90}(?<!\.)$/u, GROUP)
    .describe("The group to deploy into. It is created if it is missing"),
  location: word
    .optional()
    .describe(
      "Where to create the group, such as westeurope. A group that exists stays where it is",
    ),
  template: word.optional().describe("A path, or an S3 URL"),
  templateBody: word.optional().describe("The template itself"),
  templateLink: word.optional().describe("A URL or template spec id that Azure fetches"),
  parameters: z
    .record(word, z.unknown())
    .optional()
    .describe(
      "Bare values, { value }, a Key Vault { reference } or { $keep: true }. One that is null or taken out gets its default",
    ),
  parametersFile: word
    .optional()
    .describe("An ARM parameter file or a plain map. The resource's own parameters win over it"),
  parametersLink: word
    .optional()
    .describe("The URL of a parameter file that Azure fetches, in place of the other two"),
  mode: z
    .enum(["incremental", "complete"])
    .optional()
    .describe(
      "complete deletes, after approval, all in the group that the template lacks. Default: incremental",
    ),
  deleteGroup: flag.optional().describe("With state: absent, deletes the resource group too"),
});

export type AzureSpec = z.infer<typeof azureSchema>;
