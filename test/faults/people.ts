import { runIdOf } from "../../core/runs/execution.ts";
import { STORED } from "../../core/runs/stored.ts";
import { SECRET } from "./referee.ts";

export const MANIFEST = "stackhand.yaml";

/** Those who ask things of an arena, approve, interfere and edit the cloud by hand. */
export class People {
  /** The ask that the bucket holds. */
  uploaded;
  /** The manifest is suspended or deleted. */
  leftAlone = false;
  #arena;
  #dice;
  #serial = 0;
  #history = [{ version: 0, generation: 1 }];
  /** The run that each notice's approval started. */
  #answered = new Map();

  constructor(arena, dice) {
    this.#arena = arena;
    this.#dice = dice;
  }

  /** Mostly something new, and sometimes a return to what was asked before. */
  invent() {
    const dice = this.#dice;
    const { generation } = this.#history.at(-1);
    const fresh = {
      version: ++this.#serial,
      generation: dice.chance(0.3) ? 1 + (generation % 3) : generation,
    };
    const ask = dice.chance(0.25) ? dice.pick(this.#history) : fresh;
    this.#history.push(ask);
    const [fail, absent, allowDestroy, wait] = [0.15, 0.15, 0.3, 0.9].map(dice.chance);
    return { ...ask, fail, absent, allowDestroy, wait };
  }

  /** Each resource waits for the one before it. */
  manifestOf(ask, more) {
    const { specimens, declare } = this.#arena;
    const entries = specimens.map((specimen, index) => [
      specimen.name,
      {
        ...declare(specimen, ask),
        ...more,
        dependsOn: specimens.slice(0, index).map(({ name }) => name),
      },
    ]);
    return { resources: Object.fromEntries(entries) };
  }

  upload(ask = this.invent(), more = {}) {
    const timeoutMinutes = 600 + ++this.#serial;
    this.uploaded = ask;
    this.leftAlone = more.suspend === true;
    this.#arena.put(MANIFEST, JSON.stringify(this.manifestOf(ask, { timeoutMinutes, ...more })));
    this.#announce("Object Created", timeoutMinutes);
  }

  #announce(type, rank) {
    this.#arena.referee.noteUpload(rank);
    this.#arena.site.route({
      source: "aws.s3",
      "detail-type": type,
      detail: { object: { key: MANIFEST } },
    });
  }

  /** The ask before the last one. */
  #previous() {
    this.#arena.referee.count("revert");
    this.#history.push(this.#history.at(-2) ?? this.#history[0]);
    return { ...this.#history.at(-1), wait: true };
  }

  revertUpload() {
    this.upload(this.#previous());
  }

  suspend() {
    if (this.uploaded) this.upload(this.uploaded, { suspend: true });
  }

  withdraw() {
    if (!this.uploaded) return;
    this.leftAlone = true;
    this.#arena.withdraw(MANIFEST);
    this.#announce("Object Deleted", 600 + ++this.#serial);
  }

  rollOut(ask = this.invent()) {
    const manifest = this.manifestOf(ask);
    return this.#arena.site.start("rollout", {
      ...manifest,
      ...(manifest.environments && { all: true }),
    });
  }

  revertRollout() {
    return this.rollOut(this.#previous());
  }

  deploy(ask = this.invent()) {
    const { site, specimens, declare } = this.#arena;
    return site.start("deploy", {
      ...declare(this.#dice.pick(specimens), ask),
      timeoutMinutes: this.#dice.pick([1, 600]),
    });
  }

  sweep() {
    return this.#arena.site.start("reconcile", { trigger: "sweep" });
  }

  retry() {
    return this.#arena.site.start("rollout", { manifest: MANIFEST });
  }

  /**
   * The plans that people have been asked to approve, and have not answered. They know of no
   * others.
   */
  unanswered() {
    return this.#arena.site.events.filter(
      (notice) => notice.type === "approval-needed" && !this.#answered.has(notice),
    );
  }

  async approve(notice = this.#dice.pick(this.unanswered())) {
    if (!notice) return;
    const { site, referee } = this.#arena;
    referee.count("approval");
    const { machine, input } = await site.ports.store.get(STORED.approval(notice.planId));
    const { run } = await site.start(machine, { ...input, approve: [notice.planId] });
    this.#answered.set(notice, run);
  }

  /**
   * An approval that was refused, or broke before it was accepted, says so to the person who gave
   * it. Its plan id is not announced again, so they take it as unanswered.
   */
  async reconsider() {
    const { store } = this.#arena.site.ports;
    for (const [notice, run] of this.#answered)
      if (!(await store.get(STORED.schedule(run)))) this.#answered.delete(notice);
  }

  #execution(...statuses) {
    return this.#dice.pick(
      [...this.#arena.site.engine.executions.values()].filter(({ status }) =>
        statuses.includes(status),
      ),
    );
  }

  abort() {
    const execution = this.#execution("RUNNING");
    if (execution) this.#arena.abort(execution);
  }

  redrive() {
    const execution = this.#execution("ABORTED") ?? this.#execution("FAILED");
    if (execution) this.#arena.redrive(execution);
  }

  async cancel() {
    const execution = this.#execution("RUNNING");
    if (!execution) return;
    const { store, wakeups } = this.#arena.site.ports;
    const run = runIdOf(execution.machine, execution.name);
    await store.put(STORED.cancel(run), true);
    await wakeups.wake(run);
  }

  rotate() {
    this.#arena.site.aws.secrets.set("key", `${SECRET}-${++this.#serial}th`);
  }

  meddle() {
    const specimen = this.#dice.pick(this.#arena.specimens);
    this.#arena.referee.outside(specimen, () =>
      specimen.meddle(
        1000 + ++this.#serial,
        this.#dice.pick(["edit", "edit", "add data", "delete"]),
      ),
    );
  }
}
