import { failureOf, isTransient, refusal, StackhandError } from "../../core/basics/errors.ts";
import type { Call } from "../../core/ports/network.ts";
import type { Clock } from "../../core/ports/ports.ts";

export interface Waits {
  /** Before the person is told what is being waited for. */
  noticeMs: number;
  /** Before one attempt has failed. */
  silenceMs: number;
  /**
   * Of failed attempts, before a command that has changed nothing gives up. It is looked at as an
   * attempt fails, so one pause between retries and one more attempt may come on top.
   */
  giveUpMs: number;
}

export const WAITS: Waits = { noticeMs: 5_000, silenceMs: 30_000, giveUpMs: 55_000 };

/** While many calls are slow, there is one notice in this many times `noticeMs`. */
const NOTICE_SPACING = 4;

/**
 * Follows one command's calls. Retries are stacked, in the clients and in the state machines, and
 * only from here can it be seen how long they have gone without an answer. Once a change may have
 * begun, the command never gives up early: its verdict is worth the wait.
 */
export class Patience {
  readonly #clock: Clock;
  readonly #waits: Waits;
  readonly #say: (text: string) => void;
  /** The unbroken runs of failed attempts, by the calls' labels and by their groups. */
  readonly #outages = new Map<string, { since: number; until: number }>();
  #hasChanged = false;
  #givenUp: StackhandError | undefined;
  #noticedAt = -Infinity;
  /** When a person last answered a question. Infinity while one is open. */
  #askedUntil = -Infinity;

  constructor(clock: Clock, waits: Waits, say: (text: string) => void) {
    this.#clock = clock;
    this.#waits = waits;
    this.#say = say;
  }

  async watch<Value>(call: Call, attempt: () => Promise<Value>): Promise<Value> {
    if (this.#givenUp) throw this.#givenUp;
    this.#hasChanged ||= call.changes;
    const startedAt = this.#clock.now();
    let isOpen = true;
    // It outlives a failed attempt, since quick failures with pauses between them are a wait too.
    const timer = setTimeout(() => {
      if (isOpen || this.#outages.has(call.label)) this.#notice(call);
    }, this.#waits.noticeMs).unref();
    const answered = (): void => {
      clearTimeout(timer);
      this.#outages.delete(call.label);
      this.#outages.delete(call.group);
    };
    try {
      const value = await attempt();
      answered();
      return value;
    } catch (error) {
      if (error instanceof StackhandError && !isTransient(error)) answered();
      else this.#noteFailure(call, startedAt, error);
      throw this.#givenUp ?? error;
    } finally {
      isOpen = false;
    }
  }

  /** The time that a person takes to answer is not the cloud's. */
  async whileAsking<Value>(question: () => Promise<Value>): Promise<Value> {
    this.#askedUntil = Infinity;
    try {
      return await question();
    } finally {
      this.#askedUntil = this.#clock.now();
    }
  }

  #noteFailure({ label, group }: Call, startedAt: number, error: unknown): void {
    const { giveUpMs } = this.#waits;
    const now = this.#clock.now();
    const starts = [label, group].map((key) => {
      const earlier = this.#outages.get(key);
      const since = earlier && startedAt - earlier.until < giveUpMs ? earlier.since : startedAt;
      this.#outages.set(key, { since, until: now });
      return since;
    });
    const lasted = now - Math.max(Math.min(...starts), this.#askedUntil);
    if (this.#hasChanged || lasted < giveUpMs) return;
    const { code, message } = failureOf(error);
    this.#givenUp ??= refusal(
      "NoAnswer",
      `Gave up on ${label} after ${Math.round(lasted / 1000)} s without an answer: ${message || code}`,
      "Check the connection, HTTPS_PROXY and any endpoint setting, then run it again.",
    );
  }

  #notice({ label }: Call): void {
    const now = this.#clock.now();
    const isTooSoon = now - this.#noticedAt < NOTICE_SPACING * this.#waits.noticeMs;
    if (isTooSoon || now < this.#askedUntil || this.#givenUp) return;
    this.#noticedAt = now;
    this.#say(`Waiting for ${label}: no answer yet.`);
  }
}
