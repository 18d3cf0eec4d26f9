import type { Kind } from "../core/ports/kind.ts";
import type { KindName } from "../core/manifest/resource.ts";

/** A run loads the code and SDKs of only the kinds that it meets. */
const LOADERS = {
  stack: async () => (await import("./stack/kind.ts")).stack,
  vpc: async () => (await import("./vpc/kind.ts")).vpc,
  azure: async () => (await import("./azure/kind.ts")).azure,
};

const loaded = new Map<KindName, Promise<unknown>>();

export function kindOf(name: KindName): Promise<Kind> {
  if (!loaded.has(name)) loaded.set(name, LOADERS[name]());
  return loaded.get(name) as Promise<Kind>;
}
