import { describe, expect, it, onTestFinished } from "vitest";
import { createArena } from "./arena.ts";
import { Dice } from "./dice.ts";
import { People } from "./people.ts";

const first = { version: 1, generation: 1 };

async function open(sort) {
  const arena = await createArena([sort]);
  onTestFinished(() => arena.close());
  const people = new People(arena, new Dice(1));
  return {
    ...arena,
    people,
    shown: () => arena.specimens[0].shown(),
    /** Does something, and waits for all that it sets off. */
    async does(deed, ...args) {
      await people[deed](...args);
      await arena.clock.sleep(1);
      await arena.rest();
    },
    /** The process dies just after the next call that matches. */
    dieAfter(matches) {
      const calm = arena.around;
      arena.around = (call, perform, invocation) =>
        matches(call, invocation)
          ? ((arena.around = calm), perform().finally(arena.die))
          : perform();
    },
  };
}

describe("faults that the crash sweep and the simulation found", () => {
  it("a survey does not store an output that repeats a secret", async () => {
    const { does, referee, shown } = await open("stack");
    await does("rollOut", first);
    await does("rollOut", { ...first, version: 2 });
    expect([shown(), referee.violations]).toEqual(["2/1", []]);
  });

  it("a deletion does not believe 'no such stack' just after a create was told that the name is taken", async () => {
    const { site, clock, people, does, dieAfter, shown } = await open("stack");
    site.aws.settings.staleReadSeconds = 9;
    dieAfter(({ action }) => action === "CreateStack");
    await does("deploy", first);
    await people.deploy({ ...first, version: 2 });
    await clock.sleep(500);
    await does("deploy", { ...first, absent: true });
    expect(shown()).toBe("absent");
  });

  it("state: absent is not spent on what we have made since, even if that run never ended", async () => {
    const { does, dieAfter, shown } = await open("stack");
    await does("upload", first);
    await does("upload", { ...first, absent: true });
    dieAfter(({ action }) => action === "CreateStack");
    await does("upload", first);
    await does("upload", { ...first, absent: true });
    expect(shown()).toBe("absent");
  });

  it("an approval is still asked for when the run that needs it dies as it records its end", async () => {
    const { clock, people, does, dieAfter, shown } = await open("stack with data");
    await does("upload", first);
    dieAfter(
      ({ name, input }) => name === "ledger put" && input[2].last?.outcome === "needs-approval",
    );
    await does("upload", { version: 2, generation: 2 });
    await clock.sleep(60_000);
    await does("sweep");
    await does("approve");
    expect([people.unanswered(), shown()]).toEqual([[], "2/2"]);
  });

  it("a plan that runs again does not trust a change set from before someone else's update", async () => {
    const { site, clock, specimens, does, shown } = await open("stack with data");
    await does("deploy", first);
    site.ports.ledger.items.clear();
    const intercept = site.intercept;
    site.intercept = async (step, ...rest) => {
      if (step !== "plan") return intercept(step, ...rest);
      site.intercept = intercept;
      await intercept(step, ...rest);
      await clock.sleep(5_000);
      specimens[0].meddle(7, "edit");
      await clock.sleep(20_000);
      return intercept(step, ...rest);
    };
    await does("deploy", first);
    expect([shown(), specimens[0].leftovers()]).toEqual(["1/1", []]);
  });

  it("a broken file is still reported when the run that found it dies", async () => {
    const { site, clock, put, does, dieAfter } = await open("stack");
    put("stackhand.yaml", "resources: [");
    await clock.sleep(60_000);
    dieAfter(({ name }, { step }) => step === "dispatch" && name === "store put");
    for (let sweeps = 0; sweeps < 3; sweeps++) await does("sweep");
    expect(site.events.flatMap(({ problems = [] }) => problems)).toMatchObject([
      { code: "BrokenFile" },
    ]);
  });
});
