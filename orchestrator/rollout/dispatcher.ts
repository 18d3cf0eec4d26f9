import pLimit from "p-limit";
import { declarationOf, isNewest } from "../../core/policy/newest-request.ts";
import { digest } from "../../core/basics/digest.ts";
import { badInput, failureOf, isTransient, refusal, transient } from "../../core/basics/errors.ts";
import type { Ending } from "../../core/ports/kind.ts";
import { suggest } from "../../core/manifest/spellings.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { MASK } from "../../core/secrets/redact.ts";
import { linksIn, pickOutput, splitOutput } from "../../core/manifest/references.ts";
import { identityOf, runIdOf, STORED, type Declared, type Request } from "../../core/runs/request.ts";
import { succeeded, type Result } from "../../core/results/results.ts";
import { isPaused } from "../control.ts";
import { contextOf } from "../resource/context.ts";
import { kindOf } from "../../kinds/registry.ts";
import { amend } from "../resource/lock.ts";
import { pinLinks } from "../resource/references.ts";
import { withSecrets } from "../resource/secrets.ts";
import { overLimit } from "../../core/policy/skips.ts";
import { resourcesOf } from "./schedule.ts";
import { shortcut } from "./triage.ts";
import type { Item, Progress, Schedule } from "../../core/runs/rollout-state.ts";

const MAX_RUNNING = 200;
const PARALLEL_STARTS = 16;
/** A round hands back after this long, well inside a Lambda's time. */
const ROUND_MS = 60_000;
/** DescribeExecution may not know an execution that has only just started. */
const NEWBORN_MS = 30_000;

export function childName(run: string, index: number, { resource }: Item): string {
  return `${resource.key.replace(/[^\w-]+/g, "_").slice(-48)}-${digest(run, 16)}-${index}`;
}

export function childRun(run: string, index: number, item: Item): string {
  return runIdOf("deploy", childName(run, index, item));
}

export function isChildOf(child: string, run: string): boolean {
  return child.includes(`-${digest(run, 16)}-`);
}

/** One round of a rollout: takes in what has ended, and starts what that makes ready. */
export class Dispatcher {
  readonly #run: string;
  readonly #schedule: Schedule;
  readonly #progress: Progress;
  readonly #ports: Ports;
  /** Executions that are running or being started. */
  #active: number;
  #resources: Promise<Declared[]> | undefined;

  constructor(run: string, schedule: Schedule, progress: Progress, ports: Ports) {
    this.#run = run;
    this.#schedule = schedule;
    this.#progress = progress;
    this.#ports = ports;
    this.#active = Object.keys(progress.running).length;
  }

  /** Reads the endings that executions have left, and returns their keys for removal once the progress is saved. */
  async collect(): Promise<string[]> {
    const { store } = this.#ports;
    const folder = STORED.inbox(this.#run);
    const names = await store.list(folder);
    const results = await pLimit(PARALLEL_STARTS).map(names, (name) => store.get<Result>(`${folder}/${name}`));
    for (const [position, result] of results.entries()) if (result) this.#end(Number(names[position]), result, true);
    return names.map((name) => `${folder}/${name}`);
  }

  /** Ends the items whose executions were aborted or broke, and so will never report. */
  async buryDead(): Promise<void> {
    const { engine, clock, store } = this.#ports;
    const old = Object.entries(this.#progress.running).filter(([, { since }]) => clock.now() - since > NEWBORN_MS);
    await pLimit(PARALLEL_STARTS).map(old, async ([key, { execution }]) => {
      if (await engine.isRunning(execution)) return;
      const index = Number(key);
      const item = this.#item(index);
      const result = await store.get<Result>(STORED.result(childRun(this.#run, index, item)));
      const { failure } = transient(
        "ExecutionLost",
        `${execution} stopped before it had a result. The cloud may still be working.`,
      );
      this.#end(index, result ?? plain(item, { outcome: "failed", changed: false, error: failure }), true);
    });
  }

  async noticeCancel(): Promise<void> {
    const progress = this.#progress;
    const { trigger, mode } = this.#schedule.options;
    // A pause starts nothing more, and lets what is running finish.
    if (mode === "apply" && (trigger === "upload" || trigger === "sweep")) progress.paused ||= await isPaused(this.#ports.ledger);
    if (progress.cancelled || !(await this.#ports.store.get(STORED.cancel(this.#run)))) return;
    if (mode === "apply" && trigger !== "direct") await this.#keepFromSweeps();
    const running = Object.keys(progress.running).map(Number);
    await pLimit(PARALLEL_STARTS).map(running, (index) =>
      this.#ports.wakeups.wake(childRun(this.#run, index, this.#item(index))),
    );
    progress.cancelled = true;
  }

  /** The files stay in the bucket, and the next sweep would carry out all that this run has not. */
  async #keepFromSweeps(): Promise<void> {
    const { items, options } = this.#schedule;
    const named = items.filter(({ role, place }) => role === "work" && place);
    await pLimit(PARALLEL_STARTS).map(named, ({ resource, place }) =>
      amend(this.#ports.ledger, identityOf(resource.spec.kind, place!), (record) => {
        const { newest } = record;
        const open = newest && !newest.settled && isNewest(record, { resource, options });
        return open ? { ...record, newest: { ...newest, cancelled: true } } : undefined;
      }),
    );
  }

  /** Starts or settles all that is ready, and all that this makes ready. Returns false if time ran out first. */
  async startReady(): Promise<boolean> {
    const progress = this.#progress;
    const until = this.#ports.clock.now() + ROUND_MS;
    const working = new Set<Promise<void>>();
    const errors: unknown[] = [];
    let next = 0;
    while (errors.length === 0 && this.#ports.clock.now() < until) {
      const room = working.size < PARALLEL_STARTS && this.#active < MAX_RUNNING;
      const index = room ? progress.ready[next] : undefined;
      if (index !== undefined) {
        next++;
        const work: Promise<void> = this.#start(index)
          .catch((error: unknown) => void errors.push(error))
          .finally(() => working.delete(work));
        working.add(work);
      } else if (working.size > 0) await Promise.race(working);
      else break;
    }
    await Promise.all(working);
    progress.ready = progress.ready.filter((index) => !progress.ended[index] && !progress.running[index]);
    if (errors.length > 0) throw errors[0];
    return this.#ports.clock.now() < until;
  }

  async #start(index: number): Promise<void> {
    const progress = this.#progress;
    if (progress.ended[index] || progress.running[index]) return;
    const item = this.#item(index);
    const child = childRun(this.#run, index, item);
    let result = this.#withoutLooking(item);
    let request: Request | undefined;
    try {
      request = result ? undefined : this.#request(index);
      if (request && !progress.queued[index]) result = await this.#settleAtOnce(child, item, request);
    } catch (error) {
      // A deploy execution has retries of its own, so one resource's outage need not hold up the round.
      if (!isTransient(error)) result = plain(item, { outcome: "failed", changed: false, error: failureOf(error) });
      else if (item.role !== "work" || this.#schedule.options.mode === "status") throw error;
    }
    if (result) return this.#settle(index, result);
    const limit = this.#schedule.options.trigger === "sweep" && this.#schedule.options.mode === "apply";
    const allowed = limit ? (this.#ports.installation?.maxSweepChanges ?? Infinity) : Infinity;
    if (progress.changed >= allowed) return this.#settle(index, plain(item, overLimit(allowed)));
    // It stays ready until the running ones show whether they used up the sweep's allowance.
    if (progress.changed + this.#active >= allowed) {
      progress.queued[index] = true;
      return;
    }
    this.#active++;
    await this.#ports.store.put(STORED.request(child), request);
    const input = { rollout: this.#run, key: item.resource.key };
    const execution = await this.#ports.engine.start("deploy", childName(this.#run, index, item), input);
    progress.running[index] = { execution, since: this.#ports.clock.now() };
  }

  async #settleAtOnce(child: string, item: Item, sealed: Request): Promise<Result | undefined> {
    const resource = (await this.#unsealed())[sealed.parent!.index]!;
    // Secret outputs stay masked: nothing is sent from here.
    const request = { ...sealed, resource, secretOutputs: undefined };
    if (item.role !== "work") return this.#readOnly(item, request);
    // A revision leaves out what a sensitive parameter takes from an output, so it cannot show that this has changed.
    const hasMoved = ([name, supplier]: [string, number]): boolean =>
      this.#progress.ended[supplier]!.result.changed && usesOf(resource, name).includes("sensitive");
    return shortcut(child, request, Object.entries(item.suppliers).some(hasMoved), this.#ports);
  }

  #unsealed(): Promise<Declared[]> {
    return (this.#resources ??= withSecrets(this.#run, resourcesOf(this.#schedule.items), this.#ports));
  }

  #withoutLooking(item: Item): Result | undefined {
    const { ended, cancelled, paused } = this.#progress;
    if (item.role !== "work" && !item.supplies) return leftAlone(item);
    if (item.problem) return plain(item, { outcome: "failed", changed: false, error: item.problem });
    if (cancelled || paused)
      return plain(item, { outcome: "cancelled", changed: false, reason: "The run was cancelled before it began." });
    // A dependency that is only read has no result of its own to show why it could not be.
    const unread = item.after.find((index) => this.#item(index).role === "read" && ended[index]!.result.error);
    if (unread !== undefined) {
      const error = ended[unread]!.result.error!;
      const message = `It needs ${this.#item(unread).resource.key}, which could not be read: ${error.message}`;
      return plain(item, { outcome: "failed", changed: false, error: { ...error, message } });
    }
    // What is suspended stays, so what it stands on must not go.
    const stays = (other: Item): boolean => other.role === "suspended" && other.resource.spec.state === "absent";
    const blocks = (index: number): boolean =>
      !succeeded(ended[index]!.result) || (item.resource.spec.state === "absent" && stays(this.#item(index)));
    const failed = this.#schedule.options.mode === "apply" ? item.after.find(blocks) : undefined;
    if (failed === undefined) return undefined;
    const dependency = this.#item(failed).resource.key;
    const reason = `It waits for ${dependency}, which ended as ${ended[failed]?.result.outcome}.`;
    return { ...plain(item, { outcome: "skipped", changed: false, reason }), dependency };
  }

  #request(index: number): Request {
    const { options, surveyedAt } = this.#schedule;
    const { resource, place, suppliers, before, after, sighting, pins } = this.#item(index);
    const outputs = Object.fromEntries(
      Object.entries(suppliers).map(([name, supplier]) => [name, this.#output(resource, name, supplier)]),
    );
    const secret = Object.entries(suppliers).filter(([name]) => holdsMask(outputs[name]));
    const secretOutputs = secret.map(([name, supplier]) => {
      const other = this.#item(supplier);
      return [name, { resource: other.resource, place: other.place! }] as const;
    });
    const files = [resource, ...after.map((other) => this.#item(other).resource)].map(({ origin }) => origin?.files);
    // Its dependants need it finished, whatever `wait` says. So do sweeps, which would retry a rollback that nobody saw.
    const needed = resource.spec.wait === false && (before.length > 0 || options.trigger !== "direct");
    return {
      resource: needed ? { ...resource, spec: { ...resource.spec, wait: true } } : resource,
      place: place!,
      options,
      outputs,
      secretOutputs: Object.fromEntries(secretOutputs),
      files: Object.assign({}, ...files) as Request["files"],
      declaration: options.repeated ? declarationOf(resource) : undefined,
      pins,
      needs: after.map((other) => digest(this.#item(other).place, 8)),
      ...(sighting === undefined ? {} : { sighting: { at: surveyedAt, value: sighting } }),
      parent: { run: this.#run, index },
    };
  }

  #output(resource: Declared, name: string, supplier: number): unknown {
    const { at } = resource;
    const { result } = this.#progress.ended[supplier]!;
    const [key, output] = splitOutput(name);
    const value = pickOutput(result.outputs, output);
    if (holdsMask(value) && usesOf(resource, name).includes("plain")) {
      const message = `${at}: the output ${name} holds a secret, which anyone could read back from here`;
      throw badInput("SecretOutput", message, "Give it only to a NoEcho or secure parameter.");
    }
    if (value !== undefined || (this.#schedule.options.mode !== "apply" && result.action !== "none")) return value;
    if (result.id === undefined)
      throw refusal("NotDeployed", `${at}: it needs an output of ${key}, which is not deployed`, `Apply ${key} first.`);
    throw badInput("UnknownOutput", `${at}: ${key} has no output "${output}"`, suggest(output, Object.keys(result.outputs)));
  }

  async #readOnly(item: Item, given: Request): Promise<Result> {
    const ports = this.#ports;
    const { resource, place } = given;
    // Its secrets are read only so that an output that repeats one is masked.
    const request = { ...given, pins: await pinLinks(linksIn(resource.spec), given, ports) };
    const { value: record = {} } = await ports.ledger.get("resource", identityOf(resource.spec.kind, place));
    const { context, redact } = await contextOf(request, record, ports);
    return { ...leftAlone(item), ...redact(await (await kindOf(resource.spec.kind)).read(context)) };
  }

  async #settle(index: number, result: Result): Promise<void> {
    this.#end(index, result, false);
    const { resource, place, role } = this.#item(index);
    if (role === "read") return;
    const { kind } = resource.spec;
    const identity = place ? identityOf(kind, place) : "";
    await this.#ports.notifier.tell({ type: "result", result, run: this.#run, key: resource.key, kind, identity });
  }

  #end(index: number, result: Result, delegated: boolean): void {
    const progress = this.#progress;
    if (progress.ended[index]) return;
    progress.ended[index] = { result, delegated };
    if (progress.running[index]) this.#active--;
    delete progress.running[index];
    if (result.changed) progress.changed++;
    for (const dependant of this.#item(index).before) if (--progress.waiting[dependant]! === 0) progress.ready.push(dependant);
  }

  #item(index: number): Item {
    return this.#schedule.items[index]!;
  }
}

function holdsMask(value: unknown): boolean {
  return value !== undefined && JSON.stringify(value).includes(MASK);
}

/** Whether each place where a resource takes an output is a sensitive parameter. */
function usesOf({ spec, sensitive = [] }: Declared, output: string): ("sensitive" | "plain")[] {
  const links = linksIn(spec).filter(({ source, name }) => source === "$output" && name === output);
  return links.map(({ path }) => (path[0] === "parameters" && sensitive.includes(String(path[1])) ? "sensitive" : "plain"));
}

export function plain({ resource }: Item, { outcome, changed, error, reason }: Ending): Result {
  return { kind: resource.spec.kind, outcome, changed, outputs: {}, ...(error && { error }), ...(reason && { reason }) };
}

function leftAlone(item: Item): Result {
  return plain(item, {
    outcome: "skipped",
    changed: false,
    reason: item.role === "suspended" ? "It is suspended." : "It was not selected.",
  });
}
