import { StatesError } from "../../adapters/local/interpreter.ts";
import type { Clock } from "../../core/ports/ports.ts";

/** How long Lambda keeps a throttled event, and its longest pause between two attempts. */
const EVENT_QUEUE = { keptMs: 6 * 3600_000, longestPauseMs: 300_000 };

/** What Lambda and its Node runtime put between a handler and its caller. */
export class LambdaModel {
  /** Invocations at once, for all functions together. A new account often has 10. */
  concurrency = Infinity;
  /** What each invocation takes besides the time that its handler sleeps. */
  overheadMs = 0;
  /** Throttles an invocation although there is room, as the account's other functions would. */
  isCrowdedOut = (_name: string): boolean => false;
  /** The function of each invocation that was throttled. */
  readonly throttled: string[] = [];
  /** What the runtime itself has logged. */
  readonly log: string[] = [];
  readonly #clock: Clock;
  readonly #random: () => number;
  #running = 0;

  constructor(clock: Clock, random = Math.random) {
    this.#clock = clock;
    this.#random = random;
  }

  /** As Step Functions calls a function. */
  async invoke(name: string, handle: () => Promise<unknown>): Promise<unknown> {
    if (!this.#admits(name))
      throw new StatesError("Lambda.TooManyRequestsException", "Rate Exceeded.");
    try {
      return await this.#run(handle);
    } catch (error) {
      const { name: errorType, message: errorMessage, stack = "" } = error as Error;
      const reply = JSON.stringify({ errorType, errorMessage, trace: stack.split("\n") });
      this.log.push(`Invoke Error ${reply}`);
      throw new StatesError(errorType, reply);
    }
  }

  /** As EventBridge calls a function: a throttled event waits in Lambda's own queue. */
  async enqueue(name: string, handle: () => Promise<unknown>): Promise<unknown> {
    const expiry = this.#clock.now() + EVENT_QUEUE.keptMs;
    for (let attempt = 0; !this.#admits(name); attempt++) {
      if (this.#clock.now() > expiry) return undefined;
      const pauseMs = Math.min(EVENT_QUEUE.longestPauseMs, 1000 * 2 ** attempt);
      // Events that came together are not tried again at the same instant.
      await this.#clock.sleep(Math.round(pauseMs * (0.5 + this.#random() / 2)));
    }
    return this.#run(handle);
  }

  #admits(name: string): boolean {
    const hasRoom = this.#running < this.concurrency && !this.isCrowdedOut(name);
    if (!hasRoom) this.throttled.push(name);
    return hasRoom;
  }

  async #run(handle: () => Promise<unknown>): Promise<unknown> {
    this.#running++;
    try {
      if (this.overheadMs > 0) await this.#clock.sleep(this.overheadMs);
      return await handle();
    } finally {
      this.#running--;
    }
  }
}
