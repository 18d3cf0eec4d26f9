import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { describe, expect, it } from "vitest";
import { systemClock } from "../../functions/aws/clock.ts";
import { declareApp, service, topic, writes } from "../stack/templates.ts";
import { loopbackEnvironment } from "../support/environment.ts";
import { createWorld } from "../support/world.ts";

const CLI = resolve("dist/cli.js");

async function realWorld(Seconds) {
  const world = await createWorld({ clock: systemClock, sockets: false });
  declareApp(world, service(topic, { Seconds }));
  return Object.assign(world, { options: { cwd: world.dir, env: loopbackEnvironment(await world.aws.listen()) } });
}

describe("the built command", () => {
  it.each([
    ["credentials", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], /^error: No AWS credentials were found\n {2}Sign in.*\n$/],
    ["region", ["AWS_REGION"], /^error: No AWS region is set\n {2}Give --region.*\n$/],
  ])("says what to do with no %s", async (_, unset, message) => {
    const { options, aws } = await realWorld(0);
    for (const name of unset) delete options.env[name];
    await expect(promisify(execFile)(process.execPath, [CLI, "apply"], options)).rejects.toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
    expect(aws.calls).toEqual([]);
  });

  it("takes over the lock of a killed process at once, and attaches to its operation", async () => {
    const world = await realWorld(4);
    const first = spawn(process.execPath, [CLI, "apply"], world.options);
    await once(first.stderr, "data");
    first.kill("SIGKILL");
    await once(first, "exit");
    const { stdout, stderr } = await promisify(execFile)(process.execPath, [CLI, "apply", "--json"], world.options);
    expect(JSON.parse(stdout).resources.app.outcome).toMatch(/created|unchanged/);
    expect([stderr.includes("waiting for"), writes(world)]).toEqual([false, ["CreateStack"]]);
  });
});
