import pLimit from "p-limit";
import type { Failure } from "../../core/basics/errors.ts";
import type { RunHistory } from "../../core/results/history.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { STORED } from "../../core/runs/request.ts";
import { succeeded, type Result, type RunResult } from "../../core/results/results.ts";
import { CONTROL, setControl } from "../control.ts";
import { failureOfFault } from "../../core/runs/execution.ts";
import { defineHandler, type LastState } from "../../adapters/handler.ts";
import { lastState } from "../last-state.ts";
import { briefOf } from "../../core/results/shaping.ts";
import { forgetSecrets } from "../resource/secrets.ts";
import { handBack } from "./continuation.ts";
import { childName, childRun, plain } from "./dispatcher.ts";
import { QUIET_CODES } from "../../core/policy/skips.ts";
import { openRollout, resourcesOf } from "./schedule.ts";
import type { Progress, RolloutState, Schedule } from "../../core/runs/rollout-state.ts";

/** The retries of a failed round take as much of an execution's history as this many good rounds. */
const ROUNDS_FOR_A_FAULT = 5;

/** Puts a rollout's results together, records the run and tells of it. */
export const handler = defineHandler(async (state: RolloutState, ports): Promise<RolloutState | LastState> => {
  const { run, first, leg, round, continuation, fault } = state;
  const { schedule, progress } = await openRollout(run, ports);
  const { options, items } = schedule;
  // A resource that is still being worked on has no verdict yet. The outage may pass meanwhile, so dispatching is tried again.
  if (fault && (await isAnyRunning(run, schedule, progress, ports)))
    return { next: "wait-for-event", run, first, leg, continuation, round: round + ROUNDS_FOR_A_FAULT };
  if (leg > 1) return handBack(state, { finished: true, fault }, ports);

  const resources = await gatherResults(run, schedule, progress, fault && failureOfFault(fault), ports);
  const results = Object.entries(resources);
  const ok = options.mode === "status" || results.every(([, result]) => succeeded(result));
  const whole: RunResult = { ok, run, resources };
  await ports.store.put(STORED.result(run), whole);

  const counts: Record<string, number> = {};
  for (const [, { outcome, action, drift }] of results)
    counts[outcome ?? action ?? drift ?? "none"] = (counts[outcome ?? action ?? drift ?? "none"] ?? 0) + 1;
  const told = new Set(items.filter(({ problem }) => problem).map(({ resource }) => resource.key));
  const failures = results.flatMap(([key, { error }]) =>
    error && !QUIET_CODES.has(error.code) && !told.has(key) ? [{ key, ...error }] : [],
  );
  const stopped = results.flatMap(([key, { error }]) => (error?.code === "SweepLimit" ? [{ key, ...error }] : [])).slice(0, 1);
  const problems = [...schedule.problems, ...failures, ...stopped];
  const unattended = options.trigger === "sweep" || options.trigger === "upload";
  const quiet = options.mode === "status" || (unattended && problems.length === 0 && progress.changed === 0);
  if (!quiet) {
    await remember(run, schedule, whole, counts, ports);
    const fine = ok && problems.length === 0;
    if (options.mode !== "plan")
      await ports.notifier.tell({ type: "run-finished", run, trigger: options.trigger, ok: fine, counts, problems });
  }

  if (schedule.told && schedule.problems.length > 0) await setControl(ports.ledger, CONTROL.told, schedule.told);
  await forgetSecrets(run, resourcesOf(items), ports);
  // What was told before must not fail every sweep after it.
  const good = unattended ? problems.length === 0 : ok;
  const unhappy = Object.fromEntries(
    results.filter(([, result]) => !succeeded(result)).map(([key, result]) => [key, briefOf(result)]),
  );
  const summary = { ok, run, counts };
  const shorter = [{ ...summary, resources: unhappy }, { ...summary, problems: problems.slice(0, 3) }, summary];
  return lastState(good, [unattended ? { ...summary, problems } : whole, ...shorter], STORED.result(run), ports.store);
});

/** A round that failed may have started executions without saving that it had. */
async function isAnyRunning(run: string, { items }: Schedule, { ended }: Progress, { store, engine }: Ports): Promise<boolean> {
  const open = [...items.entries()].filter(([index, { role }]) => role === "work" && !ended[index]);
  const running = await pLimit(32).map(open, async ([index, item]) => {
    const given = (await store.get(STORED.request(childRun(run, index, item)))) !== undefined;
    return given && engine.isRunning(engine.idOf("deploy", childName(run, index, item)));
  });
  return running.includes(true);
}

async function gatherResults(
  run: string,
  { items }: Schedule,
  { ended }: Progress,
  fault: Failure | undefined,
  { store }: Ports,
): Promise<Record<string, Result>> {
  const shown = [...items.entries()].filter(([, { role }]) => role !== "read");
  const entries = await pLimit(32).map(shown, async ([index, item]): Promise<[string, Result]> => {
    const end = ended[index];
    const whole = end && !end.delegated ? undefined : await store.get<Result>(STORED.result(childRun(run, index, item)));
    return [item.resource.key, whole ?? end?.result ?? plain(item, { outcome: "failed", changed: false, error: fault })];
  });
  return Object.fromEntries(entries);
}

async function remember(
  run: string,
  { options, items }: Schedule,
  result: RunResult,
  counts: Record<string, number>,
  ports: Ports,
): Promise<void> {
  const { mode, trigger, requestedAt: startedAt } = options;
  const record = { mode, trigger, startedAt, endedAt: ports.clock.now(), ok: result.ok, counts };
  const keyOf = (index: number): string => items[index]!.resource.key;
  const after = Object.fromEntries(items.map((item) => [item.resource.key, item.after.map(keyOf)]));
  const history: RunHistory = { ...record, run, after, resources: result.resources };
  await ports.store.put(STORED.history(run), history);
  await ports.ledger.put("run", run, record, 0);
}
