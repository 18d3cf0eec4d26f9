import { describe, expect, it } from "vitest";
import { applyApp, declareApp, nested, outsider, ref, service, topic } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

const keyed = (Key) => ({
  Parameters: { Key: { Type: "String", ...Key } },
  Resources: { Main: topic({ Key: ref("Key") }) },
});
const child = (Size) => JSON.stringify({ Resources: { Main: topic({ Size }) } });

describe("unchanged is cheap", () => {
  it("one listing settles a region, and without the ledger one more call for each stack", async () => {
    const world = await createWorld({ sockets: false });
    world.write({ "t.json": service() });
    world.declare(
      Object.fromEntries(
        Array.from({ length: 120 }, (_, index) => [
          `s${index}`,
          { kind: "stack", template: "t.json" },
        ]),
      ),
    );
    await world.apply();
    for (const calls of [3, 3 + 120]) {
      await world.clock.sleep(1_000);
      world.aws.calls.length = 0;
      const { resources } = await world.apply();
      expect(
        new Set(
          Object.values(resources).map(({ outcome, outputs }) => `${outcome} ${outputs.Version}`),
        ),
      ).toEqual(new Set(["unchanged 1"]));
      expect(world.aws.calls).toHaveLength(calls);
      world.loseLedger();
    }
  });
});

describe.each([["with"], ["without"]])(
  "unchanged is never wrong, %s the ledger, about",
  (ledger) => {
    it.each([
      [
        "a transform's output",
        { ...service(), Transform: "AWS::LanguageExtensions" },
        {},
        ({ aws }) => (aws.settings.transformOutput = "moved"),
      ],
      [
        "an SSM-typed parameter",
        keyed({ Type: "AWS::SSM::Parameter::Value<String>", Default: "/key" }),
        {},
        ({ aws }) => aws.ssm.set("/key", "b"),
      ],
      ["an $ssm value", keyed(), { Key: { $ssm: "/key" } }, ({ aws }) => aws.ssm.set("/key", "b")],
      [
        "a rotated secret",
        keyed({ NoEcho: true }),
        { Key: { $secret: "key" } },
        ({ aws }) => aws.secrets.set("key", "second-value"),
      ],
      [
        "a literal secret",
        keyed({ NoEcho: true }),
        { Key: "first-value" },
        (world) => declareApp(world, keyed({ NoEcho: true }), { parameters: { Key: "other" } }),
      ],
      [
        "a nested template's URL",
        { Resources: { Child: nested("https://shelf.s3.amazonaws.com/child.json") } },
        {},
        ({ aws }) => aws.s3.put("shelf", "child.json", child("2")),
      ],
      [
        "text that GetTemplate mangles",
        { Resources: { Main: topic({ Word: "é" }) } },
        {},
        (world) => declareApp(world, { Resources: { Main: topic({ Word: "?" }) } }),
      ],
      [
        "someone else's change",
        service(),
        { Version: "1" },
        (world) =>
          outsider(world, "UpdateStack", { template: service(), parameters: { Version: "9" } }),
      ],
    ])("%s", async (_, template, parameters, move) => {
      const world = await createWorld();
      world.aws.ssm.set("/key", "a");
      world.aws.secrets.set("key", "first-value");
      world.aws.s3.put("shelf", "child.json", child("1"));
      await applyApp(world, template, { parameters });
      const again = async () => {
        await world.clock.sleep(1_000);
        if (ledger === "without") world.loseLedger();
        return (await world.apply()).resources.app.outcome;
      };
      expect(await again()).toBe("unchanged");
      expect(world.cfn.stack("app").changeSets).toEqual([]);
      await move(world);
      expect(await again()).toBe("updated");
    });
  },
);

describe("an SSM-typed parameter that only an output shows", () => {
  it("is a change beside idle nested stacks, and unknown to a dependant's plan", async () => {
    const world = await createWorld();
    const Parameters = { Key: { Type: "AWS::SSM::Parameter::Value<String>", Default: "/key" } };
    world.write({
      "child.json": child("1"),
      "app.json": {
        Parameters,
        Resources: { Child: nested("child.json") },
        Outputs: { Key: { Value: ref("Key") } },
      },
      "user.json": keyed(),
    });
    world.declare(
      {
        app: { template: "app.json" },
        user: { template: "user.json", parameters: { Key: { $output: "app.Key" } } },
      },
      { kind: "stack" },
    );
    world.aws.ssm.set("/key", "a");
    await world.apply();
    expect((await world.plan("--check")).code).toBe(0);
    world.aws.ssm.set("/key", "b");
    expect((await world.plan()).resources).toMatchObject({
      app: { action: "update" },
      user: { action: "unknown" },
    });
    expect((await world.apply()).resources.app).toMatchObject({
      outcome: "updated",
      outputs: { Key: "b" },
    });
  });
});

describe("drift", () => {
  it.each(["UNKNOWN", "NOT_CHECKED"])(
    "that a finished detection calls %s is not in sync",
    async (StackDriftStatus) => {
      const world = await createWorld();
      await applyApp(world, service());
      world.aws.intercept = () => {
        const { detection } = world.cfn.stack("app");
        if (detection?.DetectionStatus === "DETECTION_COMPLETE")
          Object.assign(detection, { StackDriftStatus });
      };
      expect((await world.json("drift")).resources.app.drift).toBe("unknown");
    },
  );
});

it("a change to a mangled output is seen beside an idle nested stack", async () => {
  const world = await createWorld();
  world.aws.s3.put("shelf", "child.json", child("1"));
  const worded = (Value) => ({
    Resources: { Child: nested("https://shelf.s3.amazonaws.com/child.json") },
    Outputs: { Word: { Value } },
  });
  await applyApp(world, worded("é"));
  expect((await applyApp(world, worded("é"))).outcome).toBe("unchanged");
  expect(await applyApp(world, worded("è"))).toMatchObject({
    outcome: "updated",
    outputs: { Word: "è" },
  });
});
