import { describe, expect, it } from "vitest";
import { assertSupported, interpret, StatesError } from "../../adapters/local/interpreter.ts";
import { choice, ENDINGS, sleep, task, THROTTLED } from "../../statemachines/language.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";

function execute(States, data, invoke = async (_, payload) => payload) {
  const clock = new VirtualClock(0);
  const world = {
    clock,
    random: () => 1,
    context: {},
    signal: new AbortController().signal,
    invoke,
    entered() {},
  };
  return interpret({ States }, { state: "First", data, events: 2 }, world);
}

describe("the embedded engine", () => {
  it("ends an execution whose payload is too large, past any Catch", async () => {
    const States = { First: task("plan", "Done", "Done"), Done: { Type: "Pass", End: true } };
    await expect(execute(States, {}, async () => "é".repeat(131_071))).resolves.toHaveLength(
      131_071,
    );
    await expect(execute(States, {}, async () => "é".repeat(131_072))).rejects.toMatchObject({
      name: "States.DataLimitExceeded",
    });
  });

  it("ends an execution at 25,000 history events", async () => {
    let rounds = 0;
    const States = { First: task("poll", "Again?"), "Again?": choice({}, "First") };
    await expect(execute(States, {}, async () => ({ round: ++rounds }))).rejects.toThrow(
      "history events",
    );
    expect(rounds).toBe(Math.floor(25_000 / 7));
  });

  it.each([
    [choice({ a: "First" }, "First"), {}],
    [sleep("First"), { seconds: 0.5 }],
  ])(
    "fails as Step Functions does on a missing path or a broken number of seconds",
    async (First, data) => {
      await expect(execute({ First }, data)).rejects.toMatchObject({ name: "States.Runtime" });
    },
  );

  it("counts attempts for each retrier, and tells the task their sum", async () => {
    const States = { First: task("plan", "Done"), Done: { Type: "Pass", End: true } };
    const invoke = async (_, { retries }) => {
      if (retries < 24) throw new StatesError(retries % 2 ? THROTTLED : "NoAnswer", "");
      return retries;
    };
    await expect(execute(States, {}, invoke)).resolves.toBe(24);
  });

  it.each([
    [
      { error: "Mine", cause: "why" },
      { name: "Mine", message: "why" },
    ],
    [{ error: "Mine", cause: {} }, { name: "States.Runtime" }],
    [{ error: "Mine", cause: "x".repeat(32_769) }, { name: "States.Runtime" }],
  ])(
    "takes a Fail state's error and cause from its input, if they are short text",
    async (data, error) => {
      await expect(execute({ First: ENDINGS.Fail }, data)).rejects.toMatchObject(error);
    },
  );

  it.each([
    [{ Type: "Map" }],
    [{ ...task("plan", "First"), ResultSelector: {} }],
    [{ ...task("plan", "First"), Catch: [{ ErrorEquals: ["States.Timeout"] }] }],
    [{ Type: "Choice", Choices: [{ Variable: "$.a", NumericEquals: 1, Next: "First" }] }],
  ])("refuses what it does not implement", (First) => {
    expect(() => assertSupported({ States: { First } })).toThrow("does not implement");
  });
});
