import type { Wakeups, Watch } from "../../core/ports/ports.ts";

export interface Watcher {
  covers(watch: Watch): boolean;
  watch(run: string, watch: Watch): void;
  forget(run: string): void;
}

/** Task tokens by run, in memory. A wake-up that finds nobody waiting is kept for the next wait. */
export class LocalWakeups implements Wakeups {
  readonly #complete: (token: string) => boolean;
  readonly #watcher: Watcher;
  readonly #tokens = new Map<string, string>();
  readonly #early = new Set<string>();

  constructor(complete: (token: string) => boolean, watcher: Watcher) {
    this.#complete = complete;
    this.#watcher = watcher;
  }

  covers(watch: Watch): boolean {
    return this.#watcher.covers(watch);
  }

  async wait(run: string, token: string, watch?: Watch): Promise<void> {
    if (this.#early.delete(run)) return void this.#complete(token);
    this.#tokens.set(run, token);
    if (watch) this.#watcher.watch(run, watch);
  }

  async wake(run: string): Promise<void> {
    const token = this.#tokens.get(run);
    this.#tokens.delete(run);
    this.#watcher.forget(run);
    if (token === undefined || !this.#complete(token)) this.#early.add(run);
  }
}
