import { once } from "node:events";
import { refusal, StackhandError } from "../../core/basics/errors.ts";
import type { Aws } from "../../core/ports/ports.ts";
import { runIdOf, STORED } from "../../core/runs/request.ts";
import { createRuntime } from "./runtime.ts";
import { systemClock } from "../../adapters/clock.ts";
import { failureOfFault } from "../../core/runs/execution.ts";
import type { Host } from "../host.ts";
import { INTERRUPTED, type Listener, type Runner } from "./runner.ts";

export function embeddedRunner(home: string, writes: boolean, aws: Aws, host: Host, listener: Listener): Runner {
  const runtime = createRuntime({
    ...host.engine,
    cwd: host.cwd,
    home,
    writes,
    clock: host.clock ?? systemClock,
    aws,
    azure: { env: host.env, clientOptions: host.azureClient },
    notifier: { tell: async (notice) => listener.notice(notice) },
    onActivity: listener.activity,
  });
  const { engine, ports } = runtime;
  const interrupted = host.interrupt.aborted ? Promise.resolve() : once(host.interrupt, "abort");

  async function finished(id: string): Promise<ReturnType<typeof engine.executions.get>> {
    const execution = engine.executions.get(id);
    await execution?.done;
    return execution;
  }

  return {
    store: ports.store,
    ledger: ports.ledger,
    close: () => runtime.close(),
    async execute<Result>(...[machine, name, input]: Parameters<Runner["execute"]>): Promise<Result> {
      const run = runIdOf(machine, name);
      const ending = finished(await engine.start(machine, name, input));
      const execution = await Promise.race([ending, interrupted.then(() => undefined)]);
      if (!execution) {
        // A plan is cancelled in good order, so that it takes its change sets with it.
        if ("mode" in input && input.mode === "plan") await ports.store.put(STORED.cancel(run), true).then(() => ending);
        const applying = "mode" in input && input.mode === "apply";
        const message = applying ? "Stopped. What had started in the cloud keeps running." : "Stopped. Nothing was changed.";
        throw refusal(INTERRUPTED, message, "Run the same command again to go on from there.");
      }
      const result = await ports.store.get<Result>(STORED.result(run));
      if (result === undefined) throw new StackhandError(failureOfFault(execution.error ?? {}));
      return result;
    },
  };
}
