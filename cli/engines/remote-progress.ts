import { GetExecutionHistoryCommand } from "@aws-sdk/client-sfn";
import type { Subject } from "../../core/results/events.ts";
import { STORED } from "../../core/runs/request.ts";
import type { Services } from "../../adapters/aws/services.ts";
import type { DeployState } from "../../core/runs/deploy-state.ts";
import { identityOfItem } from "../../orchestrator/rollout/schedule.ts";
import type { Progress, Schedule } from "../../core/runs/rollout-state.ts";
import type { Listener } from "./runner.ts";

/** Histories read in one look. More running resources than this take turns. */
const HISTORIES = 8;
/** Enough to reach back over a task's own events and a retry or two. */
const LAST_EVENTS = 20;

/** Turns what an installed rollout stores, and its executions' histories, into the notices that an embedded one gives. */
export class RemoteProgress {
  readonly #services: Services;
  readonly #run: string;
  readonly #listener: Listener;
  /** For each item, the status that was last told, or `true` once its result was. */
  readonly #told = new Map<number, string | true>();
  #schedule: Schedule | undefined;
  #turn = 0;

  constructor(services: Services, run: string, listener: Listener) {
    this.#services = services;
    this.#run = run;
    this.#listener = listener;
  }

  /** It only feeds a display, so nothing that goes wrong here may end the command. */
  look(): Promise<void> {
    return this.#look().catch(() => undefined);
  }

  async #look(): Promise<void> {
    const { store } = this.#services;
    this.#schedule ??= await store.get<Schedule>(STORED.schedule(this.#run));
    const progress = this.#schedule && (await store.get<Progress>(STORED.progress(this.#run)));
    if (!progress) return;
    for (const [key, { result }] of Object.entries(progress.ended)) {
      const index = Number(key);
      if (this.#told.get(index) === true || this.#schedule?.items[index]?.role === "read") continue;
      this.#told.set(index, true);
      this.#listener.notice({ type: "result", result, ...this.#subject(index) });
    }
    const running = Object.entries(progress.running);
    for (const [key] of running) if (!this.#told.has(Number(key))) this.#status(Number(key), "started");
    const first = (this.#turn++ * HISTORIES) % running.length;
    const due = [...running.slice(first), ...running.slice(0, first)].slice(0, HISTORIES);
    await Promise.all(due.map(([key, { execution }]) => this.#readHistory(Number(key), execution)));
  }

  async #readHistory(index: number, executionArn: string): Promise<void> {
    const command = new GetExecutionHistoryCommand({ executionArn, reverseOrder: true, maxResults: LAST_EVENTS });
    const { events = [] } = await this.#services.states.send(command);
    const inputs = events.flatMap((event) => event.stateEnteredEventDetails?.input ?? []);
    const states = inputs.map((input) => JSON.parse(input) as Partial<DeployState>);
    const { status, id } = states[0] ?? {};
    if (!status || status === this.#told.get(index)) return;
    this.#status(index, status, id);
    const causes = states.find((state) => state.rollback && state.status === status)?.rollback;
    if (causes) this.#listener.notice({ type: "rollback-started", causes, ...this.#subject(index) });
  }

  #status(index: number, status: string, id?: string): void {
    this.#told.set(index, status);
    this.#listener.notice({ type: "progress", status, id, ...this.#subject(index) });
  }

  #subject(index: number): Subject {
    const item = this.#schedule!.items[index]!;
    return { run: this.#run, key: item.resource.key, kind: item.resource.spec.kind, identity: identityOfItem(item) ?? "" };
  }
}
