import { execFile } from "node:child_process";
import { cpSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { startSite } from "../../testkit/emulated/site.ts";
import { buildOnce, ROOT } from "./build.ts";

// The SAM and CDK examples, with every stack in MiniStack's own CloudFormation, so that their
// functions really run.

let site, waking;

const cdk = (...args) =>
  promisify(execFile)(join(ROOT, "node_modules/.bin/cdk"), [...args, "--no-notices", "--ci"], {
    cwd: join(site.dir, "cdk-app"),
    env: { ...site.env, CDK_HOME: join(site.dir, ".cdk"), CDK_DISABLE_VERSION_CHECK: "true" },
  });

beforeAll(async () => {
  await buildOnce();
  site = await startSite();
  site.isEmulated = () => true;
  for (const name of ["sam-function", "cdk-app"])
    cpSync(join(ROOT, "examples", name), join(site.dir, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(site.dir, "node_modules"));
  const install = ["install", "--deploy-policy", "arn:aws:iam::aws:policy/AdministratorAccess"];
  const [{ error }] = await Promise.all([
    site.json(...install, "--assume-role", "arn:aws:iam::111122223333:role/cdk-*"),
    cdk("bootstrap"),
  ]);
  if (error) throw new Error(error.message);
  // MiniStack sends no status events, and each wait would last a minute.
  waking = setInterval(async () => {
    for (const { lock } of (await site.ledger.list("resource")).values())
      if (lock) await site.wakeups.wake(lock.run);
  }, 1000);
});
afterAll(() => {
  clearInterval(waking);
  return site?.stop();
});

async function answerOf({ outputs: { FunctionName } }) {
  const command = new InvokeCommand({ FunctionName, Payload: '{ "name": "Ada" }' });
  return JSON.parse(
    (await site.aws.client(LambdaClient, {}).send(command)).Payload.transformToString(),
  );
}

async function apply(key, ...args) {
  const { resources, error } = await site.json("apply", ...args);
  expect(error ?? Object.values(resources).flatMap((result) => result.error ?? [])).toEqual([]);
  return resources[key];
}

describe("on MiniStack", { timeout: 200_000 }, () => {
  it.each([
    ["embedded", [], "Hello", "Welcome"],
    ["remote", ["--remote"], "Welcome", "Good day"],
  ])(
    "a SAM function is deployed, edited and deployed again: %s",
    async (_, flags, before, after) => {
      expect(await answerOf(await apply("greeter", "sam-function", ...flags))).toBe(
        `${before}, Ada`,
      );
      site.edit("sam-function/src/index.mjs", before, after);
      expect(await answerOf(await apply("greeter", "sam-function", ...flags))).toBe(
        `${after}, Ada`,
      );
    },
  );

  it("push carries its code, then nothing, and refuses code that has not been built", async () => {
    site.edit("sam-function/src/index.mjs", "Good day", "Pushed");
    site.edit("sam-function/stackhand.yaml", "kind: stack", "kind: stack\n    name: pushed");
    const { uploaded } = await site.json("push", "sam-function", "--prefix", "sam");
    expect(uploaded.toSorted()).toEqual([
      "sam/src/.stackhand-code.zip",
      "sam/stackhand.yaml",
      "sam/template.yaml",
    ]);
    expect(
      await answerOf(await apply("greeter", site.bucket.url("sam/stackhand.yaml"), "--remote")),
    ).toBe("Pushed, Ada");
    expect((await site.json("push", "sam-function", "--prefix", "sam")).uploaded).toEqual([]);
    rmSync(join(site.dir, "sam-function/src"), { recursive: true });
    expect((await site.json("push", "sam-function", "--prefix", "sam")).error.code).toBe(
      "NoSuchFile",
    );
  });

  it.each([
    ["embedded", [], "Hello", "Welcome"],
    ["remote", ["--remote"], "Welcome", "Good day"],
  ])("a CDK app is deployed, edited and deployed again: %s", async (_, flags, before, after) => {
    await cdk("synth", "--quiet");
    expect(await answerOf(await apply("app/Api", "cdk-app", ...flags))).toBe(`${before}, Ada`);
    site.edit("cdk-app/greeter/index.mjs", before, after);
    await cdk("synth", "--quiet");
    expect(await answerOf(await apply("app/Api", "cdk-app", ...flags))).toBe(`${after}, Ada`);
  });

  it("the CDK's own CLI and Stackhand each find the other's work unchanged", async () => {
    const deploy = () => cdk("deploy", "--all", "--require-approval", "never");
    expect((await deploy()).stdout.match(/\(no changes\)/g)).toHaveLength(2);
    site.edit("cdk-app/greeter/index.mjs", "Good day", "By the CDK");
    await deploy();
    const result = await apply("Api", "cdk-app/cdk.out");
    expect([result.outcome, await answerOf(result)]).toEqual(["unchanged", "By the CDK, Ada"]);
  });
});
