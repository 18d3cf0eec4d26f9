import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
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

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

export type Site = Awaited<ReturnType<typeof startSite>>;

export interface Ran {
  code: number;
  stdout: string;
  stderr: string;
}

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
  const dir = mkdtempSync(join(tmpdir(), "stackhand site "));
  const children = new Set<ChildProcess>();
  const passages: Passage[] = [];
  account.onPassage = (passage) => void passages.push(passage);
  let started = 0;

  const driver = {
    dir,
    passages,

    /** The `detail` of each event that the handlers have put. */
    published: () =>
      passages
        .filter(({ headers }) => headers["x-amz-target"] === "AWSEvents.PutEvents")
        .map(({ body }) => JSON.parse(JSON.parse(body.toString()).Entries[0].Detail)),

    /** Writes files into the project folder. What is not text is written as JSON. */
    write(files: Record<string, unknown>): void {
      for (const [name, content] of Object.entries(files)) {
        mkdirSync(dirname(join(dir, name)), { recursive: true });
        writeFileSync(
          join(dir, name),
          typeof content === "string" ? content : JSON.stringify(content, undefined, 1),
        );
      }
    },

    read: (name: string): string => readFileSync(join(dir, name), "utf8"),

    edit(name: string, before: string, after: string): void {
      if (!driver.read(name).includes(before)) throw new Error(`${name} has no ${before}`);
      driver.write({ [name]: driver.read(name).replace(before, after) });
    },

    /** Runs the built CLI in the project folder. `onOutput` sees both streams as they come. */
    async cli(
      args: string[],
      onOutput?: (text: string, child: ChildProcess) => void,
    ): Promise<Ran> {
      const child = spawn(process.execPath, [CLI, ...args], {
        cwd: dir,
        env: account.env,
        timeout: 90_000,
        stdio: ["ignore", "pipe", "pipe"],
      });
      const ran = { stdout: "", stderr: "" };
      children.add(child);
      for (const stream of ["stdout", "stderr"] as const) {
        child[stream].setEncoding("utf8").on("data", (text: string) => {
          ran[stream] += text;
          onOutput?.(text, child);
        });
      }
      const [code] = (await once(child, "close")) as [number];
      children.delete(child);
      return { ...ran, code };
    },

    /** Runs a command with --json, and gives its document with `code`, `stdout` and `stderr`. */
    async json(...args: string[]) {
      const ran = await driver.cli([...args, "--json"]);
      return { ...JSON.parse(ran.stdout), ...ran };
    },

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
      for (const child of children) child.kill("SIGKILL");
      await account.close();
      rmSync(dir, { recursive: true, force: true });
    },
  };
  return Object.assign(account, services, driver);
}
