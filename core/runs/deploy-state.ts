import type { Cause } from "../basics/errors.ts";
import type { Ending, Verb } from "../ports/kind.ts";
import type { Watch } from "../ports/ports.ts";
import type { Action, Change } from "../results/results.ts";
import type { Fault } from "../../adapters/handler.ts";

/** An ending with what the lifecycle adds to a kind's. */
export type Close = Ending & { action?: Action; planId?: string };

/** The payload of a `deploy` execution: keys and small facts. */
export interface DeployState {
  next: Verb | "vpc-sync" | "plan" | "pause" | "wait-for-event" | "sleep" | "rolling-back" | "finish";
  run: string;
  execution: string;
  startedAt: number;
  /** Steps so far, and waits since the last change began. */
  round: number;
  waits: number;
  /** How long the next Wait state lasts. */
  seconds: number;
  memo?: unknown;
  status?: string;
  id?: string;
  watch?: Watch;
  /** When the first changing step was decided on. `timeoutMinutes` counts from here, and before that from the start. */
  triedAt?: number;
  /** A change has reached the cloud. */
  started?: boolean;
  /** We have asked the cloud to cancel, and are following that. */
  stop?: { why: "timed-out" | "cancelled"; at: number };
  /** Stopping now would leave something behind. */
  untidy?: boolean;
  rollback?: Cause[];
  /** Left out, with `next: finish`, when it is large and waits in the store. */
  ending?: Close;
  woken?: unknown;
  timer?: Fault;
  fault?: Fault;
}

/** What a run was allowed to do, kept in the store. */
export interface Accepted {
  changes: Change[];
  losses: string[];
  warnings: string[];
}
