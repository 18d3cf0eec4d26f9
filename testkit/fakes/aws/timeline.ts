import type { Clock } from "../../../core/ports/ports.ts";

/** Work that takes time. It yields a function that arranges for `resume` to be called, once. */
export type Process<Result = void> = Generator<(resume: () => void) => void, Result, void>;

interface Step {
  at: number;
  run: (() => void) | undefined;
}

/**
 * The fake's time and ids. Steps run when somebody looks, each as of the moment at which it fell
 * due.
 */
export class Timeline {
  readonly #clock: Clock;
  readonly #steps: Step[] = [];
  readonly #afterwards: (() => void)[] = [];
  #now: number | undefined;
  #serial = 0;
  #punctual = false;
  #alarm: { at: number; abort: AbortController } | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  now(): number {
    return this.#now ?? this.#clock.now();
  }

  date(): Date {
    return new Date(this.now());
  }

  serial(): number {
    return ++this.#serial;
  }

  uuid(): string {
    return `00000000-0000-4000-8000-${this.serial().toString(16).padStart(12, "0")}`;
  }

  /** Returns a function that calls the step off. */
  schedule(seconds: number, run: () => void): () => void {
    const step: Step = { at: this.now() + Math.round(seconds * 1000), run };
    let [low, high] = [0, this.#steps.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#steps[middle]!.at <= step.at) low = middle + 1;
      else high = middle;
    }
    this.#steps.splice(low, 0, step);
    return () => (step.run = undefined);
  }

  spawn(process: Process<unknown>): void {
    const proceed = () => {
      const next = process.next();
      if (!next.done) next.value(() => this.schedule(0, proceed));
    };
    this.schedule(0, proceed);
  }

  *sleep(seconds: number): Process {
    yield (resume) => this.schedule(seconds, resume);
  }

  /** Defers a call to outside code until the state is whole again. */
  afterwards(run: () => void): void {
    this.#afterwards.push(run);
  }

  /** Catches up with the clock, does the work, and then runs whatever the work made due at once. */
  act<Result>(work: () => Result): Result {
    if (this.#now !== undefined) return work();
    const now = this.#clock.now();
    try {
      this.#runUntil(now);
      const result = work();
      this.#runUntil(now);
      return result;
    } finally {
      this.#now = undefined;
      this.#setAlarm();
      while (this.#afterwards.length > 0) this.#afterwards.shift()!();
    }
  }

  advance(): void {
    this.act(() => {});
  }

  /**
   * While on, sleeps on the clock until the next step, so that steps run on time with nobody
   * looking.
   */
  setPunctual(on: boolean): void {
    this.#punctual = on;
    this.#setAlarm();
  }

  #runUntil(now: number): void {
    while (this.#steps[0] && this.#steps[0].at <= now) {
      const step = this.#steps.shift()!;
      this.#now = step.at;
      step.run?.();
    }
    this.#now = now;
  }

  #setAlarm(): void {
    while (this.#steps[0] && !this.#steps[0].run) this.#steps.shift();
    const at = this.#punctual ? this.#steps[0]?.at : undefined;
    if (at === this.#alarm?.at) return;
    this.#alarm?.abort.abort();
    this.#alarm = undefined;
    if (at === undefined) return;
    const abort = new AbortController();
    this.#alarm = { at, abort };
    void this.#clock.sleep(Math.max(0, at - this.#clock.now()), abort.signal).then(() => {
      if (abort.signal.aborted) return;
      this.#alarm = undefined;
      this.advance();
    });
  }
}

/**
 * Runs each item as soon as those that it waits for have succeeded. An item behind a failure never
 * starts.
 */
export function* inOrder<Item>(
  timeline: Timeline,
  items: Item[],
  waitsFor: (item: Item) => Item[],
  each: (item: Item) => Process<boolean>,
): Process<boolean> {
  const waiting = new Map(items.map((item) => [item, waitsFor(item)]));
  const unfinished = new Set(items);
  let running = 0;
  let wake: (() => void) | undefined;
  function* track(item: Item): Process {
    if (yield* each(item)) unfinished.delete(item);
    running--;
    wake?.();
    wake = undefined;
  }
  for (;;) {
    for (const [item, others] of waiting) {
      if (others.some((other) => unfinished.has(other))) continue;
      waiting.delete(item);
      running++;
      timeline.spawn(track(item));
    }
    if (running === 0) return unfinished.size === 0;
    yield (resume) => (wake = resume);
  }
}
