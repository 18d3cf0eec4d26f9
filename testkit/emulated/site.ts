import { setTimeout as sleep } from "node:timers/promises";
import { paginateGetExecutionHistory, type HistoryEvent } from "@aws-sdk/client-sfn";
import { servicesAt } from "../../adapters/aws/services.ts";
import { systemClock } from "../../adapters/clock.ts";
import {
  runningExecutions,
  stateOf,
  type Ended,
  type RemoteRun,
} from "../../cli/engines/executions.ts";
import type { MachineName } from "../../core/ports/ports.ts";
import { runIdOf } from "../../core/runs/execution.ts";
import { ADDRESS, startAccount } from "./account.ts";
import type { Passage } from "./gateway.ts";
import { createProject } from "./project.ts";

export type Site = Awaited<ReturnType<typeof startSite>>;

/** Polls until `look` gives something, and returns that. */
export async function until<Value>(
  what: string,
  look: () => Promise<Value> | Value,
  seconds = 45,
): Promise<NonNullable<Value>> {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(100)) {
    const value = await look();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for ${what}`);
}

/** An account, with a project folder and the means to drive an installation in it. */
export async function startSite() {
  const account = await startAccount();
  const services = servicesAt(ADDRESS, account.aws, systemClock);
  const project = createProject(account.env);
  const passages: Passage[] = [];
  account.onPassage = (passage) => void passages.push(passage);
  let started = 0;

  const driver = {
    ...project,
    passages,

    /** The `detail` of each event that the handlers have put. */
    published: () =>
      passages
        .filter(({ headers }) => headers["x-amz-target"] === "AWSEvents.PutEvents")
        .map(({ body }) => JSON.parse(JSON.parse(body.toString()).Entries[0].Detail)),

    async historyOf(executionArn: string): Promise<HistoryEvent[]> {
      const events: HistoryEvent[] = [];
      for await (const page of paginateGetExecutionHistory(
        { client: services.states },
        { executionArn },
      ))
        events.push(...page.events!);
      return events;
    },

    async statesOf(execution: string): Promise<string[]> {
      return (await driver.historyOf(execution)).flatMap(
        (event) => event.stateEnteredEventDetails?.name ?? [],
      );
    },

    async start(machine: MachineName, input: object): Promise<RemoteRun> {
      const name = `asked-${++started}`;
      return {
        machine,
        run: runIdOf(machine, name),
        execution: await services.engine.start(machine, name, input),
      };
    },

    ending(remote: RemoteRun, seconds?: number): Promise<Ended> {
      const look = async (): Promise<Ended | undefined> => {
        const state = await stateOf(services, remote);
        return typeof state === "object" ? state : undefined;
      };
      return until(`the end of ${remote.run}`, look, seconds);
    },

    /** StartExecution, as a caller with no CLI would use it. */
    async execute(machine: MachineName, input: object): Promise<RemoteRun & Ended> {
      const remote = await driver.start(machine, input);
      return { ...remote, ...(await driver.ending(remote)) };
    },

    /** Waits until the bucket sets nothing more off. */
    async reconciled(): Promise<void> {
      await until(
        "reconciles to end",
        async () => !(await runningExecutions(services)).some((arn) => arn.includes("-reconcile:")),
      );
    },

    async stop(): Promise<void> {
      project.remove();
      await account.close();
    },
  };
  return Object.assign(account, services, driver);
}
