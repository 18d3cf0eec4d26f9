import { createHash } from "node:crypto";

/** Every choice of one simulation, from its seed. The generator is Park and Miller's. */
export class Dice {
  #state;

  constructor(seed) {
    // Neighbouring seeds would begin with nearly the same numbers.
    this.#state = 1 + (createHash("sha256").update(`${seed}`).digest().readUInt32BE() % 2147483646);
  }

  random = () => (this.#state = (this.#state * 48271) % 2147483647) / 2147483647;
  chance = (odds) => this.random() < odds;
  below = (limit) => Math.floor(this.random() * limit);
  pick = (choices) => choices[this.below(choices.length)];
}
