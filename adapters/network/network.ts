import type { Network } from "../../core/ports/network.ts";
import type { Patience } from "./patience.ts";
import { proxyFor, proxyVariableFor, type Variables } from "./proxy.ts";

/** The network as this machine's variables describe it. */
export function machineNetwork(env: Variables, patience: Patience, silenceMs: number): Network {
  const agents = new Map<string, Promise<object>>();
  // Both the AWS CLI and `az` fall back on this variable.
  const path = env.REQUESTS_CA_BUNDLE;
  const fallback = path ? { path, namedBy: "REQUESTS_CA_BUNDLE" } : undefined;
  return {
    silenceMs,
    watch: (call, attempt) => patience.watch(call, attempt),
    async agentFor(url, given = fallback) {
      const bundle = url.protocol === "https:" ? given : undefined;
      if (!bundle && !proxyVariableFor(url, env)) return undefined;
      const proxy = proxyFor(url, env);
      const key = JSON.stringify([url.protocol, proxy, bundle]);
      const agent =
        agents.get(key) ??
        import("./agents.ts").then(({ createAgent }) => createAgent(url, proxy, bundle));
      agents.set(key, agent);
      return agent;
    },
  };
}
