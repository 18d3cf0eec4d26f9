import { ROUNDS_PER_EXECUTION } from "../../core/policy/pacing.ts";
import { STORED } from "../../core/runs/request.ts";
import { defineHandler, type LastState } from "../../adapters/handler.ts";
import { handBack, superviseContinuation } from "./continuation.ts";
import { Dispatcher } from "./dispatcher.ts";
import { openRollout } from "./schedule.ts";
import type { RolloutState } from "../../core/runs/rollout-state.ts";

export const handler = defineHandler(async (state: RolloutState, ports): Promise<RolloutState | LastState> => {
  const { run, first, leg, round, timer } = state;
  const { store, engine } = ports;
  const full = round >= ROUNDS_PER_EXECUTION;
  if (leg === 1 && full) return superviseContinuation(state, ports);
  // Stopping the first execution stops the run, as it does a short one.
  if (leg > 1 && (full || !(await engine.isRunning(first)))) return handBack(state, { finished: false }, ports);

  const { schedule, progress } = await openRollout(run, ports);
  const dispatcher = new Dispatcher(run, schedule, progress, ports);
  const [collected] = await Promise.all([dispatcher.collect(), dispatcher.noticeCancel()]);
  if (timer) await dispatcher.buryDead();
  const inTime = await dispatcher.startReady();
  await store.put(STORED.progress(run), progress);
  await Promise.all(collected.map((key) => store.remove(key)));
  const running = Object.keys(progress.running).length > 0;
  const next = !inTime || (!running && progress.ready.length > 0) ? "dispatch" : running ? "wait-for-event" : "conclude";
  return { next, run, first, leg, round: round + 1 };
});
