import { EVENT_TIMER_SECONDS } from "../core/policy/pacing.ts";

/** The part of the Amazon States Language that the definitions use. */
export interface Retrier {
  ErrorEquals: string[];
  IntervalSeconds: number;
  MaxAttempts: number;
  BackoffRate: number;
  MaxDelaySeconds: number;
  JitterStrategy: "FULL";
}

export interface Catcher {
  ErrorEquals: string[];
  ResultPath: string;
  Next: string;
}

export interface TaskState {
  Type: "Task";
  Resource: string;
  Parameters?: Record<string, unknown>;
  ResultPath?: string;
  TimeoutSeconds?: number;
  Retry?: Retrier[];
  Catch?: Catcher[];
  Next?: string;
  End?: true;
}

export type State = { Comment?: string } & (
  | TaskState
  | {
      Type: "Choice";
      Choices: { Variable: string; StringEquals: string; Next: string }[];
      Default: string;
    }
  | { Type: "Wait"; SecondsPath: string; Next: string }
  | { Type: "Succeed"; OutputPath?: string }
);

export interface Definition {
  Comment: string;
  StartAt: string;
  States: Record<string, State>;
}

export const STEP_NAMES = [
  "prepare",
  "plan",
  "create",
  "update",
  "delete",
  "vpc-sync",
  "wait",
  "poll",
  "tell-rollback",
  "finish",
  "fail",
  "describe",
  "survey",
  "gather",
  "dispatch",
  "conclude",
] as const;

/** A handler that a state machine calls. Its code is `functions/NAME.ts`. */
export type StepName = (typeof STEP_NAMES)[number];

export const CALLBACK_RESOURCE = "arn:aws:states:::lambda:invoke.waitForTaskToken";

/** Stands for a function's ARN until the definition is installed. */
export const placeholder = (step: StepName): string => `\${${step}}`;

/**
 * Handlers return every expected result as data and throw only what may pass, so all errors are
 * retried.
 */
function retry(MaxAttempts: number): Retrier[] {
  return [
    {
      ErrorEquals: ["States.ALL"],
      IntervalSeconds: 1,
      MaxAttempts,
      BackoffRate: 2,
      MaxDelaySeconds: 30,
      JitterStrategy: "FULL",
    },
  ];
}

/**
 * A task. When its retries are used up the run goes on at `onFault`, with the error under `fault`.
 */
export function task(step: StepName, Next: string, onFault?: string): TaskState {
  const Catch = onFault
    ? { Catch: [{ ErrorEquals: ["States.ALL"], ResultPath: "$.fault", Next: onFault }] }
    : {};
  return { Type: "Task", Resource: placeholder(step), Retry: retry(12), ...Catch, Next };
}

/**
 * A machine's first task, which is also told about the execution. It gives up sooner: nothing has
 * been started yet.
 */
export function firstTask(step: StepName, Next: string): TaskState {
  const Parameters = {
    "input.$": "$",
    "execution.$": "$$.Execution.Id",
    "name.$": "$$.Execution.Name",
    "startedAt.$": "$$.Execution.StartTime",
  };
  return { ...task(step, Next), Parameters, Retry: retry(3) };
}

/**
 * Waits for the run to be woken. A timer covers a lost event, so any error only means "look now".
 */
export function waitForEvent(Next: string, TimeoutSeconds = EVENT_TIMER_SECONDS): TaskState {
  return {
    Type: "Task",
    Resource: CALLBACK_RESOURCE,
    Parameters: {
      FunctionName: placeholder("wait"),
      Payload: { "state.$": "$", "token.$": "$$.Task.Token" },
    },
    TimeoutSeconds,
    ResultPath: "$.woken",
    Catch: [{ ErrorEquals: ["States.ALL"], ResultPath: "$.timer", Next }],
    Next,
  };
}

/** Branches on `next`, which every handler sets. */
export function choice(routes: Record<string, string>, Default: string): State {
  return {
    Type: "Choice",
    Choices: Object.entries(routes).map(([StringEquals, Next]) => ({
      Variable: "$.next",
      StringEquals,
      Next,
    })),
    Default,
  };
}

export function sleep(Next: string): State {
  return { Type: "Wait", SecondsPath: "$.seconds", Next };
}

/** Ends the execution with its `output`, or makes it fail with that as the cause. */
export const ENDINGS: Record<string, State> = {
  "Succeeded?": choice({ succeed: "Succeed" }, "Fail"),
  Succeed: { Type: "Succeed", OutputPath: "$.output" },
  Fail: { Type: "Task", Resource: placeholder("fail"), End: true },
};
