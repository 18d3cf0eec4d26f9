import pLimit from "p-limit";
import type { Clock } from "../../core/ports/ports.ts";

const PARALLEL_CALLS = 16;
/** Calls a second: where pacing starts, its floor, and the rate above which it is dropped again. */
const RATE = { first: 4, least: 0.5, most: 200 };

/**
 * Paces the calls of one action in one account and region. AWS publishes no limits, so there is
 * none until a call is throttled. The rate then climbs with each success, quickly until it meets
 * the limit again and gently after that.
 */
export class Budget {
  readonly #clock: Clock;
  readonly #limit = pLimit(PARALLEL_CALLS);
  #rate = Infinity;
  #growth = 1;
  #cuts = 0;
  #lastSentAt = 0;
  #turn = Promise.resolve();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  spend<Value>(
    call: () => Promise<Value>,
    isThrottle: (error: unknown) => boolean,
  ): Promise<Value> {
    return this.#limit(async () => {
      if (this.#rate < Infinity) await (this.#turn = this.#turn.then(() => this.#pace()));
      const cuts = this.#cuts;
      try {
        const value = await call();
        this.#rate = this.#rate > RATE.most ? Infinity : this.#rate * this.#growth;
        return value;
      } catch (error) {
        // Calls that were already under way tell nothing about the new rate.
        if (isThrottle(error) && cuts === this.#cuts) this.#cut();
        throw error;
      }
    });
  }

  async #pace(): Promise<void> {
    const wait = this.#lastSentAt + 1000 / this.#rate - this.#clock.now();
    if (wait >= 1) await this.#clock.sleep(Math.floor(wait));
    this.#lastSentAt = this.#clock.now();
  }

  #cut(): void {
    const first = this.#rate === Infinity;
    this.#rate = first ? RATE.first : Math.max(RATE.least, this.#rate * 0.75);
    this.#growth = first ? 1.08 : 1.02;
    this.#lastSentAt = this.#clock.now();
    this.#cuts++;
  }
}
