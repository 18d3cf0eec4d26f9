import type { KindDescriptor } from "../../core/ports/kind.ts";
import { vpcSchema } from "./schema.ts";

export const vpc: KindDescriptor = {
  schema: vpcSchema,
  scopeFields: ["region", "assumeRole"],
  idField: "id",
  changeHandler: "vpc-sync",
  quickCheckIsComplete: true,
  load: async () => (await import("./kind.ts")).vpc,
};
