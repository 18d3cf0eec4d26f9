import type { Kind } from "../../core/kind.ts";
import type { KindName } from "../../core/manifest/schema.ts";

/** A run loads the code and SDKs of only the kinds that it meets. */
const LOADERS = {
  stack: async () => (await import("../../kinds/stack/index.ts")).stack,
  vpc: async () => (await import("../../kinds/vpc/index.ts")).vpc,
  azure: async () => (await import("../../kinds/azure/index.ts")).azure,
};

const loaded = new Map<KindName, Promise<unknown>>();

export function kindOf(name: KindName): Promise<Kind> {
  if (!loaded.has(name)) loaded.set(name, LOADERS[name]());
  return loaded.get(name) as Promise<Kind>;
}
