import * as z from "zod";
import { commonFields, flag, word } from "./fields.ts";

export const azureSchema = z.strictObject({
  kind: z.literal("azure"),
  ...commonFields,
  subscription: word.optional(),
  resourceGroup: word,
  location: word.optional(),
  template: word.optional().describe("A path, or an S3 URL"),
  templateBody: word.optional().describe("The template itself"),
  templateLink: word.optional().describe("A URL or template spec id that Azure fetches"),
  parameters: z.record(word, z.unknown()).optional(),
  parametersFile: word.optional(),
  parametersLink: word.optional(),
  mode: z.enum(["incremental", "complete"]).optional(),
  deleteGroup: flag.optional().describe("With state: absent, deletes the resource group too"),
});

export type AzureSpec = z.infer<typeof azureSchema>;
