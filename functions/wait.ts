import { defineHandler } from "../adapters/handler.ts";
import type { Watch } from "../core/ports/ports.ts";

/**
 * Hands the task token over and returns. The execution then waits at no cost until the run is
 * woken.
 */
export const handler = defineHandler(
  async (
    { state, token }: { state: { run: string; wokenAs?: string; watch?: Watch }; token: string },
    ports,
  ) => {
    await ports.wakeups.wait(state.wokenAs ?? state.run, token, state.watch);
    return {};
  },
);
