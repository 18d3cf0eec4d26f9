import { systemClock } from "../adapters/clock.ts";
import { machineNetwork } from "../adapters/network/network.ts";
import { Patience, WAITS } from "../adapters/network/patience.ts";
import type { Network } from "../core/ports/network.ts";
import type { Host } from "./host.ts";
import { Terminal } from "./render/terminal.ts";

/** What all parts of one command share. */
export interface Surroundings {
  terminal: Terminal;
  patience: Patience;
  network: Network;
}

const known = new WeakMap<Host, Surroundings>();

function create(host: Host): Surroundings {
  const { env, clock = systemClock, waits = WAITS } = host;
  const terminal = new Terminal(host);
  const patience = new Patience(clock, waits, (notice) => terminal.say(notice));
  return { terminal, patience, network: machineNetwork(env, patience, waits.silenceMs) };
}

export function surroundingsOf(host: Host): Surroundings {
  if (!known.has(host)) known.set(host, create(host));
  return known.get(host)!;
}
