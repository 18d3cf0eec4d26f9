import { digest } from "../core/digest.ts";
import { ROUNDS_PER_EXECUTION } from "../core/pacing.ts";
import { STORED } from "../core/request.ts";
import { defineHandler, type LastState } from "./handler.ts";
import { Dispatcher } from "./rollout/dispatcher.ts";
import { openRollout } from "./rollout/schedule.ts";
import type { RolloutState } from "./rollout/state.ts";

export const handler = defineHandler(
  async ({ run, leg, round, timer }: RolloutState, ports): Promise<RolloutState | LastState> => {
    const { store, engine } = ports;
    if (round >= ROUNDS_PER_EXECUTION) {
      const continuedAs = await engine.start("rollout", `${digest(run)}-leg-${leg + 1}`, { resume: run, leg: leg + 1 });
      return { next: "succeed", output: { run, continuedAs, result: store.url(STORED.result(run)) } };
    }
    const { schedule, progress } = await openRollout(run, ports);
    const dispatcher = new Dispatcher(run, schedule, progress, ports);
    const [collected] = await Promise.all([dispatcher.collect(), dispatcher.noticeCancel()]);
    if (timer) await dispatcher.buryDead();
    const inTime = await dispatcher.startReady();
    await store.put(STORED.progress(run), progress);
    await Promise.all(collected.map((key) => store.remove(key)));
    const running = Object.keys(progress.running).length > 0;
    const next = !inTime || (!running && progress.ready.length > 0) ? "dispatch" : running ? "wait-for-event" : "conclude";
    return { next, run, leg, round: round + 1 };
  },
);
