import type { KindDescriptor } from "../../core/ports/kind.ts";
import { azureSchema } from "./schema.ts";

export const azure: KindDescriptor = {
  schema: azureSchema,
  scopeFields: ["subscription", "resourceGroup", "managementGroup"],
  documentFields: ["templateBody"],
  readsJsonParameters: true,
  load: async () => (await import("./kind.ts")).azure,
};
