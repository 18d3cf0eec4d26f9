import { describe, expect, it } from "vitest";
import { ENGINE_LIMITS } from "../../core/basics/limits.ts";
import { service, topic } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

const many = (length, fields) =>
  Object.fromEntries(Array.from({ length }, (_, index) => [`s${index}`, fields(index)]));
const outcomes = ({ resources }) => [
  ...new Set(Object.values(resources).map(({ outcome }) => outcome)),
];

describe("within the limits of Step Functions", () => {
  it(
    "2,000 resources across accounts and regions roll out, in more than one execution",
    { timeout: 240_000 },
    async () => {
      const world = await createWorld({ sockets: false });
      world.write({ "t.json": service() });
      // The first 1,100 are a chain, so that each of them takes the dispatcher a round.
      const resources = many(2000, (index) => ({
        region: ["us-east-1", "eu-west-1", "ap-south-1"][index % 3],
        assumeRole: `arn:aws:iam::${100000000000 + (index % 4)}:role/deploy`,
        parameters: index > 0 && index < 1100 ? { Version: { $output: `s${index - 1}.Id` } } : {},
      }));
      world.declare(resources, { kind: "stack", template: "t.json" });
      const run = await world.apply();
      expect([run.code, Object.keys(run.resources).length, outcomes(run)]).toEqual([
        0,
        2000,
        ["created"],
      ]);
      expect(
        new Set(
          world.history.filter(({ machine }) => machine === "rollout").map(({ name }) => name),
        ).size,
      ).toBeGreaterThan(1);
      expect(
        world.history.filter(
          ({ events, data }) =>
            events > ENGINE_LIMITS.historyEvents * 0.6 || JSON.stringify(data).length > 32_768,
        ),
      ).toEqual([]);
    },
  );

  it("an operation runs for 12 hours, and the watcher slows down", async () => {
    const world = await createWorld({ sockets: false });
    world.declare({ app: { kind: "stack", templateBody: service(topic, { Seconds: 12 * 3600 }) } });
    expect(outcomes(await world.apply())).toEqual(["created"]);
    expect(world.aws.count("ListStacks")).toBeLessThan((12 * 3600) / 4);
  });
});

describe("under throttling", () => {
  it.each([[1], [5], [25]])(
    "100 stacks all succeed at %d calls a second, with few calls wasted",
    async (ratePerSecond) => {
      const world = await createWorld({ sockets: false });
      Object.assign(world.aws.settings, { ratePerSecond, burst: 2 * ratePerSecond, latencyMs: 40 });
      world.declare(
        many(100, (index) => ({
          kind: "stack",
          templateBody: service(topic, { Seconds: 10 + (index % 10) }),
        })),
      );
      const began = world.clock.now();
      expect(outcomes(await world.apply())).toEqual(["created"]);
      const seconds = (world.clock.now() - began) / 1000;
      expect(seconds).toBeLessThan(25 + (1.3 * 100) / ratePerSecond);
      expect(world.aws.count("ListStacks")).toBeLessThanOrEqual(Math.ceil(2 * seconds));
      expect(world.aws.calls.filter(({ throttled }) => throttled).length).toBeLessThan(120);
    },
  );
});
