import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { describe, expect, it } from "vitest";
import { systemClock } from "../../adapters/clock.ts";
import { loopbackEnvironment } from "../../testkit/environment.ts";
import { declareApp, service, topic, writes } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

const CLI = resolve("dist/cli.js");

async function realWorld(Seconds) {
  const world = await createWorld({ clock: systemClock, sockets: false });
  declareApp(world, service(topic, { Seconds }));
  return Object.assign(world, {
    options: { cwd: world.dir, env: loopbackEnvironment(await world.aws.listen()) },
  });
}

describe("the built command", () => {
  it.each([
    [
      "credentials",
      ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
      /^error: No AWS credentials were found\n {2}Sign in.*\n$/,
    ],
    ["region", ["AWS_REGION"], /^error: No AWS region is set\n {2}Give --region.*\n$/],
  ])("says what to do with no %s", async (_, unset, message) => {
    const { options, aws } = await realWorld(0);
    for (const name of unset) delete options.env[name];
    await expect(
      promisify(execFile)(process.execPath, [CLI, "apply"], options),
    ).rejects.toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
    expect(aws.calls).toEqual([]);
  });

  it.runIf(existsSync("/dev/full"))("fails when its result cannot be written", async () => {
    const { options } = await realWorld(0);
    const full = openSync("/dev/full", "w");
    const [code] = await once(
      spawn(process.execPath, [CLI, "plan", "--markdown"], {
        ...options,
        stdio: ["ignore", full, "ignore"],
      }),
      "exit",
    );
    closeSync(full);
    expect(code).toBe(1);
  });

  it("takes over the lock of a killed process at once, and attaches to its operation", async () => {
    const world = await realWorld(4);
    const first = spawn(process.execPath, [CLI, "apply"], world.options);
    await once(first.stderr, "data");
    first.kill("SIGKILL");
    await once(first, "exit");
    const { stdout, stderr } = await promisify(execFile)(
      process.execPath,
      [CLI, "apply", "--json"],
      world.options,
    );
    expect(JSON.parse(stdout).resources.app.outcome).toMatch(/created|unchanged/);
    expect([stderr.includes("waiting for"), writes(world)]).toEqual([false, ["CreateStack"]]);
  });
});

describe("the profile that is named is the one that deploys", () => {
  const STAGING = "444455556666";

  /** A runner with a web identity, a default profile, and a profile for another account. */
  async function runner(env, ...args) {
    const world = await realWorld(0);
    const config = `[profile staging]\nrole_arn = arn:aws:iam::${STAGING}:role/deploy\nsource_profile = default\n[profile bare]\nregion = eu-west-1\n`;
    world.write({
      config,
      credentials: "[default]\naws_access_key_id = test\naws_secret_access_key = test\n",
      token: "jwt",
    });
    const { AWS_ACCESS_KEY_ID: _key, AWS_SECRET_ACCESS_KEY: _secret, ...rest } = world.options.env;
    const files = {
      AWS_CONFIG_FILE: "config",
      AWS_SHARED_CREDENTIALS_FILE: "credentials",
      AWS_WEB_IDENTITY_TOKEN_FILE: "token",
    };
    const paths = Object.fromEntries(
      Object.entries(files).map(([name, file]) => [name, join(world.dir, file)]),
    );
    const options = {
      cwd: world.dir,
      env: { ...rest, ...paths, AWS_ROLE_ARN: "arn:aws:iam::111122223333:role/runner", ...env },
    };
    const { stdout } = await promisify(execFile)(
      process.execPath,
      [CLI, "apply", "--json", ...args],
      options,
    ).catch((error) => error);
    return { world, ...JSON.parse(stdout) };
  }

  it.each([
    [{}, ["--profile", "stagign"], { code: "NoSuchProfile", hint: 'Did you mean "staging"?' }],
    [{ AWS_PROFILE: "stagign" }, [], { code: "NoSuchProfile" }],
    [{}, ["--profile", "bare"], { code: "NoCredentials" }],
  ])("so %j %j deploys nothing", async (env, args, expected) => {
    const { world, error } = await runner(env, ...args);
    expect([error, world.aws.calls]).toMatchObject([expected, []]);
  });

  it.each([["AWS_DEFAULT_PROFILE"], ["AWS_PROFILE"]])("through %s", async (variable) => {
    const { resources } = await runner({ [variable]: "staging" });
    expect(resources.app.id).toContain(`:${STAGING}:stack/app/`);
  });
});
