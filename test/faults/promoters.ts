import { STORED } from "../../core/runs/stored.ts";
import { People } from "./people.ts";

/** People whose manifest takes one stack through environments, and whose alarms go off. */
export class Promoters extends People {
  #arena;
  #dice;
  #environments;
  #gates;

  /** `gates` is the referee of the gates. */
  constructor(arena, dice, environments, gates) {
    super(arena, dice);
    this.#arena = arena;
    this.#dice = dice;
    this.#environments = environments;
    this.#gates = gates;
  }

  invent() {
    return { ...super.invent(), absent: false };
  }

  /** An ask that fails does so in staging. */
  manifestOf(ask, more) {
    const { specimens, declare } = this.#arena;
    const { dev, staging, prod } = this.#environments;
    const app = { ...declare(specimens[0], ask), ...more, name: "app-${environment}" };
    app.parameters.Fail = "${var.fail}";
    return {
      variables: { fail: "no" },
      environments: {
        dev,
        staging: { ...staging, variables: { fail: ask.fail ? "yes" : "no" } },
        prod,
      },
      resources: { app },
    };
  }

  /** The refusal of an approval whose run was cancelled says to retry. */
  async retry() {
    await this.reconsider();
    return super.retry();
  }

  /** The plan may be out of date by now. */
  async approve(notice = this.#dice.pick(this.unanswered())) {
    if (notice?.kind === "environment") {
      const { items } = await this.#arena.site.ports.store.get(STORED.schedule(notice.run));
      this.#gates.noteApproval(
        notice.key.split(":").at(-1),
        items[0].resource.spec.parameters.Version,
      );
    }
    if (notice) await super.approve(notice);
  }

  async approveLatest() {
    await this.approve(this.unanswered().at(-1));
  }

  /** The alarm recovers by itself, at times between two looks at it. */
  soundAlarm() {
    const dice = this.#dice;
    const name = dice.pick(Object.values(this.#environments).flatMap(({ alarms = [] }) => alarms));
    this.#gates.alarms.set(name, "ALARM");
    this.#arena.later(dice.below(dice.pick([60_000, 300_000])), () =>
      this.#gates.alarms.set(name, "OK"),
    );
  }
}
