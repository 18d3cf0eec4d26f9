import type { Cause, Failure } from "../basics/errors.ts";
import type { Reference } from "../manifest/fields.ts";
import type { Spec } from "../manifest/resource.ts";
import type { Ports, TextFile, Watch } from "./ports.ts";
import type { Change, Outcome, Outputs, PlannedParameter, Result } from "../results/results.ts";

export type Mode = "apply" | "plan" | "drift";

/** Stands in a plan for the output of a resource that is not deployed yet. */
export const UNKNOWN = "(known after apply)";

/** A spec with each reference replaced by its value. Only inside `parameters` can that be something other than text. */
export type Resolved<T> = T extends Reference ? string : T extends object ? { [K in keyof T]: Resolved<T[K]> } : T;

export interface Reader {
  /** Reads a file that the manifest names, or one that the file at `beside` names. */
  read(location: string, beside?: string): Promise<TextFile>;
  /** The file and line of a field of this resource, such as `at("subnets", 2, "cidr")`, for the start of a message. */
  at(...path: (string | number)[]): string;
  /** Whether a field, or one of the `parameters` or `tags`, comes from the manifest's `defaults`. */
  isDefault(field: string, name?: string): boolean;
}

/** A resource with its files read. It is JSON, and travels by reference because it may hold literal secrets. */
export interface Loaded<S, Source> {
  /** With `parametersFile` merged in. */
  spec: S;
  /** What else the kind needs, such as the template. It is part of the revision, so it holds no parameter values or paths. */
  source: Source;
  /** What is stored in place of a `source` that has a literal secret, such as a NoEcho parameter's default. It is never deployed. */
  publicSource?: Source;
  /** The keys of `spec.parameters`, given or not, that are NoEcho or secure. Only these may take a `$secret`. */
  sensitive?: string[];
  /** The keys of `spec.parameters` that came from `parametersFile`. */
  fromFile?: string[];
  /** The parameters from `defaults` that were left out because its template does not declare them. */
  unusedDefaults?: string[];
  /** Names that it offers to, and takes from, other resources in the same place. They order a rollout. */
  exports?: string[];
  imports?: string[];
  /** The names of all its outputs, where they are known before it is deployed. `NAME.*` stands for any part of a list or map. */
  outputNames?: string[];
}

/** Where a resource lives: an account and region, or a subscription and resource group. */
export interface Place {
  account: string;
  region: string;
  /** The name, in the one spelling by which the provider compares it. */
  name: string;
}

/** What the ledger remembers of the last time that the resource was seen as declared. */
export interface Applied {
  revision: string;
  id?: string;
  fingerprint?: string;
  /** With secrets masked. Left out when they are too large for an item. */
  outputs?: Outputs;
}

export interface Context<S, Source, Memo, Notes = never, Sighting = never> {
  ports: Ports;
  mode: Mode;
  spec: Resolved<S>;
  source: Source;
  place: Place;
  /** `FILE:LINE` of the resource, for the start of a message. */
  at: string;
  /** Names the desired state. It takes a secret's version, never its value, so it is safe to store in the cloud. */
  revision: string;
  /** A sensitive parameter has a literal value, which the revision cannot show: an equal revision proves nothing. */
  opaque: boolean;
  /** It is the input of a `deploy` execution, which undoes nothing and marks nothing as a manifest's. */
  patch: boolean;
  /** The ledger's marks of the values that the manifest declared last. They add to the marks in the cloud, and may be lost. */
  marks: string[];
  /** False on most sweeps, which trust an equal revision and fingerprint even where an input could have moved unseen. */
  thorough: boolean;
  /** Someone will read the proposal's changes, so a shortcut that leaves them out will not do. */
  detailed: boolean;
  /** In a plan, the fields that hold UNKNOWN, such as `parameters.VpcId`. */
  unknown: string[];
  /** Where each given parameter comes from, such as `manifest` or `$output network.vpcId`. */
  origins: Record<string, string>;
  /** Letters, digits and hyphens. The same when a step runs twice, and different for every other step and run. */
  stepId: string;
  /** What the last step of this run returned. */
  memo: Memo | undefined;
  /** An event ended the last wait, rather than a timer. */
  woken: boolean;
  applied: Applied | undefined;
  /** What `survey` saw, while nothing of ours has touched the resource since. */
  sighting: Sighting | undefined;
  /** What the ledger keeps for the kind between runs. It may be lost. */
  notes: Notes | undefined;
  /** Saves the notes, such as an intent before a call. Throws unless this run holds the lock. */
  remember(notes: Notes | undefined): Promise<void>;
  /** Throws unless this run holds the lock and is the newest. It has been checked as `act` begins; check between long batches. */
  assertWriter(): Promise<void>;
}

/** How a run ends for one resource. The lifecycle masks secrets in it. */
export interface Ending {
  /** Left out by `drift`. */
  outcome?: Outcome;
  drift?: Result["drift"];
  changed: boolean;
  id?: string;
  outputs?: Outputs;
  /** Changes whenever anyone changes the deployed resource. Holds no secret. Leave it out when in doubt. */
  fingerprint?: string;
  /** Marks of the values that the manifest declares, for the ledger. They cover a value that was already there when declared. */
  marks?: string[];
  error?: Failure;
  reason?: string;
  changes?: Change[];
  parameters?: Record<string, PlannedParameter>;
  warnings?: string[];
  /** Further fields of the result. */
  details?: Record<string, unknown>;
}

export type Verb = "create" | "update" | "delete";

/** What the kind would do. The lifecycle reports it, holds it for approval, or goes on to `act`. */
export interface Proposal {
  action: Verb;
  /** The handler that takes the first step, where that is not the action's own. */
  first?: Verb;
  /** The resource that exists now. */
  id?: string;
  /** Names the deployed state for the plan id: the same from any machine, until the resource moves. */
  fingerprint?: string;
  changes: Change[];
  parameters?: Record<string, PlannedParameter>;
  /** The outputs that will keep their values. In a plan, dependants see the others as unknown. */
  outputs?: Outputs;
  warnings?: string[];
  /** It is what remains of this run's earlier proposal, so losses approved for that one stay approved. */
  continues?: boolean;
}

/** A memo is small JSON and holds no secret or provider message: it goes into execution history. */
export type Step<Memo> =
  | { next: "finish"; ending: Ending; memo?: Memo }
  | { next: "propose"; proposal: Proposal; memo: Memo }
  /** Goes on with work that was already proposed. */
  | { next: "act"; verb: Verb; memo: Memo }
  /** Calls `plan` (or `drift`) again, at once or after a pause. With `untidy`, a run that is stopped first lets the pause end. */
  | { next: "plan"; memo: Memo; pause?: { status: string; seconds?: number; untidy?: boolean } }
  /** Waits, then calls `poll`. */
  | {
      next: "wait";
      memo: Memo;
      /** A few words for the progress display. */
      status: string;
      id?: string;
      watch?: Watch;
      /** Not before this many seconds, as for Retry-After. */
      seconds?: number;
      /** From `act`: the wait comes before any change, as for Retry-After. */
      idle?: boolean;
      /** The last operation that this run needs has started, so `wait: false` may end the run. */
      last?: boolean;
      /** Our operation has begun to roll back. Give it once. */
      rollback?: Cause[];
    };

/** One resource of a survey. Its references are not resolved yet. */
export interface Surveyed<S, Source> extends Loaded<S, Source> {
  key: string;
  at: string;
  place: Place;
}

export interface Finding<Sighting> {
  sighting?: Sighting;
  /** Why it cannot be applied or deleted. An explicit run stops before any change. */
  problem?: Failure;
  /** Keys that must finish before it may be deleted. */
  after?: string[];
}

/**
 * What the one lifecycle needs from a kind of resource. Any method may run twice, or in a new process.
 * None sleeps on an operation: it returns a `wait`. Only `act`, `poll`, `cancel` and `tidy` change a resource.
 */
export interface Kind<S = Spec, Source = unknown, Memo = unknown, Notes = unknown, Sighting = unknown> {
  /** Reads and checks all that can be checked without the cloud. With `state: absent`, files are optional. */
  load(spec: S, reader: Reader): Promise<Loaded<S, Source>>;
  locate(spec: S, ports: Ports): Promise<Place>;
  /** Checks all declared resources of this kind against each other, those that the run leaves alone included. */
  relate?(resources: Surveyed<S, Source>[], ports: Ports): Promise<Map<string, Finding<never>>>;
  /** Looks at all of a rollout's resources of this kind at once, before any change. */
  survey?(resources: Surveyed<S, Source>[], ports: Ports): Promise<Map<string, Finding<Sighting>>>;
  /** The deployed resource's id and outputs, or undefined if there is none. The spec's references may be UNKNOWN. */
  read(context: Context<S, Source, Memo, Notes, Sighting>): Promise<{ id: string; outputs: Outputs } | undefined>;
  /** The deployed outputs with no secret masked, for a sensitive parameter of another resource. They are never stored. */
  reveal?(resource: Loaded<S, Source> & { place: Place }, ports: Ports): Promise<Outputs | undefined>;
  /**
   * A cheap read that spares an execution. Called only when this revision is the last applied. Returns the `unchanged` ending
   * if the resource is surely as declared.
   */
  glance(context: Context<S, Source, Memo, Notes, Sighting>): Promise<Ending | undefined>;
  /** Observes and decides. It finishes as `unchanged` when there is nothing to do. */
  plan(context: Context<S, Source, Memo, Notes, Sighting>): Promise<Step<Memo>>;
  /** Starts what the memo says. It must lose nothing that the proposal did not list. */
  act(context: Context<S, Source, Memo, Notes, Sighting>): Promise<Step<Memo>>;
  poll(context: Context<S, Source, Memo, Notes, Sighting>): Promise<Step<Memo>>;
  /**
   * Called once, in place of `poll`, at the deadline or on request. Returns a wait to follow the cancellation to its end, or
   * nothing if the cloud goes on working. The lifecycle names the outcome.
   */
  cancel(context: Context<S, Source, Memo, Notes, Sighting>): Promise<Step<Memo> | undefined>;
  /** Called as every run with a memo or notes ends, however it ends, to remove what the run would leave behind. */
  tidy?(context: Context<S, Source, Memo, Notes, Sighting>): Promise<void>;
  /** Finishes with `drift` and `changes`, or pauses to be called again. Changes nothing. */
  drift(context: Context<S, Source, Memo, Notes, Sighting>): Promise<Step<Memo>>;
}
