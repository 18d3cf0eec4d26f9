import { failureOf } from "../../core/basics/errors.ts";
import type { Clock, Engine, MachineName } from "../../core/ports/ports.ts";
import { MACHINES } from "../../statemachines/index.ts";
import type { StepName } from "../../statemachines/language.ts";
import {
  asPayload,
  assertSupported,
  interpret,
  StatesError,
  type Cursor,
  type Surroundings,
} from "./interpreter.ts";

export interface Execution {
  id: string;
  machine: MachineName;
  name: string;
  status: "RUNNING" | "SUCCEEDED" | "FAILED" | "ABORTED";
  startedAt: number;
  cursor: Cursor;
  output?: unknown;
  error?: { Error: string; Cause: string };
  /** Settles when it is no longer running. */
  done: Promise<void>;
  stopper: AbortController;
}

export interface EngineOptions {
  clock: Clock;
  /** Starts every execution's id, and tells this engine from all others that share the ledger. */
  id: string;
  invoke(step: StepName, payload: unknown, execution: Execution): Promise<unknown>;
  /** Whether an execution of another engine is running. */
  isRunningElsewhere(execution: string): boolean;
  random?(): number;
  /** Sees each state as it is entered, with its input. */
  onState?(execution: Execution): void;
}

/** Runs the state machines in this process. */
export class EmbeddedEngine implements Engine {
  readonly executions = new Map<string, Execution>();
  readonly #options: EngineOptions;
  readonly #tokens = new Map<string, () => void>();
  #tokensMade = 0;

  constructor(options: EngineOptions) {
    for (const definition of Object.values(MACHINES)) assertSupported(definition);
    this.#options = options;
  }

  async start(machine: MachineName, name: string, input: object): Promise<string> {
    if (!/^[\w.-]{1,80}$/.test(name))
      throw new Error(`Step Functions would refuse the execution name ${name}`);
    const id = this.idOf(machine, name);
    if (this.executions.has(id)) return id;
    const cursor = { state: MACHINES[machine].StartAt, data: asPayload(input), events: 2 };
    const execution = {
      id,
      machine,
      name,
      startedAt: this.#options.clock.now(),
      cursor,
    } as Execution;
    this.executions.set(id, execution);
    this.#run(execution);
    return id;
  }

  idOf(machine: MachineName, name: string): string {
    return `${this.#options.id}:${machine}:${name}`;
  }

  async isRunning(id: string): Promise<boolean> {
    return id.startsWith(`${this.#options.id}:`)
      ? this.executions.get(id)?.status === "RUNNING"
      : this.#options.isRunningElsewhere(id);
  }

  /** Says whether a task was still waiting for the token. */
  complete(token: string): boolean {
    const complete = this.#tokens.get(token);
    complete?.();
    return complete !== undefined;
  }

  /** As with StopExecution, a handler that is running carries on. */
  stop(id: string): void {
    const execution = this.executions.get(id);
    if (execution?.status !== "RUNNING") return;
    execution.status = "ABORTED";
    execution.stopper.abort();
  }

  /** Runs a failed or stopped execution again from the state that it was in. */
  redrive(id: string): void {
    const execution = this.executions.get(id);
    if (execution?.status === "FAILED" || execution?.status === "ABORTED")
      this.#run(Object.assign(execution, { cursor: { ...execution.cursor } }));
  }

  #run(execution: Execution): void {
    const stopper = new AbortController();
    const end = (outcome: Partial<Execution>): void => {
      if (!stopper.signal.aborted) Object.assign(execution, outcome);
    };
    Object.assign(execution, { status: "RUNNING", stopper, error: undefined });
    execution.done = interpret(
      MACHINES[execution.machine],
      execution.cursor,
      this.#surroundings(execution, stopper.signal),
    ).then(
      (output) => end({ status: "SUCCEEDED", output }),
      (error: unknown) =>
        end({
          status: "FAILED",
          error: { Error: failureOf(error).code, Cause: failureOf(error).message },
        }),
    );
  }

  #surroundings(execution: Execution, signal: AbortSignal): Surroundings {
    const options = this.#options;
    return {
      clock: options.clock,
      random: () => options.random?.() ?? Math.random(),
      signal,
      context: {
        Execution: {
          Id: execution.id,
          Name: execution.name,
          StartTime: new Date(execution.startedAt).toISOString(),
        },
      },
      entered: () => options.onState?.(execution),
      invoke: (resource, payload) =>
        options
          .invoke(resource.slice(2, -1) as StepName, payload, execution)
          .catch((error: unknown) => {
            if (error instanceof StatesError) throw error;
            const { code, message } = failureOf(error);
            throw new StatesError(code, JSON.stringify({ errorType: code, errorMessage: message }));
          }),
      callBack: (invoke, timeoutSeconds) => this.#callBack(invoke, timeoutSeconds, signal),
    };
  }

  async #callBack(
    invoke: (token: string) => Promise<unknown>,
    timeoutSeconds: number,
    stopped: AbortSignal,
  ): Promise<unknown> {
    const token = `token-${++this.#tokensMade}`;
    const ended = new AbortController();
    const end = (): void => ended.abort(true);
    this.#tokens.set(token, end);
    stopped.addEventListener("abort", end);
    try {
      await invoke(token);
      await this.#options.clock.sleep(timeoutSeconds * 1000, ended.signal);
      if (!ended.signal.aborted) throw new StatesError("States.Timeout", "");
      return {};
    } finally {
      this.#tokens.delete(token);
      stopped.removeEventListener("abort", end);
    }
  }
}
