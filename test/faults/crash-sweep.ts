import { createArena } from "./arena.ts";
import { failCall } from "./outside-calls.ts";

const first = { version: 1, generation: 1 };

/** What is deployed beforehand, what is asked, and how that may end. */
export const STORIES = {
  create: { ask: first, outcomes: ["created"] },
  update: { before: first, ask: { version: 2, generation: 1 }, outcomes: ["updated"] },
  failure: {
    before: first,
    ask: { version: 2, generation: 1, fail: true },
    outcomes: ["rolled-back", "failed"],
  },
  delete: {
    before: first,
    ask: { ...first, absent: true, allowDestroy: true },
    outcomes: ["deleted"],
  },
  "unapproved loss": {
    before: first,
    ask: { version: 2, generation: 2 },
    outcomes: ["needs-approval"],
  },
};

export const FAULTS = ["refused", "reply lost", "process dies", "handler dies"];

async function rollOut(arena, ask) {
  const [specimen] = arena.specimens;
  const { run, result } = await arena.site.start("rollout", {
    resources: { it: arena.declare(specimen, ask) },
  });
  if (!(await arena.rest())) return {};
  const { status } = arena.site.engine.executions.get(`installed:${run.replace(".", ":")}`);
  return status === "ABORTED" ? { outcome: "no answer" } : ((await result()).resources?.it ?? {});
}

function strike(arena, fault, call, perform, invocation) {
  if (fault === "refused" || fault === "reply lost") return failCall(fault, call, perform);
  // Dying just before a call is dying just after the one before it.
  return perform().finally(() =>
    fault === "process dies" ? arena.die() : (invocation.dead = true),
  );
}

/**
 * Plays a story with one fault at the call of that number, or with none. Gives the calls it made,
 * and what went wrong.
 */
export async function play(sort, story, fault = undefined, number = -1) {
  const { before, ask, outcomes } = STORIES[story];
  const arena = await createArena([sort]);
  const {
    referee,
    specimens: [specimen],
    clock,
  } = arena;
  const calls = [];
  if (before) await rollOut(arena, before);
  await clock.sleep(1_000);
  arena.around = (call, perform, invocation) => {
    // A cloud client's own attempts at the call all fail alike, or the fault would never reach the
    // handler.
    const repeat =
      (call.port === "aws" || call.port === "azure") && call.input === calls[number]?.input;
    return calls.push(call) - 1 === number || repeat
      ? strike(arena, fault, call, perform, invocation)
      : perform();
  };
  let result = await rollOut(arena, ask);
  arena.around = (_, perform) => perform();
  if (number >= calls.length) referee.flag("no replay", "the run never made that call");

  // One failed call is for the run itself to get over. Only a death may take a second run.
  if (fault === "process dies") result = await rollOut(arena, ask);
  const succeeds = !ask.fail && story !== "unapproved loss";
  const finished =
    fault === "process dies" && succeeds ? ["unchanged", ...(ask.absent ? [] : ["updated"])] : [];
  const allowed = [...outcomes, ...finished];
  if (!allowed.includes(result.outcome))
    referee.flag("wrong verdict", `${result.outcome}: ${result.error?.message}`);
  if (
    ask.fail &&
    !result.error?.causes?.some(({ reason }) => /was refused|no capacity/.test(reason))
  )
    referee.flag("wrong verdict", `the cause is missing from: ${result.error?.message}`);

  // A NAT gateway that failed keeps its address for the next try, so only the way back shows that
  // nothing is left.
  if (ask.fail && sort === "vpc") await rollOut(arena, { ...before, allowDestroy: true });
  // A run that says that it could not tidy up leaves that to the next.
  if (result.warnings?.some((warning) => warning.startsWith("Could not tidy up")))
    await rollOut(arena, ask);
  const wanted = ask.absent ? "absent" : specimen.asked(specimen.declare(succeeds ? ask : before));
  const shown = specimen.shown();
  if (shown !== (ask.fail && sort === "azure" ? "Failed" : wanted))
    referee.flag("no convergence", `the cloud shows ${shown}`);
  const left = [...(await arena.leftovers()), ...(ask.absent ? specimen.data() : [])];
  if (left.length > 0) referee.flag("left behind", left.join(", "));
  await arena.close();
  return { calls, violations: referee.violations, trace: arena.trace };
}

/** Plays a story once for each of its calls and each fault. */
export async function sweep(sort, story) {
  const { calls, violations } = await play(sort, story);
  const found = violations.map(({ promise, detail }) => `without faults: ${promise}: ${detail}`);
  let runs = 0;
  for (const [number, { name, writes }] of calls.entries()) {
    for (const fault of FAULTS) {
      // A read has no effect: its lost reply is its refusal, and a death after it is one after the
      // write before it.
      if (!writes && fault !== "refused" && number > 0) continue;
      const [violation] = (await play(sort, story, fault, number)).violations;
      if (violation)
        found.push(
          `${fault} at call ${number} (${name}): ${violation.promise}: ${violation.detail}`,
        );
      runs++;
    }
  }
  return { calls, runs, found };
}
