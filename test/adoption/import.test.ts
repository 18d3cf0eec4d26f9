import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { STACK_MARK } from "../../core/installation/names.ts";
import { nested, outsider, ref, service, table, topic, writes } from "../stack/templates.ts";
import { createNetworkedWorld } from "./worlds.ts";

const create = (world, StackName, template, more = {}, seconds = 60) =>
  outsider(
    world,
    "CreateStack",
    {
      StackName,
      ...(typeof template === "string" ? { TemplateBody: template } : { template }),
      ...more,
    },
    seconds,
  );
const read = (world, path) => readFileSync(join(world.dir, path), "utf8");
const filesOf = ({ dir }) =>
  readdirSync(dir, { recursive: true }).filter((path) => statSync(join(dir, path)).isFile());
const tagged = (tags) => Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
const reasonsOf = ({ leftOut }) =>
  Object.fromEntries(leftOut.map(({ name, reason }) => [name, reason]));

function createVpc(world, tags) {
  const ec2 = world.ec2.region();
  ec2.call("CreateVpc", { CidrBlock: "10.0.0.0/16" });
  const vpc = ec2.inventory.vpcs.at(-1);
  ec2.call("CreateTags", { ResourceId: [vpc.vpcId], Tag: tagged(tags) });
  return vpc.vpcId;
}

async function expectNoChange(world, keys, ...args) {
  const plan = await world.plan("--check", ...args);
  expect(plan.error).toBeUndefined();
  const actions = Object.entries(plan.resources).map(([key, { action, error }]) => [
    key,
    action ?? error,
  ]);
  expect(Object.fromEntries(actions)).toEqual(Object.fromEntries(keys.map((key) => [key, "none"])));
  expect(plan.code).toBe(0);
}

describe("import", () => {
  it("only reads, and leaves a project that plans and applies as unchanged", async () => {
    const world = await createNetworkedWorld();
    const policy = {
      Statement: [{ Effect: "Deny", Action: "Update:Replace", Principal: "*", Resource: "*" }],
    };
    await create(world, "orders", service(table), {
      parameters: { Version: "7" },
      Tags: tagged({ team: "shop" }),
      StackPolicyBody: JSON.stringify(policy),
      EnableTerminationProtection: true,
      RoleARN: "arn:aws:iam::111122223333:role/deploy",
      NotificationARNs: ["arn:aws:sns:us-east-1:111122223333:events"],
    });
    const text =
      "# kept\r\nResources:\r\n  Main: { Type: AWS::SNS::Topic }\r\nOutputs:\r\n  Arn: { Value: !Ref Main }\r\n";
    await create(world, "alerts", text);
    const id = createVpc(world, { Name: "core net" });

    expect(await world.run(["import", "prod"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("2 stacks and 1 VPC"),
    });
    expect(world.aws.calls.filter(({ action }) => !/^(Describe|Get)/.test(action))).toEqual([]);
    expect(read(world, "prod/templates/alerts.yaml")).toBe(text);
    expect(JSON.parse(read(world, "prod/policies/orders.json"))).toEqual(policy);
    expect(parse(read(world, "prod/stackhand.yaml")).resources).toMatchObject({
      "core-net": { kind: "vpc", id },
      orders: {
        tags: { team: "shop" },
        terminationProtection: true,
        roleArn: "arn:aws:iam::111122223333:role/deploy",
      },
    });
    await expectNoChange(world, ["core-net", "alerts", "orders"], "prod");
    expect((await world.apply("prod", "--only", "orders", "--only", "alerts")).code).toBe(0);
    expect(writes(world)).toEqual([]);
  });

  it("writes the account and region, so that other credentials are refused", async () => {
    const world = await createNetworkedWorld();
    world.aws
      .cloudformation("eu-west-1")
      .call("CreateStack", { StackName: "app", TemplateBody: JSON.stringify(service()) });
    await world.clock.sleep(60_000);
    await world.run(["import", "--region", "eu-west-1"]);
    await expectNoChange(world, ["app"]);
    world.write({
      "stackhand.yaml": read(world, "stackhand.yaml").replace("111122223333", "999988887777"),
    });
    expect(await world.apply()).toMatchObject({ code: 2, error: { code: "WrongAccount" } });
  });

  it("keeps the text of every value, for any YAML reader", async () => {
    const world = await createNetworkedWorld();
    const texts = [
      "012345670123",
      "1.10",
      "yes",
      "null",
      "~",
      "1e3",
      "12:30",
      " a ",
      "a\nb\n",
      "a\r\n",
      "# x",
      "*a",
      "é😀\uFFFD",
      "a\u2028b\u0085",
      "a: b",
    ];
    const tags = Object.fromEntries(texts.map((text, index) => [`T${index}`, text]));
    const parameters = { ...tags, Empty: "", Parameters: "x", Tags: "y" };
    const Parameters = Object.fromEntries(
      Object.keys(parameters).map((name) => [name, { Type: "String", Default: "other" }]),
    );
    await create(
      world,
      "null",
      { Parameters, Resources: { Main: topic() } },
      { parameters, Tags: tagged({ ...tags, "007": "no" }) },
    );
    await world.run(["import"]);
    for (const version of ["1.1", "1.2"])
      expect(parse(read(world, "stackhand.yaml"), { version }).resources.null.tags).toEqual({
        ...tags,
        "007": "no",
      });
    await expectNoChange(world, ["null"]);
    await outsider(world, "DeleteStack", { StackName: "null" });
    await world.apply();
    expect(world.cfn.stack("null")).toMatchObject({ parameters, tags });
  });

  it("does not write a tag whose key would read as a reference", async () => {
    const world = await createNetworkedWorld();
    createVpc(world, { Name: "net", "<<": "a", $env: "HOME" });
    await world.run(["import"]);
    expect(read(world, "stackhand.yaml")).not.toContain("HOME");
    await expectNoChange(world, ["net"]);
  });

  it("writes neither a NoEcho value nor its mask, and a later update keeps the value", async () => {
    const world = await createNetworkedWorld();
    const template = service();
    template.Parameters.Password = { Type: "String", NoEcho: true };
    template.Outputs.Leak = { Value: ref("Password") };
    await create(world, "app", template, { parameters: { Password: "hunter2-secret" } });
    const { stdout } = await world.run(["import"]);
    expect(stdout).toContain("Password is NoEcho");
    expect(stdout + filesOf(world).map((path) => read(world, path))).not.toMatch(
      /hunter2|\*\*\*\*/,
    );
    await expectNoChange(world, ["app"]);
    world.write({
      "parameters/app.json": read(world, "parameters/app.json").replace('"1"', '"2"'),
    });
    expect((await world.apply()).resources.app.outcome).toBe("updated");
    expect(world.cfn.stack("app").parameters).toMatchObject({
      Version: "2",
      Password: "hunter2-secret",
    });
  });

  it("warns of a NoEcho parameter whose default stands in the template", async () => {
    const world = await createNetworkedWorld();
    await create(world, "app", {
      Parameters: { Key: { Type: "String", NoEcho: true, Default: "x" } },
      Resources: { Main: topic() },
    });
    expect((await world.json("import")).resources.app.warnings).toEqual([
      expect.stringContaining("holds a Default"),
    ]);
    await expectNoChange(world, ["app"]);
  });

  it("leaves out, with a reason, what is another's or in an awkward state", async () => {
    const world = await createNetworkedWorld();
    world.aws.s3.put("shelf", "child.json", JSON.stringify({ Resources: { Main: topic() } }));
    const failing = { Resources: { Main: topic({}, { Fail: "no" }) } };
    const member = "StackSet-guard-0a1b2c3d-1111-2222-3333-0a1b2c3d4e5f";
    await create(world, "parent", {
      Resources: { Child: nested("https://shelf.s3.amazonaws.com/child.json") },
    });
    await create(world, member, service());
    await create(world, "ops-storage", { ...service(), Description: `${STACK_MARK} the buckets` });
    await create(world, "shell", failing);
    await create(world, "half", failing, { DisableRollback: true });
    await create(world, "masked", service(), { parameters: { Name: "****" } });
    await create(world, "busy", service(topic, { Seconds: 9000 }));
    const imported = await world.json("import");
    expect(imported.code).toBe(0);
    expect(reasonsOf(imported)).toEqual({
      [world.cfn.stacks().find(({ parent }) => parent).name]: expect.stringContaining(
        "belongs to the stack parent",
      ),
      [member]: expect.stringContaining("the stack set guard"),
      "ops-storage": expect.stringContaining("installation"),
      shell: expect.stringContaining("ROLLBACK_COMPLETE"),
      half: expect.stringContaining("CREATE_FAILED"),
      masked: expect.stringContaining("cannot be declared"),
      busy: expect.stringContaining("CREATE_IN_PROGRESS"),
    });
    await expectNoChange(world, ["parent"]);
  });

  it("leaves out stacks that import each other, which would stop the whole manifest", async () => {
    const world = await createNetworkedWorld();
    const linked = (Name, other) => ({
      Resources: { Main: topic(other && { Peer: { "Fn::ImportValue": other } }) },
      Outputs: { Word: { Value: "x", Export: { Name } } },
    });
    await create(world, "a", linked("a"));
    await create(world, "b", linked("b", "a"));
    await outsider(world, "UpdateStack", { StackName: "a", template: linked("a", "b") });
    await create(world, "c", linked("c"));
    expect(reasonsOf(await world.json("import"))).toEqual({
      a: expect.stringContaining("a -> b"),
      b: expect.any(String),
    });
    await expectNoChange(world, ["c"]);
  });

  it("gives names that differ only in case, or in kind, keys and files of their own", async () => {
    const world = await createNetworkedWorld();
    for (const name of ["App", "app", "app-stack", "aux", "constructor"])
      await create(world, name, { Resources: { Main: topic({ name }) } });
    createVpc(world, { Name: "app" });
    const { resources } = await world.json("import");
    const names = Object.entries(resources).map(([key, { name }]) => `${key}=${name}`);
    expect(names).toEqual([
      "app-vpc=app",
      "App=App",
      "app-stack-2=app",
      "app-stack=app-stack",
      "aux-stack=aux",
      "constructor=constructor",
    ]);
    expect(new Set(filesOf(world).map((path) => path.toLowerCase())).size).toBe(6);
    await expectNoChange(world, Object.keys(resources));
  });

  it.each(["stackhand.yaml", "stackhand.json", "templates/b.json"])(
    "writes nothing where %s exists",
    async (path) => {
      const world = await createNetworkedWorld();
      for (const name of ["a", "b"]) await create(world, name, service());
      world.write({ [path]: "mine" });
      expect(await world.json("import")).toMatchObject({ code: 2, error: { code: "FileExists" } });
      expect(filesOf(world)).toEqual([path]);
      expect(read(world, path)).toBe("mine");
    },
  );

  it("takes back what it wrote when a later file cannot be written", async () => {
    const world = await createNetworkedWorld();
    await create(world, "app", service());
    world.write({ parameters: "a file, not a folder" });
    expect(await world.json("import")).toMatchObject({ code: 1, error: { code: "CannotWrite" } });
    expect(filesOf(world)).toEqual(["parameters"]);
  });

  it.each([
    ["DescribeVpcs", ["app"]],
    ["GetTemplate", ["net"]],
    ["ListStacks", []],
  ])("fails when %s is denied, rather than take it for nothing", async (action, kept) => {
    const world = await createNetworkedWorld();
    await create(world, "app", service());
    createVpc(world, { Name: "net" });
    world.aws.settings.deny = [action];
    const imported = await world.json("import");
    expect(imported).toMatchObject({ code: 1, ok: false });
    expect(Object.keys(imported.resources)).toEqual(kept);
  });

  it("writes no manifest for an empty region", async () => {
    const world = await createNetworkedWorld();
    expect(await world.run(["import"])).toMatchObject({
      code: 0,
      stdout: "There is nothing to import.\n",
    });
    expect(existsSync(join(world.dir, "stackhand.yaml"))).toBe(false);
  });

  it("reads 2,000 stacks about as fast as a throttled account lets one kind of call through", async () => {
    const world = await createNetworkedWorld({ sockets: false });
    const names = Array.from({ length: 2000 }, (_, index) => `app-${index}`);
    for (const StackName of names)
      world.cfn.call("CreateStack", {
        StackName,
        TemplateBody: JSON.stringify(service(topic, { StackName })),
      });
    await world.clock.sleep(60_000);
    world.aws.settings.ratePerSecond = 10;
    const began = world.clock.now();
    expect(Object.keys((await world.json("import")).resources)).toHaveLength(2000);
    expect(world.clock.now() - began).toBeLessThan(1.5 * 200_000);
    expect(world.aws.calls.filter(({ throttled }) => !throttled).length).toBeLessThan(
      3 * 2000 + 30,
    );
    await expectNoChange(world, names);
  }, 240_000);
});

describe("the dependencies that import writes", () => {
  const entriesOf = (world) => parse(read(world, "stackhand.yaml")).resources;
  const taking = (names, more = {}) => ({
    Parameters: Object.fromEntries(names.map((name) => [name, { Type: "String" }])),
    Resources: { Main: topic() },
    ...more,
  });
  const giving = (Value, more = {}) => ({ Outputs: { Id: { Value, ...more } } });
  const arn = (name) => ({ "Fn::Sub": `arn:aws:sns:\${AWS::Region}:\${AWS::AccountId}:${name}` });
  const arnOf = (name) => `arn:aws:sns:us-east-1:111122223333:${name}`;
  const exporting = (Name) => giving("x", { Export: { Name } });
  const importing = (name) => ({
    Resources: { Main: topic({ Peer: { "Fn::ImportValue": name } }) },
  });
  const mapped = (Name) => ({
    Mappings: { Names: { Of: { Name } } },
    ...importing({ "Fn::FindInMap": ["Names", "Of", "Name"] }),
  });

  it("has dependsOn only for an import that the templates do not show, also in nested stacks", async () => {
    const world = await createNetworkedWorld();
    const parentOf = (name, child) => {
      world.aws.s3.put("shelf", name, JSON.stringify(child));
      return { Resources: { Child: nested(`https://shelf.s3.amazonaws.com/${name}`) } };
    };
    await create(world, "base", taking([], exporting("word")));
    await create(world, "deep", parentOf("a.json", taking([], exporting("inner"))));
    await create(world, "plain", importing("word"));
    await create(world, "mapped", mapped("word"));
    await create(world, "parent", parentOf("b.json", importing("inner")));
    await world.run(["import"]);
    const entries = Object.entries(entriesOf(world));
    expect(
      entries.flatMap(([key, { dependsOn }]) => (dependsOn ? [[key, dependsOn]] : [])),
    ).toEqual([
      ["mapped", ["base"]],
      ["parent", ["deep"]],
    ]);
    await expectNoChange(world, ["base", "deep", "plain", "mapped", "parent"]);
  });

  it("has $output for a stack's ARN and a VPC's ids, under the keys that they were given", async () => {
    const world = await createNetworkedWorld();
    const Vpc = createVpc(world, { Name: "app" });
    const ec2 = world.ec2.region();
    ec2.call("CreateSubnet", { VpcId: Vpc, CidrBlock: "10.0.1.0/24" });
    const Subnet = ec2.inventory.subnets.at(-1).subnetId;
    ec2.call("CreateTags", { ResourceId: [Subnet], Tag: tagged({ Name: "web.a" }) });
    await create(world, "aux", taking([], giving(arn("alerts"))));
    await create(world, "echo", taking(["Vpc"], giving(ref("Vpc"))), { parameters: { Vpc } });
    const parameters = { Vpc, Subnet, Topic: arnOf("alerts"), Size: "small" };
    await create(world, "app", taking(Object.keys(parameters)), { parameters });
    await world.run(["import"]);
    expect(entriesOf(world).app.parameters).toEqual({
      Vpc: { $output: "app-vpc.vpcId" },
      Subnet: { $output: "app-vpc.subnets.web.a" },
      Topic: { $output: "aux-stack.Id" },
    });
    expect(JSON.parse(read(world, "parameters/app.json"))).toEqual([
      { ParameterKey: "Size", ParameterValue: "small" },
    ]);
    await expectNoChange(world, ["app-vpc", "aux-stack", "echo", "app"]);
    await world.apply();
    expect(writes(world)).toEqual([]);
  });

  it("plans as unchanged with a supplier that has a secret and an unverified template", async () => {
    const world = await createNetworkedWorld();
    const more = { Description: "Why?", Parameters: { Key: { Type: "String", NoEcho: true } } };
    await create(world, "base", taking([], { ...more, ...giving(arn("alerts")) }), {
      parameters: { Key: "hunter2-secret" },
    });
    await create(world, "app", taking(["Topic"]), { parameters: { Topic: arnOf("alerts") } });
    await world.run(["import"]);
    expect(entriesOf(world).app.parameters).toEqual({ Topic: { $output: "base.Id" } });
    await expectNoChange(world, ["base", "app"]);
  });

  it("has no $output where the match may be chance, or is a secret", async () => {
    const world = await createNetworkedWorld();
    const secret = { Parameters: { Key: { Type: "String", NoEcho: true } } };
    await create(world, "word", taking([], giving({ "Fn::Join": ["-", ["build", "1a2b3c4d"]] })));
    await create(world, "one", taking([], giving(arn("twice"))));
    await create(world, "two", taking([], giving(arn("twice"))));
    await create(world, "copy", taking([], giving(arnOf("foreign"))));
    await create(world, "leak", taking([], { ...secret, ...giving(ref("Key")) }), {
      parameters: { Key: arnOf("secret") },
    });
    const parameters = {
      A: "build-1a2b3c4d",
      B: arnOf("twice"),
      C: arnOf("foreign"),
      D: arnOf("secret"),
    };
    await create(world, "app", taking(Object.keys(parameters)), { parameters });
    await world.run(["import"]);
    expect(read(world, "stackhand.yaml")).not.toContain("$output");
    await expectNoChange(world, ["word", "one", "two", "copy", "leak", "app"]);
  });

  it("has no link that is part of a circle", async () => {
    const world = await createNetworkedWorld();
    for (const [name, other] of ["ab", "ba"])
      await create(world, name, taking(["Peer"], giving(arn(name))), {
        parameters: { Peer: arnOf(other) },
      });
    await create(world, "c", taking([], exporting("c")));
    await create(world, "d", { ...mapped("c"), ...exporting("d") });
    const template = { ...mapped("d"), ...exporting("c") };
    await outsider(world, "UpdateStack", { StackName: "c", template });
    const { resources } = await world.json("import");
    expect(resources.c.warnings).toEqual([expect.stringContaining("imports from d")]);
    expect(
      Object.values(entriesOf(world)).filter((one) => one.dependsOn ?? one.parameters),
    ).toEqual([]);
    await expectNoChange(world, ["a", "b", "c", "d"]);
  });

  it("has dependsOn where a $output hides the name of an import", async () => {
    const world = await createNetworkedWorld();
    const Vpc = createVpc(world, { Name: "net" });
    await create(world, "base", taking([], exporting(`${Vpc}-word`)));
    await create(world, "app", taking(["Vpc"], importing({ "Fn::Sub": "${Vpc}-word" })), {
      parameters: { Vpc },
    });
    await world.run(["import"]);
    expect(entriesOf(world).app).toMatchObject({
      parameters: { Vpc: { $output: "net.vpcId" } },
      dependsOn: ["base"],
    });
    await expectNoChange(world, ["net", "base", "app"]);
  });

  it("are reported as missing when imports may not be listed", async () => {
    const world = await createNetworkedWorld();
    await create(world, "base", taking([], exporting("word")));
    world.aws.settings.deny = ["ListImports"];
    const imported = await world.json("import");
    expect([imported.code, Object.keys(reasonsOf(imported))]).toEqual([1, ["(dependsOn)"]]);
    await expectNoChange(world, ["base"]);
  });
});

describe("an imported template with a question mark", () => {
  async function imported(Greeting = "grüß dich") {
    const world = await createNetworkedWorld();
    await create(world, "app", {
      ...service(),
      Resources: { Main: topic({ Greeting, Version: ref("Version") }) },
    });
    const { stdout } = await world.run(["import"]);
    const edit = (path, before, after) =>
      world.write({ [path]: read(world, path).replace(before, after) });
    return { world, stdout, edit };
  }

  it("plans as unchanged, and the import names the lines to check", async () => {
    const { world, stdout } = await imported();
    const line =
      read(world, "templates/app.json")
        .split("\n")
        .findIndex((text) => text.includes("gr?? dich")) + 1;
    expect(stdout).toContain(`(line ${line})`);
    expect(read(world, "stackhand.yaml")).toContain(`(line ${line})`);
    await expectNoChange(world, ["app"]);
    expect((await world.apply()).resources.app.outcome).toBe("unchanged");
  });

  it.each([
    ["a parameter changes", ({ edit }) => edit("parameters/app.json", '"1"', '"2"')],
    ["the template changes", ({ edit }) => edit("templates/app.json", "dich", "euch")],
    ["the stack is gone", ({ world }) => outsider(world, "DeleteStack", {})],
  ])("is not deployed when %s", async (_, change) => {
    const scene = await imported();
    await change(scene);
    for (const command of ["plan", "apply"])
      expect((await scene.world.json(command, "--only", "app")).resources.app.error.code).toBe(
        "UnverifiedTemplate",
      );
    expect(writes(scene.world)).toEqual([]);
  });

  it("is deployed once a person has mended it and said so", async () => {
    const { world, edit } = await imported();
    edit("templates/app.json", "gr??", "grüß");
    edit("stackhand.yaml", "unverifiedTemplate: true", "");
    await expectNoChange(world, ["app"]);
    edit("parameters/app.json", '"1"', '"2"');
    expect((await world.apply()).resources.app.outcome).toBe("updated");
    expect(world.cfn.stack("app").templateBody).toContain("grüß dich");
  });
});
