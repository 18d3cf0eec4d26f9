import type { Readable, Writable } from "node:stream";
import type { Clock } from "../core/ports/ports.ts";
import type { RuntimeOptions } from "./engines/runtime.ts";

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
  /** Further options for every AWS and every Azure client. */
  awsClient?: object;
  azureClient?: object;
  engine?: Pick<RuntimeOptions, "onState" | "random">;
}

/** The options that every command takes. */
export interface CommonFlags {
  json?: boolean;
  region?: string;
  profile?: string;
  remote?: boolean;
  /** The installation's name. */
  installation?: string;
}

/** A command's work. It returns the exit code. */
export type Action<Flags = object, Argument = string | undefined> = (
  argument: Argument,
  flags: Flags & CommonFlags,
  host: Host,
) => Promise<number>;
