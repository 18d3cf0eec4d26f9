import type { Failure } from "../basics/errors.ts";
import type { Place } from "../ports/kind.ts";
import type { Declared, Request, RunOptions } from "./request.ts";
import type { Result } from "../results/results.ts";
import type { Fault } from "../../adapters/handler.ts";

/** The payload of a `rollout` or `reconcile` execution. It is the same size for any manifest. */
export interface RolloutState {
  next: "dispatch" | "wait-for-event" | "wait-for-continuation" | "conclude";
  run: string;
  /** The execution that the run began in, which ends with its verdict. */
  first: string;
  /** Which execution of the run this is, and how many rounds it has made. */
  leg: number;
  round: number;
  /** In the first execution of a long run, the one that is dispatching in its place. */
  continuation?: { leg: number; execution: string };
  /** The name by which the next wait is woken, where that is not `run`. */
  wokenAs?: string;
  woken?: unknown;
  timer?: Fault;
  fault?: Fault;
}

export interface Item {
  resource: Declared;
  /** Undefined if it could not be located, which is then its `problem`. */
  place?: Place;
  /** The items that must end before it starts, and those that wait for it. */
  after: number[];
  before: number[];
  /** For each `$output` in it, the item that gives the value. */
  suppliers: Record<string, number>;
  /** `read` and `suspended` items are left alone. Only their outputs are read, and only if `supplies`. */
  role: "work" | "read" | "suspended";
  supplies: boolean;
  problem?: Failure;
  sighting?: unknown;
  pins?: Request["pins"];
}

/** What a rollout is to do. Written once. */
export interface Schedule {
  options: RunOptions;
  surveyedAt: number;
  items: Item[];
  /** Files of the bucket that could not be carried out, and of which nobody has been told yet. */
  problems: ({ key: string } & Failure)[];
  /** What to note as told, once they have been. */
  told?: string;
}

/** How far a rollout has come. It only ever moves forward, so a step may run twice. */
export interface Progress {
  /** For each item, how many of its dependencies have not ended. */
  waiting: number[];
  ready: number[];
  running: Record<number, { execution: string; since: number }>;
  /** `delegated` results are brief: the whole is with the `deploy` execution. */
  ended: Record<number, { result: Result; delegated: boolean }>;
  /** Ready items that need an execution, and wait for a sweep's allowance. */
  queued: Record<number, true>;
  changed: number;
  /** With either of these, nothing more is started. */
  cancelled?: boolean;
  paused?: boolean;
}
