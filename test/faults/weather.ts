import { failCall } from "./outside-calls.ts";

/**
 * Makes an arena's calls, handlers, events and reads unreliable. Returns the function that ends all
 * that.
 */
export function stirUp(arena, dice) {
  const { site, clock, referee, specimens } = arena;
  const calm = { around: arena.around, invoke: arena.invoke, route: arena.route };
  // Each seed has its own mix, since some faults only show when the others leave a run alone.
  const odds = {
    call: dice.pick([0, 0.01, 0.04]),
    death: dice.pick([0, 0.01]),
    stop: dice.pick([0, 0.02, 0.06]),
    twice: dice.pick([0, 0.05, 0.3]),
    event: dice.pick([0, 0.3, 0.9]),
  };
  const latencyMs = dice.pick([5, 60, 400]);
  const throttled = { until: 0 };
  const outage = { port: dice.pick(["aws", "azure", "ledger", "store", "publisher"]), until: 0 };

  const lag = (seconds) => {
    site.aws.settings.staleReadSeconds = seconds;
    for (const specimen of specimens) specimen.lag?.(seconds);
  };
  referee.lagMs = dice.pick([0, 0, 2_000, 9_000]);
  lag(referee.lagMs / 1000);

  arena.around = async (call, perform, invocation) => {
    await clock.sleep(1 + dice.below(dice.chance(0.02) ? latencyMs * 10 : latencyMs));
    const cloud = call.port === "aws" || call.port === "azure";
    if (cloud && dice.chance(odds.call / 2)) throttled.until = clock.now() + dice.below(20_000);
    if (cloud && clock.now() < throttled.until)
      return (referee.count("throttled"), failCall("throttled", call, perform));
    // Long enough, at times, to use up a state's retries.
    if (dice.chance(odds.call / 20)) outage.until = clock.now() + dice.below(300_000);
    if (call.port === outage.port && clock.now() < outage.until)
      return (referee.count("outage"), failCall("refused", call, perform));
    if (dice.chance(odds.call))
      return (
        referee.count("failed call"), failCall(dice.pick(["refused", "reply lost"]), call, perform)
      );
    // What matters is how a stop falls between the writes, so that is where they are aimed.
    if (call.writes && invocation.execution.id && dice.chance(odds.stop)) {
      arena.abort(invocation.execution);
      if (dice.chance(0.5))
        arena.later(dice.below(60_000), () => arena.redrive(invocation.execution));
    }
    if (!call.writes || !dice.chance(odds.death)) return perform();
    referee.count("dead handler");
    return perform().finally(() => (invocation.dead = true));
  };

  arena.invoke = async (once, _step, { stopper }) => {
    const answer = await once();
    if (!dice.chance(odds.twice)) return answer;
    referee.count("handler run twice");
    await clock.sleep(dice.pick([0, 1_000, 15_000]));
    return stopper.signal.aborted ? answer : once();
  };

  arena.route = (event) => {
    const fate = dice.chance(odds.event) ? dice.pick(["lost", "doubled", "late"]) : "prompt";
    referee.count(`${fate} event`);
    if (fate === "prompt" || fate === "doubled") void site.deliver(event);
    if (fate === "doubled" || fate === "late")
      arena.later(dice.below(90_000), () => site.deliver(event));
  };

  return () => {
    Object.assign(arena, calm);
    lag(0);
  };
}
