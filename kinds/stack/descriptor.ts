import type { KindDescriptor } from "../../core/ports/kind.ts";
import { stackSchema } from "./schema.ts";

export const stack: KindDescriptor = {
  schema: stackSchema,
  scopeFields: ["region", "assumeRole"],
  documentFields: ["templateBody", "stackPolicy", "stackPolicyDuringUpdate"],
  load: async () => (await import("./kind.ts")).stack,
};
