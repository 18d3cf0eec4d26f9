import type { GroupDescriptor } from "../../../core/ports/kind.ts";
import { schema } from "./schema.ts";

export const cdk: GroupDescriptor = {
  schema,
  load: async () => (await import("./expand.ts")).expand,
};
