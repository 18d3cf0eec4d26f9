import type { Readable, Writable } from "node:stream";
import type { EngineOptions } from "../adapters/local/engine.ts";
import type { Waits } from "../adapters/network/patience.ts";
import type { Clock } from "../core/ports/ports.ts";

export type Output = Writable & { isTTY?: boolean; columns?: number; rows?: number };

/** All that a command takes from the process around it. */
export interface Host {
  cwd: string;
  env: Record<string, string | undefined>;
  stdin: Readable & { isTTY?: boolean };
  stdout: Output;
  stderr: Output;
  /** Aborts on Ctrl-C. */
  interrupt: AbortSignal;
  clock?: Clock;
  waits?: Waits;
  /** Further options for every AWS and every Azure client. */
  awsClient?: object;
  azureClient?: object;
  engine?: Pick<EngineOptions, "onState" | "random">;
}
