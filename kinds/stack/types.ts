import type { Context, Step } from "../../core/kind.ts";
import type { Spec } from "../../core/manifest/schema.ts";
import type { StackSpec } from "../../core/manifest/stack.ts";

export const STACK_TYPE = "AWS::CloudFormation::Stack";

/** A template's text, and the local templates that it names. */
export interface TemplateTree {
  body: string;
  /** Where a large one already is in S3. */
  url?: string;
  nested: { range: [number, number]; template: TemplateTree }[];
}

export interface DeclaredParameter {
  default?: string;
  noEcho: boolean;
}

export interface StackSource {
  /** Undefined only for an absent stack. */
  template?: TemplateTree;
  parameters: Record<string, DeclaredParameter>;
  /** The parameters for which a parameter file says UsePreviousValue. */
  keep: string[];
  secretOutputs: string[];
  /** What it deploys can change while the template and the parameters stay the same. */
  moves: boolean;
  /** It uses a transform, and only AWS's own. */
  expands: boolean;
  policy?: string;
  policyDuringUpdate?: string;
}

/** A stack as DescribeStacks shows it. */
export interface Deployed {
  id: string;
  name: string;
  status: string;
  reason?: string;
  changedAt: number;
  parameters: Record<string, string>;
  /** What SSM held for each SSM-typed parameter that is not NoEcho. */
  resolved: Record<string, string>;
  tags: Record<string, string>;
  outputs: Record<string, string>;
  /** Export names by output. */
  exports: Record<string, string>;
  notificationArns: string[];
  /** The type of each rollback alarm, by its ARN. */
  alarms: Record<string, string>;
  monitoringMinutes?: number;
  roleArn?: string;
  /** A listing may leave it out. */
  protected?: boolean;
  rootId?: string;
}

export type OperationVerb = "create" | "update" | "delete" | "continue";

export interface Operation {
  token: string;
  verb: OperationVerb;
  startedAt: number;
  /** A description with this `changedAt` or an earlier one is from before the operation. */
  after: number;
}

export interface Memo {
  stackId?: string;
  /** What `act` is to do. */
  step?: "create" | "update" | "execute" | "settings" | "delete" | "continue";
  /** The stack as it was planned against. */
  fingerprint?: string;
  /** The parameters that keep their deployed values. */
  kept?: string[];
  /** Our change set, until it is executed. */
  changeSet?: string;
  reviewing?: boolean;
  operation?: Operation;
  /** The stack policy and termination protection are still to be set. */
  settings?: boolean;
  /** The operation only prepares the way, or may not be all that was asked: plan again after it. */
  planAgain?: boolean;
  /** The outcome so far, should that next plan find nothing to do. */
  did?: "created" | "updated";
  rollbackContinued?: boolean;
  retain?: string[];
  toldRollback?: boolean;
  /** Reads in a row that seemed to be out of date, and times that the stack moved under a plan. */
  doubts?: number;
  restarts?: number;
  detections?: { path: string; stackId: string; id?: string }[];
}

/** Intents that the next run needs if this one dies. */
export interface Notes {
  /** An operation that we may have started, and have not seen end. */
  started?: Operation;
  changeSet?: { stackId: string; name: string };
  /** The policy to put back after `stackPolicyDuringUpdate`. */
  policy?: { stackId: string; body: string };
}

/** `null` is a stack that a whole listing did not show. */
export type Sighting = Deployed | null;

export type StackContext = Context<Spec<StackSpec>, StackSource, Memo, Notes, Sighting>;
export type StackStep = Step<Memo>;
