import { isMap } from "../../core/basics/digest.ts";
import { ENGINE_LIMITS } from "../../core/basics/limits.ts";
import type { Clock } from "../../core/ports/ports.ts";
import {
  CALLBACK_RESOURCE,
  type Catcher,
  type Definition,
  type Retrier,
  type State,
  type TaskState,
} from "../../statemachines/language.ts";

/** An error by the name that Retry and Catch match on. */
export class StatesError extends Error {
  constructor(name: string, cause: string) {
    super(cause.slice(0, ENGINE_LIMITS.causeCharacters));
    this.name = name;
  }
}

/** An execution's place in its definition. A redrive goes on from here. */
export interface Cursor {
  state: string;
  data: unknown;
  /** History events so far, counted as Step Functions counts them. */
  events: number;
}

export interface Surroundings {
  clock: Clock;
  random(): number;
  /** The context object, `$$`. */
  context: object;
  signal: AbortSignal;
  invoke(resource: string, payload: unknown): Promise<unknown>;
  /** Invokes with a fresh task token, and waits until that is completed. */
  callBack(invoke: (token: string) => Promise<unknown>, timeoutSeconds: number): Promise<unknown>;
  entered(cursor: Cursor): void;
}

const FIELDS: Record<string, string[]> = {
  Task: ["Resource", "Parameters", "ResultPath", "TimeoutSeconds", "Retry", "Catch", "Next"],
  Choice: ["Choices", "Default"],
  Wait: ["SecondsPath", "Next"],
  Pass: ["OutputPath", "End"],
  Fail: ["ErrorPath", "CausePath"],
};
const UNCATCHABLE = new Set(["States.Runtime", "States.DataLimitExceeded", "States.Aborted"]);

/** Refuses a definition that Step Functions would run differently from this interpreter. */
export function assertSupported({ States }: Definition): void {
  for (const [name, state] of Object.entries(States)) {
    const allowed = FIELDS[state.Type];
    const stray = Object.keys(state).find(
      (field) => !["Type", "Comment", ...(allowed ?? [])].includes(field),
    );
    const rules = state.Type === "Choice" ? state.Choices : [];
    const handlers = state.Type === "Task" ? [...(state.Retry ?? []), ...(state.Catch ?? [])] : [];
    const oddRule = rules.some(
      (rule) => Object.keys(rule).toSorted().join() !== "Next,StringEquals,Variable",
    );
    const oddHandler = handlers.some(({ ErrorEquals }) =>
      ErrorEquals.some((error) => error.startsWith("States.") && error !== "States.ALL"),
    );
    const what = allowed
      ? (stray ?? (oddRule ? "this Choice rule" : oddHandler ? "this ErrorEquals" : undefined))
      : state.Type;
    if (what) throw new Error(`${name}: the embedded engine does not implement ${what}`);
  }
}

/** Runs a definition from the cursor to its end, and returns its output or throws a StatesError. */
export async function interpret(
  { States }: Definition,
  cursor: Cursor,
  world: Surroundings,
): Promise<unknown> {
  for (;;) {
    const state = States[cursor.state];
    if (!state) throw new StatesError("States.Runtime", `There is no state ${cursor.state}`);
    record(cursor, 2, world);
    world.entered(cursor);
    const { data, next } = await step(state, cursor, world);
    record(cursor, 0, world);
    if (next === undefined) return data;
    Object.assign(cursor, { state: next, data });
  }
}

function record(cursor: Cursor, events: number, { signal }: Surroundings): void {
  if (signal.aborted) throw new StatesError("States.Aborted", "The execution was stopped");
  cursor.events += events;
  if (cursor.events > ENGINE_LIMITS.historyEvents)
    throw new StatesError(
      "States.Runtime",
      "The execution reached the maximum number of history events",
    );
}

async function step(
  state: State,
  cursor: Cursor,
  world: Surroundings,
): Promise<{ data: unknown; next?: string }> {
  const { data } = cursor;
  switch (state.Type) {
    case "Task":
      return task(state, cursor, world);
    case "Choice":
      return {
        data,
        next:
          state.Choices.find((rule) => select(data, rule.Variable) === rule.StringEquals)?.Next ??
          state.Default,
      };
    case "Wait": {
      const seconds = select(data, state.SecondsPath);
      if (!Number.isInteger(seconds) || Number(seconds) < 0)
        throw new StatesError("States.Runtime", "SecondsPath is not a whole number");
      await world.clock.sleep(Number(seconds) * 1000, world.signal);
      return { data, next: state.Next };
    }
    case "Pass":
      return { data: select(data, state.OutputPath ?? "$") };
    case "Fail":
      throw new StatesError(
        selectText(data, state.ErrorPath, ENGINE_LIMITS.errorCharacters),
        selectText(data, state.CausePath, ENGINE_LIMITS.causeCharacters),
      );
  }
}

async function task(
  state: TaskState,
  cursor: Cursor,
  world: Surroundings,
): Promise<{ data: unknown; next?: string }> {
  const retriesBy = new Map<Retrier | undefined, number>();
  for (let RetryCount = 0; ; RetryCount++) {
    const context = { ...world.context, State: { RetryCount } };
    try {
      record(cursor, state.Resource === CALLBACK_RESOURCE ? 4 : 3, world);
      return {
        data: asPayload(
          place(
            cursor.data,
            state.ResultPath,
            await call(state, cursor.data, { ...world, context }),
          ),
        ),
        next: state.Next,
      };
    } catch (error) {
      if (!(error instanceof StatesError) || UNCATCHABLE.has(error.name)) throw error;
      const retrier = firstFor(error, state.Retry);
      const catcher = firstFor(error, state.Catch);
      const retries = retriesBy.get(retrier) ?? 0;
      if (retrier && retries < retrier.MaxAttempts) {
        retriesBy.set(retrier, retries + 1);
        const seconds = Math.min(
          retrier.MaxDelaySeconds,
          retrier.IntervalSeconds * retrier.BackoffRate ** retries,
        );
        await world.clock.sleep(Math.round(seconds * 1000 * world.random()), world.signal);
      } else if (catcher) {
        return {
          data: asPayload(
            place(cursor.data, catcher.ResultPath, { Error: error.name, Cause: error.message }),
          ),
          next: catcher.Next,
        };
      } else throw error;
    }
  }
}

/** Only the first rule that names an error applies, even once its attempts are used up. */
function firstFor<Rule extends Retrier | Catcher>(
  { name }: StatesError,
  rules: Rule[] = [],
): Rule | undefined {
  return rules.find(
    ({ ErrorEquals }) => ErrorEquals.includes(name) || ErrorEquals.includes("States.ALL"),
  );
}

function call(
  { Resource, Parameters, TimeoutSeconds }: TaskState,
  data: unknown,
  world: Surroundings,
): Promise<unknown> {
  if (Resource !== CALLBACK_RESOURCE)
    return world.invoke(
      Resource,
      asPayload(Parameters ? fill(Parameters, data, world.context) : data),
    );
  return world.callBack((Token) => {
    const { FunctionName, Payload } = fill(Parameters ?? {}, data, {
      ...world.context,
      Task: { Token },
    });
    return world.invoke(String(FunctionName), asPayload(Payload));
  }, TimeoutSeconds ?? 99_999_999);
}

/** A value as it comes out of JSON, if it is small enough to pass between states. */
export function asPayload(value: unknown): unknown {
  const text = JSON.stringify(value ?? null);
  if (Buffer.byteLength(text) <= ENGINE_LIMITS.payloadBytes) return JSON.parse(text);
  throw new StatesError(
    "States.DataLimitExceeded",
    `A payload is larger than ${ENGINE_LIMITS.payloadBytes} bytes`,
  );
}

function select(data: unknown, path: string): unknown {
  if (!/^\$(\.\w+)*$/.test(path))
    throw new StatesError(
      "States.Runtime",
      `The embedded engine does not implement the path ${path}`,
    );
  const value = path
    .split(".")
    .slice(1)
    .reduce((node, field) => (isMap(node) ? node[field] : undefined), data);
  if (value === undefined)
    throw new StatesError("States.Runtime", `The path ${path} finds nothing`);
  return value;
}

function selectText(data: unknown, path: string, limit: number): string {
  const value = select(data, path);
  if (typeof value === "string" && value.length <= limit) return value;
  throw new StatesError("States.Runtime", `${path} is not text of at most ${limit} characters`);
}

function place(data: unknown, path: string | undefined, result: unknown): unknown {
  if (path === undefined) return result;
  const field = /^\$\.(\w+)$/.exec(path)?.[1];
  if (!field || !isMap(data))
    throw new StatesError("States.Runtime", `The result cannot be put at ${path}`);
  return { ...data, [field]: result };
}

function fill(
  template: Record<string, unknown>,
  data: unknown,
  context: object,
): Record<string, unknown> {
  const entries = Object.entries(template).map(([key, value]): [string, unknown] => {
    if (!key.endsWith(".$")) return [key, isMap(value) ? fill(value, data, context) : value];
    const path = String(value);
    return [
      key.slice(0, -2),
      path.startsWith("$$") ? select(context, path.slice(1)) : select(data, path),
    ];
  });
  return Object.fromEntries(entries);
}
