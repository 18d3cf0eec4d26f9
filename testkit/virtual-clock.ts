import type { Clock } from "../core/ports/ports.ts";

/** Turns of the event loop in which nothing may happen before time jumps. */
const QUIET_TURNS = 4;

/**
 * Time that jumps to the next sleeper whenever the program is idle. Wrap real I/O in `during`, or
 * time passes it by.
 */
export class VirtualClock implements Clock {
  #now: number;
  #sleepers: { at: number; wake: () => void }[] = [];
  #busy = 0;
  #quiet = 0;
  #ticking = false;

  constructor(start = Date.parse("2027-01-04T09:00:00Z")) {
    this.#now = start;
  }

  now(): number {
    return this.#now;
  }

  sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = () => {
        signal?.removeEventListener("abort", abort);
        resolve();
      };
      const sleeper = { at: this.#now + Math.max(0, milliseconds), wake };
      const abort = () => {
        this.#sleepers.splice(this.#sleepers.indexOf(sleeper), 1);
        this.#stir();
        resolve();
      };
      signal?.addEventListener("abort", abort, { once: true });
      this.#sleepers.splice(
        this.#sleepers.findLastIndex((other) => other.at <= sleeper.at) + 1,
        0,
        sleeper,
      );
      this.#stir();
    });
  }

  /** Holds time still until the work ends. The work must not sleep on this clock. */
  async during<T>(work: Promise<T>): Promise<T> {
    this.#busy++;
    try {
      return await work;
    } finally {
      this.#busy--;
      this.#stir();
    }
  }

  #stir(): void {
    this.#quiet = 0;
    if (this.#ticking) return;
    this.#ticking = true;
    setImmediate(this.#tick);
  }

  #tick = (): void => {
    const next = this.#sleepers[0];
    if (this.#busy > 0 || !next) {
      this.#ticking = false;
      return;
    }
    if (++this.#quiet >= QUIET_TURNS) {
      this.#quiet = 0;
      this.#now = Math.max(this.#now, next.at);
      while (this.#sleepers[0] && this.#sleepers[0].at <= this.#now) this.#sleepers.shift()!.wake();
    }
    setImmediate(this.#tick);
  };
}
