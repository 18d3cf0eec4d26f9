import { createArena } from "./arena.ts";
import { converge } from "./convergence.ts";
import { Dice } from "./dice.ts";
import { GateReferee } from "./gate-referee.ts";
import { Promoters } from "./promoters.ts";
import { stirUp } from "./weather.ts";

const DIRECT = ["rollOut", "rollOut", "revertRollout"];
const BUCKET = ["upload", "upload", "revertUpload", "sweep", "sweep", "retry"];
const ANYWHERE = [
  "approve",
  "approveLatest",
  "approveLatest",
  "soundAlarm",
  "soundAlarm",
  "soundAlarm",
  "abort",
  "redrive",
  "cancel",
  "meddle",
  "meddle",
];
const GAPS_MS = [1_000, 40_000, 200_000, 600_000, 1_200_000];
/** Each of the three stacks may have vanished, and so need an approval of its own. */
const ROUNDS_TO_CONVERGE = 12;

/** Plays one seed of promotions through three environments: a time of faults, and then a calm. */
export async function simulatePromotion(seed) {
  const dice = new Dice(`promotion ${seed}`);
  const environments = {
    dev: dice.pick([{}, { bakeMinutes: 2, alarms: ["dev-errors"] }]),
    staging: { bakeMinutes: dice.pick([3, 10]), alarms: ["staging-errors"] },
    prod: { approval: dice.chance(0.5) },
  };
  const sorts = Object.keys(environments);
  const arena = await createArena(sorts, { random: dice.random });
  const { clock, referee } = arena;
  const gates = new GateReferee(arena, environments);
  const people = new Promoters(arena, dice, environments, gates);
  const deeds = [...dice.pick([DIRECT, BUCKET, BUCKET]), ...ANYWHERE];
  const opening = deeds[0];

  const calmDown = stirUp(arena, dice);
  gates.listen();
  for (let left = 6 + dice.below(9), deed = opening; left > 0; left--, deed = dice.pick(deeds)) {
    arena.trace.push(`${clock.now()} someone: ${deed}`);
    await people[deed]();
    await clock.sleep(2 + dice.below(dice.pick(GAPS_MS)));
  }
  if (await arena.rest()) {
    calmDown();
    gates.listen();
    await clock.sleep(30_000);
    arena.trace.push(`${clock.now()} calm`);
    await people.reconsider();
    // By design a sweep does not bake again what an alarm has failed.
    const mayNeedRetry = () => gates.hasShownAlarm;
    await converge(arena, people, { rounds: ROUNDS_TO_CONVERGE, mayNeedRetry });
  }
  gates.judge();
  await arena.close();
  return { sorts, violations: referee.violations, tally: referee.tally, trace: arena.trace };
}
