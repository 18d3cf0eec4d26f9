import { describe, expect, it } from "vitest";
import { FakeAzure } from "../../testkit/fakes/azure/index.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { storage, template } from "../azure/templates.ts";
import { topic } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

const VALUE = { $env: "VALUE" };
const TEMPLATE = {
  Parameters: { Size: { Type: "String", Default: "1" }, Peer: { Type: "String", Default: "" } },
  Resources: { Main: topic() },
  Outputs: { Size: { Value: { Ref: "Size" } } },
};
const stack = (fields = {}) => ({ kind: "stack", template: "app.json", ...fields });

/** Deploys the resources while VALUE is set, and then unsets it. */
async function deployed(value, resources, defaults = undefined) {
  const clock = new VirtualClock();
  const azure = new FakeAzure(clock);
  const world = await createWorld({ clock, azure: azure.port() });
  world.write({ "app.json": TEMPLATE });
  world.declare(resources, defaults);
  world.env.VALUE = value;
  expect((await world.apply()).code).toBe(0);
  delete world.env.VALUE;
  world.aws.calls.length = 0;
  return world;
}

const refused = { code: 2, error: { code: "EnvNotSet", message: expect.stringMatching(/VALUE/) } };
const outcomes = ({ resources }) => Object.values(resources).map(({ outcome }) => outcome);

describe.each([
  ["a parameter", "2", stack({ parameters: { Size: VALUE } })],
  ["a tag", "shop", stack({ tags: { team: VALUE } })],
  ["the template's path", "app.json", stack({ template: VALUE })],
  ["a flag", "false", stack({ disableRollback: VALUE })],
  [
    "an Azure number",
    "2",
    {
      kind: "azure",
      resourceGroup: "shop",
      location: "westeurope",
      templateBody: template([storage("logs")], { parameters: { size: { type: "int" } } }),
      parameters: { size: VALUE },
    },
  ],
])("an unset variable in %s", (_, value, app) => {
  it("stops only the runs that would deploy its resource", async () => {
    const world = await deployed(value, { app, other: stack() });
    for (const command of ["validate", "plan", "apply", "drift"])
      expect([await world.json(command), world.aws.calls]).toMatchObject([refused, []]);
    for (const command of ["validate", "plan", "apply"])
      expect((await world.json(command, "--only", "other")).code).toBe(0);
    expect(outcomes(await world.json("status"))).toEqual(["created", "unchanged"]);
    expect(outcomes(await world.json("destroy", "--yes"))).toEqual(["deleted", "deleted"]);
  });
});

describe.each([
  ["name", "other-name"],
  ["region", "eu-west-1"],
])("an unset variable in the %s", (field, value) => {
  it("never lets the default stand in, and leaves the others free", async () => {
    const world = await deployed(value, {
      app: stack({ [field]: VALUE }),
      twin: stack({ name: "app" }),
    });
    expect([await world.json("destroy", "--yes"), world.aws.calls]).toMatchObject([refused, []]);
    expect((await world.json("status")).resources).toMatchObject({
      app: { error: { code: "EnvNotSet" } },
      twin: { outcome: "created" },
    });
    expect((await world.run(["status"])).stdout).toContain("VALUE is not set");
    expect(outcomes(await world.json("destroy", "--yes", "--only", "twin"))).toEqual(["deleted"]);
  });
});

it("a deletion does not go ahead without its role", async () => {
  const role = "arn:aws:iam::111122223333:role/cfn";
  const world = await deployed(role, { app: stack({ roleArn: VALUE }) });
  expect([await world.json("destroy", "--yes"), world.aws.calls]).toMatchObject([refused, []]);
  expect(outcomes(await world.json("status"))).toEqual(["created"]);
});

it("the outputs of a resource with an unset parameter can still be read", async () => {
  const world = await deployed("7", {
    base: stack({ parameters: { Size: VALUE } }),
    app: stack({ parameters: { Peer: { $output: "base.Size" } } }),
  });
  expect(outcomes(await world.apply("--only", "app"))).toEqual(["unchanged"]);
});

it("a resource whose template cannot be named keeps its place in the order", async () => {
  const world = await deployed("app.json", {
    base: stack(),
    app: stack({ template: VALUE, parameters: { Peer: { $output: "base.Size" } } }),
  });
  expect((await world.json("destroy", "--yes", "--only", "base")).error.code).toBe("NeedsAbsent");
});

it("a shared parameter stops only those whose templates declare it", async () => {
  const plain = { kind: "stack", templateBody: { Resources: { Main: topic() } } };
  const world = await deployed("2", { app: stack(), plain }, { parameters: { Size: VALUE } });
  expect(await world.apply("--only", "app")).toMatchObject(refused);
  expect(outcomes(await world.apply("--only", "plain"))).toEqual(["unchanged"]);
});

it.each([[{ cidr: VALUE }], [{ cidr: "10.0.0.0/16", subnets: [{ name: "a", cidr: VALUE }] }]])(
  "a VPC with %j leaves the others free",
  async (fields) => {
    const world = await createWorld({ kinds: ["vpc"] });
    world.write({ "app.json": TEMPLATE });
    world.declare({ net: { kind: "vpc", ...fields }, app: stack() });
    expect(outcomes(await world.apply("--only", "app"))).toEqual(["created"]);
  },
);

it("every run needs a variable that decides the order", async () => {
  const world = await deployed("base", { base: stack(), app: stack({ dependsOn: [VALUE] }) });
  expect(await world.json("destroy", "--yes", "--only", "base")).toMatchObject(refused);
});
