import { describe, expect, it } from "vitest";
import { service, topic } from "../stack/templates.ts";
import { app, outcomesOf, shop, shopWorld } from "./shop.ts";

const ROLE = "arn:aws:iam::${account}:role/target";

describe("placeholders", () => {
  it("are filled in any text but a template's, and what they give is not read again", async () => {
    const world = await shopWorld();
    world.env.OUTSIDE = "${region}";
    const templateBody = {
      ...service(),
      Resources: { Main: topic({ Name: { "Fn::Sub": "${Name}-${Version}" } }) },
    };
    const tags = {
      "${key}": "${account} ${region} $${var.kept} ${aws:username}",
      outside: "${var.outside}",
    };
    world.use({
      variables: { version: "007", name: "for-${key}", outside: { $env: "OUTSIDE" } },
      resources: {
        web: {
          kind: "stack",
          templateBody,
          tags,
          parameters: { Version: "${var.version}", Name: "${var.name}" },
        },
      },
    });
    await world.apply();
    expect(world.cfn.stack("web")).toMatchObject({
      parameters: { Version: "007", Name: "for-web" },
      tags: { web: "111122223333 us-east-1 ${var.kept} ${aws:username}", outside: "${region}" },
    });
    await world.apply("--var", "version=a=${key}");
    expect(world.cfn.stack("web").parameters.Version).toBe("a=${key}");
  });

  it("are plain text in a manifest with neither variables nor environments", async () => {
    const world = await shopWorld();
    world.declare({
      web: { kind: "stack", template: "app.json", parameters: { Version: "${region}" } },
    });
    await world.apply();
    expect(world.cfn.stack("web").parameters.Version).toBe("${region}");
  });
});

it.each([
  [
    "an unknown variable",
    shop("1", {}, { app: app({ name: "${var.verison}" }) }),
    [],
    /stackhand\.yaml:\d+: \$\{var\.verison\} has no value/,
  ],
  ["an unknown --var", shop("1"), ["--all", "--var", "size=1"], /--var names "size"/],
  ["an unknown --env", shop("1"), ["--env", "prd"], /"prd" is not one of the manifest's/],
  ["no choice of environment", shop("1"), ["--only", "app"], /none is chosen/],
  [
    "a later environment in after",
    shop("1", { dev: { after: "prod" } }),
    [],
    /"prod" is not an environment that is listed before dev/,
  ],
  ["a misspelt field", shop("1", { prod: { aproval: true } }), [], /unknown key "aproval"/],
  [
    "a misspelt limit",
    shop("1", {}, { app: app({ environments: ["prd"] }) }),
    [],
    /no environment "prd"/,
  ],
  [
    "a shared resource, though only one is asked for",
    shop("1", {}, { app: app({ name: "app" }) }),
    ["--env", "dev"],
    /dev and staging would share the stack "app"/,
  ],
  [
    "an output of what an environment lacks",
    shop(
      "1",
      {},
      {
        db: app({ name: "db", environments: "prod" }),
        app: app({ parameters: { Name: { $output: "db.Id" } } }),
      },
    ),
    [],
    /db does not exist in the environment dev/,
  ],
])("%s is refused before any change", async (_, manifest, args, message) => {
  const world = await shopWorld();
  world.use(manifest);
  const { code, error } = await world.apply(...(args.length > 0 ? args : ["--all"]));
  expect([code, error.message, world.cfn.operations]).toEqual([
    2,
    expect.stringMatching(message),
    [],
  ]);
});

it("an environment's fields go over the defaults, and one that is not asked for needs no variable", async () => {
  const world = await shopWorld();
  const environments = {
    dev: { tags: { tier: "low" }, variables: { version: "2" } },
    prod: { variables: { version: { $env: "UNSET" } } },
  };
  world.use({ ...shop("1"), environments, defaults: { tags: { team: "shop", tier: "high" } } });
  expect(Object.keys((await world.apply("--env", "dev")).resources)).toEqual(["dev/app"]);
  expect(world.cfn.stack("app-dev")).toMatchObject({
    tags: { team: "shop", tier: "low" },
    parameters: { Version: "2" },
  });
  expect((await world.plan()).error.code).toBe("EnvNotSet");
});

it("targets are accounts times regions, and regional stacks use a global one of their account", async () => {
  const world = await shopWorld();
  const prod = {
    accounts: ["333344445555", "444455556666"],
    regions: ["eu-west-1", "us-east-1"],
    assumeRole: ROLE,
  };
  const resources = {
    global: app({ name: "global", regions: ["us-east-1"], parameters: { Name: "of-${account}" } }),
    app: app({ parameters: { Name: { $output: "global.Id" } } }),
  };
  const run = await world.promote({ ...shop("1"), environments: { prod }, resources });
  expect([run.code, Object.keys(run.resources).slice(0, 3)]).toEqual([
    0,
    [
      "prod/333344445555/eu-west-1/app",
      "prod/333344445555/us-east-1/global",
      "prod/333344445555/us-east-1/app",
    ],
  ]);
  for (const account of prod.accounts) {
    const { Id } = world.aws.cloudformation("us-east-1", account).stack("global").outputs;
    expect(world.aws.cloudformation("eu-west-1", account).stacks()).toMatchObject([
      { parameters: { Name: Id } },
    ]);
  }
});

it("an organisational unit stands for its active accounts, and those below it", async () => {
  const world = await shopWorld();
  const tree = {
    "ou-a-top": {
      Accounts: [
        { Id: "333344445555", State: "ACTIVE" },
        { Id: "999999999999", State: "SUSPENDED" },
      ],
      OrganizationalUnits: [{ Id: "ou-a-low" }],
    },
    "ou-a-low": { Accounts: [{ Id: "222233334444", State: "ACTIVE" }] },
  };
  world.aws.mount("organizations", async ({ body }) => ({
    status: 200,
    headers: { "content-type": "application/x-amz-json-1.1" },
    body: JSON.stringify(tree[JSON.parse(body).ParentId]),
  }));
  const run = await world.promote({
    ...shop("1"),
    environments: { prod: { organizationalUnits: ["ou-a-top"], assumeRole: ROLE } },
  });
  expect(Object.keys(run.resources)).toEqual([
    "prod/222233334444/us-east-1/app",
    "prod/333344445555/us-east-1/app",
  ]);
});

it("an included file's paths count from itself, and those of the defaults from the manifest", async () => {
  const world = await shopWorld();
  world.write({
    "values.json": { Version: "9" },
    "team/own.json": service(),
    "team/part.yaml": { resources: { web: { kind: "stack", template: "own.json" } } },
  });
  world.use({ include: ["team/part.yaml"], defaults: { parametersFile: "values.json" } });
  expect(outcomesOf(await world.apply())).toEqual(["created"]);
  expect(world.cfn.stack("web").parameters.Version).toBe("9");
  world.use({
    include: ["team/part.yaml"],
    resources: { web: { kind: "stack", template: "app.json" } },
  });
  expect((await world.apply()).error.code).toBe("DeclaredTwice");
});

describe("a preview", () => {
  const withPreviews = (resources) => ({
    ...shop("1", {}, resources),
    environments: { dev: { region: "eu-west-1" }, "pr-*": {} },
  });

  it("is made and removed by its name, and is no part of --all", async () => {
    const world = await shopWorld();
    expect(Object.keys((await world.promote(withPreviews())).resources)).toEqual(["dev/app"]);
    await world.apply("--env", "pr-41");
    await world.apply("--env", "pr-42");
    expect(outcomesOf(await world.json("destroy", "--env", "pr-42", "--yes"))).toEqual(["deleted"]);
    expect(world.cfn.stacks().map(({ name }) => name)).toEqual(["app-pr-41"]);
  });

  it("may share nothing with another preview", async () => {
    const world = await shopWorld();
    world.use(withPreviews({ app: app({ name: "app" }) }));
    expect((await world.json("destroy", "--env", "pr-42", "--yes")).error.code).toBe(
      "DeclaredTwice",
    );
  });
});

it("an external stack is only ever read", async () => {
  const world = await shopWorld();
  world.cfn.call("CreateStack", { StackName: "platform", TemplateBody: JSON.stringify(service()) });
  await world.clock.sleep(10_000);
  const resources = {
    platform: { kind: "stack", external: true },
    app: app({ parameters: { Name: { $output: "platform.Id" } } }),
  };
  expect(
    outcomesOf(
      await world.promote({ ...shop("1", {}, resources), defaults: { tags: { ours: "yes" } } }),
    ),
  ).toEqual(["created", "created", "created"]);
  expect(world.cfn.stack("app-prod").parameters.Name).toBe(world.cfn.stack("platform").outputs.Id);
  await world.apply("--all", "--only", "platform");
  await world.json("destroy", "--all", "--only", "platform", "--yes");
  expect((await world.json("destroy", "--all", "--yes")).code).toBe(0);
  expect(world.cfn.operations.filter(({ stackName }) => stackName === "platform")).toHaveLength(1);
});
