import { join } from "node:path";
import type { Aws, Azure, Clock, Notifier, Ports } from "../../core/ports/ports.ts";
import type { Handler } from "../../adapters/handler.ts";
import type { StepName } from "../../statemachines/language.ts";
import { EmbeddedEngine, type EngineOptions } from "../../adapters/local/engine.ts";
import { FileLedger } from "../../adapters/local/file-ledger.ts";
import { localFiles } from "../../adapters/local/files.ts";
import { joinProcesses, type Presence } from "../../adapters/local/heartbeat.ts";
import { STEPS } from "./steps.ts";
import { LocalStore } from "../../adapters/local/store.ts";
import { LocalWakeups } from "../../adapters/local/wakeups.ts";
import { StackWatcher, type WatcherOptions } from "../../adapters/local/watcher.ts";

export interface RuntimeOptions extends Pick<EngineOptions, "onState" | "random">, Pick<WatcherOptions, "onActivity"> {
  cwd: string;
  /** The folder of the ledger and the history. */
  home: string;
  /** Whether it takes locks. One that only reads leaves no trace of its process. */
  writes: boolean;
  clock: Clock;
  aws: Aws;
  azure: Azure;
  notifier: Notifier;
}

export interface Runtime {
  ports: Ports;
  engine: EmbeddedEngine;
  close(): void;
}

const READER: Presence = { id: "reader", isAlive: () => false, leave: () => undefined };

/** The engine and the local side of each port, wired together. */
export function createRuntime(options: RuntimeOptions): Runtime {
  const { cwd, home, clock, aws, azure, notifier } = options;
  const presence = options.writes ? joinProcesses(home) : READER;
  const handlers = new Map<StepName, Handler>();
  const engine: EmbeddedEngine = new EmbeddedEngine({
    ...options,
    id: presence.id,
    isRunningElsewhere: (execution) => presence.isAlive(execution),
    async invoke(step, payload) {
      if (!handlers.has(step)) handlers.set(step, (await STEPS[step]()).handler);
      return handlers.get(step)!(payload as never, { ports });
    },
  });
  const watcher = new StackWatcher({ ...options, wake: (run) => void wakeups.wake(run) });
  const wakeups: LocalWakeups = new LocalWakeups((token) => engine.complete(token), watcher);
  const ledger = new FileLedger(join(home, "ledger"));
  const ports: Ports = {
    clock,
    aws,
    azure,
    notifier,
    engine,
    wakeups,
    ledger,
    store: new LocalStore(home),
    files: localFiles(cwd, aws),
  };
  return {
    ports,
    engine,
    close() {
      for (const id of engine.executions.keys()) engine.stop(id);
      watcher.close();
      presence.leave();
    },
  };
}
