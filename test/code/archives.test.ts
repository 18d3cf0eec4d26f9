import { chmodSync, mkdirSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { zipSync } from "fflate";
import { describe, expect, it } from "vitest";
import { applyApp, declareApp, table } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";
import { archiveAt, lambda, modesIn, objectAt, propertiesOf, STAGING } from "./projects.ts";

const FILES = { "src/index.js": "one\r\n", "src/lib/größe.js": "two", "src/.config": "three" };

async function deployed(files = FILES, template = lambda("src"), fields = {}) {
  const world = await createWorld();
  world.write(files);
  const { outcome, error } = await applyApp(world, template, fields);
  expect(error ?? outcome).toBe("created");
  return world;
}

describe("a folder of code", () => {
  it("keeps bytes, names, links and the execute bit, and is readable whatever the umask", async () => {
    const world = await createWorld();
    world.write({
      ...FILES,
      "src/run": "#!/bin/sh",
      "common/util.js": "shared",
      "src/.git/HEAD": "x",
      "src/stackhand-report.html": "x",
    });
    const path = (name) => join(world.dir, "src", name);
    chmodSync(path("run"), 0o700);
    chmodSync(path("index.js"), 0o600);
    symlinkSync("../common", path("outside"));
    symlinkSync(path("lib"), path("inside"));
    symlinkSync("index.js", path("main.js"));
    await applyApp(world, lambda("./src/"));
    const { Code } = propertiesOf(world);
    expect(archiveAt(world, Code)).toEqual({
      ".config": "three",
      "index.js": "one\r\n",
      inside: "lib",
      "lib/größe.js": "two",
      "main.js": "index.js",
      "outside/util.js": "shared",
      run: "#!/bin/sh",
    });
    expect(modesIn(objectAt(world, Code))).toMatchObject({
      "index.js": "100644",
      run: "100755",
      inside: "120777",
    });
  });

  it("is unchanged in a fresh checkout, which uploads nothing", async () => {
    const world = await deployed(FILES, lambda("."));
    const first = propertiesOf(world).Code;
    rmSync(join(world.dir, "src"), { recursive: true });
    world.write(Object.fromEntries(Object.entries(FILES).toReversed()));
    utimesSync(join(world.dir, "src/index.js"), 1, 1);
    chmodSync(join(world.dir, "src/index.js"), 0o664);
    mkdirSync(join(world.dir, "src/empty"));
    for (const loseLedger of [false, true]) {
      if (loseLedger) world.loseLedger();
      expect((await world.apply()).resources.app.outcome).toBe("unchanged");
    }
    expect([propertiesOf(world).Code, world.aws.count("PutObject")]).toEqual([first, 1]);
  });

  it.each([
    ["an edit of the same length and time", (world) => world.write({ "src/lib/größe.js": "owt" })],
    ["a new empty file", (world) => world.write({ "src/__init__.py": "" })],
    ["a deleted file", (world) => rmSync(join(world.dir, "src/.config"))],
    ["a new execute bit", (world) => chmodSync(join(world.dir, "src/index.js"), 0o755)],
  ])("is deployed again after %s, and the plan says so", async (_, edit) => {
    const world = await deployed();
    edit(world);
    expect((await world.run(["plan"])).stdout).toMatch(/Fn.*new code from src/);
    expect(world.aws.count("PutObject")).toBe(1);
    expect((await world.apply()).resources.app.outcome).toBe("updated");
    expect(world.aws.s3.keys(STAGING)).toHaveLength(2);
  });

  it("is bound by an approval", async () => {
    const withTable = (TableName) => ({
      Resources: { ...lambda("src").Resources, Data: table({ TableName }) },
    });
    const world = await deployed(FILES, withTable("a"));
    const { planId } = await applyApp(world, withTable("b"));
    world.write({ "src/index.js": "not what was reviewed" });
    expect((await world.apply("--approve", planId)).resources.app.error.code).toBe("StalePlan");
  });

  it("that is edited during the run is not stored under the old name", async () => {
    const world = await createWorld();
    world.write(FILES);
    world.aws.intercept = ({ action }) =>
      void (action === "HeadObject" && world.write({ "src/index.js": "later" }));
    expect((await applyApp(world, lambda("src"))).error.code).toBe("CodeChanged");
    expect([world.aws.s3.keys(STAGING), world.cfn.stacks()]).toEqual([[], []]);
  });

  it.each([
    ["is missing", () => {}, /app\.json:\d+: there is no file src/],
    ["is empty", (dir) => mkdirSync(join(dir, "src")), /the folder src has no files/],
    [
      "has a dead link",
      (dir) => (mkdirSync(join(dir, "src")), symlinkSync("gone", join(dir, "src/a"))),
      /src\/a leads nowhere/,
    ],
    [
      "has a link to its parent",
      (dir) => (mkdirSync(join(dir, "src")), symlinkSync("..", join(dir, "src/a"))),
      /in a circle/,
    ],
  ])("that %s is bad input", async (_, prepare, message) => {
    const world = await createWorld();
    declareApp(world, lambda("src"));
    prepare(world.dir);
    const { code, error } = await world.json("validate");
    expect([code, error.message]).toEqual([2, expect.stringMatching(message)]);
  });
});

it("an archive goes as it is, and any other file of code is zipped", async () => {
  const jar = zipSync({ "Main.class": Buffer.from("bytes") });
  const world = await deployed({ "app.jar": jar, "app.py": "print()" }, lambda("app.jar"));
  expect(objectAt(world, propertiesOf(world).Code)).toEqual(Buffer.from(jar));
  await applyApp(world, lambda("app.py"));
  expect(archiveAt(world, propertiesOf(world).Code)).toEqual({ "app.py": "print()" });
});

describe("code goes", () => {
  it("to its stack's own region and account", async () => {
    const world = await deployed(FILES, lambda("src"), {
      region: "eu-west-1",
      assumeRole: "arn:aws:iam::444455556666:role/r",
    });
    const { S3Bucket } = world.aws.cloudformation("eu-west-1", "444455556666").stack("app")
      .resources.Fn.properties.Code;
    expect(world.aws.s3.buckets.get(S3Bucket)).toMatchObject({
      region: "eu-west-1",
      owner: "444455556666",
    });
  });

  it("to a stagingBucket, unless that is another account's", async () => {
    const world = await createWorld();
    world.write(FILES);
    world.aws.s3.createBucket("ours");
    world.aws.s3.createBucket("theirs", { account: "444455556666" });
    expect((await applyApp(world, lambda("src"), { stagingBucket: "theirs" })).error.code).toBe(
      "AccessDenied",
    );
    await applyApp(world, lambda("src"), { stagingBucket: "ours" });
    expect([propertiesOf(world).Code.S3Bucket, world.aws.s3.buckets.has(STAGING)]).toEqual([
      "ours",
      false,
    ]);
  });
});
