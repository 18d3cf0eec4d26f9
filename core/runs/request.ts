import { digest } from "../basics/digest.ts";
import type { Loaded, Mode, Place } from "../ports/kind.ts";
import type { KindName, Spec } from "../manifest/resource.ts";
import type { MachineName } from "../ports/ports.ts";

/** One resource with its files read. */
export interface Declared extends Loaded<Spec, unknown> {
  /** Unique in its run. */
  key: string;
  /** What stands before the keys of its manifest, in a run over several manifests. */
  prefix?: string;
  at: string;
  /** It is the input of a `deploy` execution, which undoes nothing. */
  patch?: true;
  /** Its literal secrets have been taken out, and masks stand in their place. */
  sealed?: true;
  /** Names the source that `publicSource` stands in for, while it is sealed. */
  sourceDigest?: string;
  /** The locations of the files that it was read from. */
  files?: string[];
  origin?: Origin;
}

/** Where in the installation's bucket a resource is declared. */
export interface Origin {
  /** The key of the manifest, or of the template under stacks/. */
  source: string;
  /** Names the versions of all files that the source reads. */
  version: string;
  /** The S3 version of each of this resource's own files, by key. `null` is a file that would count if it were there. */
  files: Record<string, string | null>;
}

/**
 * Who asked. `direct` brings its own declaration. The others carry out the bucket's: on `request`, after an `upload`, or in a
 * `sweep`.
 */
export type Trigger = "direct" | "request" | "upload" | "sweep";

export interface RunOptions {
  mode: Mode | "status";
  trigger: Trigger;
  requestedAt: number;
  /** The run under whose name the ledger knows the request. */
  acceptedAs: string;
  /** It is an approval, which repeats the request of that run. */
  repeated?: boolean;
  approve: string[];
  /** Every resource is to be absent. */
  destroy?: boolean;
  /** Approves all that `destroy` deletes. */
  yes?: boolean;
  /** Trusts the ledger about what a listing cannot show. */
  quick?: boolean;
  /** The execution that asks for the same again, for an approval to start. */
  repeat?: { machine: MachineName; input: object };
}

/** A value behind `$ssm` or `$secret`, fixed for one run. A secret is fixed by its version. */
export type Pin = { value: string } | { version: string };

/** All that a `deploy` execution works from. It travels by reference. */
export interface Request {
  resource: Declared;
  place: Place;
  options: RunOptions;
  /** The values behind `$output`, by `KEY.OUTPUT`. */
  outputs: Record<string, unknown>;
  /** For an approval, names the declaration as it was read this time. */
  declaration?: string;
  /** Where to read those of `outputs` that hold a secret, and so are masked there. */
  secretOutputs?: Record<string, { resource: Declared; place: Place }>;
  /** The versions of the bucket's files that it and its dependencies were read from. It changes nothing once one has moved. */
  files?: Origin["files"];
  /** Marks of the resources that it waited for. */
  needs?: string[];
  pins?: Record<string, Pin>;
  sighting?: { at: number; value: unknown };
  parent?: { run: string; index: number };
}

export function identityOf(kind: KindName, { account, region, name }: Place): string {
  return `${kind}/${account}/${region}/${name}`;
}

/** A run is named after its first execution. */
export function runIdOf(machine: MachineName, executionName: string): string {
  return `${machine}.${/^[\w-]+$/.test(executionName) ? executionName : digest(executionName)}`;
}

/** Where a run's items are in the store. */
export const STORED = {
  request: (run: string): string => `runs/${run}/request`,
  pinned: (run: string): string => `runs/${run}/pinned`,
  proposal: (run: string): string => `runs/${run}/proposal`,
  ending: (run: string): string => `runs/${run}/ending`,
  result: (run: string): string => `runs/${run}/result`,
  cancel: (run: string): string => `runs/${run}/cancel`,
  schedule: (run: string): string => `runs/${run}/schedule`,
  progress: (run: string): string => `runs/${run}/progress`,
  inbox: (run: string): string => `runs/${run}/inbox`,
  /** How an execution that went on with a long rollout has ended. */
  continuation: (run: string, leg: number): string => `runs/${run}/continuation-${leg}`,
  /** The folder of the running runs' literal secrets. Only the handlers can read it. */
  allSecrets: "secrets",
  secrets: (run: string): string => `secrets/${run}`,
  /** Resources that the CLI has read. */
  bundle: (id: string): string => `bundles/${id}`,
  approval: (planId: string): string => `approvals/${planId}`,
  /** A finished rollout, for `report`. These outlive an embedded run. */
  history: (run: string): string => `history/${run}`,
};
