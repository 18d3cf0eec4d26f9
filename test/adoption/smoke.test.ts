import { execFile } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { PassThrough } from "node:stream";
import { promisify } from "node:util";
import { describe, expect, it, onTestFinished } from "vitest";
import { smoke } from "../../scripts/smoke.ts";
import { createNetworkedWorld } from "./worlds.ts";

const OPT_IN = ["--account", "111122223333", "--region", "us-east-1"];

/**
 * The fake knows nothing of wait conditions, so one that nobody signals is scripted to fail on its
 * way in.
 */
function timeOutWaitConditions({ input }) {
  if (!input.TemplateBody?.includes("NeverSignalled")) return;
  const template = JSON.parse(input.TemplateBody);
  template.Resources.NeverSignalled.Metadata = { Fake: { Fail: "WaitCondition timed out" } };
  input.TemplateBody = JSON.stringify(template);
}

async function runSmoke(world, args, interrupt = new AbortController().signal) {
  let printed = "";
  const output = new PassThrough().on("data", (chunk) => (printed += chunk));
  const { dir: cwd, clock, aws } = world;
  const awsClient = { requestHandler: aws.requestHandler };
  const code = await smoke(args, {
    cwd,
    env: {},
    stdin: new PassThrough(),
    stdout: output,
    stderr: output,
    interrupt,
    clock,
    awsClient,
  });
  const folder = /destroy --yes "(.+)"/.exec(printed)?.[1];
  if (folder) onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return { code, printed, folder };
}

function leftIn({ cfn, ec2 }) {
  const { vpcs, subnets } = ec2.region().inventory;
  return [
    ...cfn.stacks().filter(({ status }) => status !== "DELETE_COMPLETE"),
    ...vpcs,
    ...subnets,
  ];
}

describe("the smoke test, on the fake", () => {
  it("refuses to start as a program without the opt-in", async () => {
    const ran = await promisify(execFile)("npm", ["run", "--silent", "smoke"]).catch(
      (error) => error,
    );
    expect(ran).toMatchObject({ code: 2, stderr: expect.stringContaining("--account") });
  });

  it.each([
    [[]],
    [["--region", "us-east-1"]],
    [["--account", "--region", "us-east-1"]],
    [[...OPT_IN, "--dry-run"]],
  ])("makes no call with the arguments %j", async (args) => {
    const world = await createNetworkedWorld({ sockets: false });
    expect((await runSmoke(world, args)).code).toBe(2);
    expect(world.aws.calls).toEqual([]);
  });

  it("touches nothing in an account other than the one named", async () => {
    const world = await createNetworkedWorld({ sockets: false });
    const ran = await runSmoke(world, ["--account", "999988887777", "--region", "us-east-1"]);
    expect(ran).toMatchObject({
      code: 2,
      printed: expect.stringContaining("is for account 999988887777"),
    });
    expect(world.aws.calls.filter(({ action }) => action !== "GetCallerIdentity")).toEqual([]);
  });

  it("passes under a new name each time, and leaves nothing", async () => {
    const world = await createNetworkedWorld({ sockets: false });
    world.aws.intercept = timeOutWaitConditions;
    for (const ran of [await runSmoke(world, OPT_IN), await runSmoke(world, OPT_IN)]) {
      expect(ran).toMatchObject({
        code: 0,
        printed: expect.stringContaining("ok: holds a loss for approval"),
      });
      expect(existsSync(ran.folder)).toBe(false);
    }
    expect(new Set(world.cfn.operations.map(({ stackName }) => stackName)).size).toBe(2);
    expect(leftIn(world)).toEqual([]);
  });

  it.each(["CreateStack", "CreateRoute", "CreateChangeSet"])(
    "cleans up when it fails because %s is denied",
    async (action) => {
      const world = await createNetworkedWorld({ sockets: false });
      world.aws.settings.deny = [action];
      expect(await runSmoke(world, OPT_IN)).toMatchObject({
        code: 1,
        printed: expect.stringContaining("ok: leaves nothing"),
      });
      expect(world.aws.count("CreateVpc")).toBe(1);
      expect(leftIn(world)).toEqual([]);
    },
  );

  it.each(["CreateVpc", "CreateStack"])("cleans up after Ctrl-C during %s", async (during) => {
    const world = await createNetworkedWorld({ sockets: false });
    const interrupt = new AbortController();
    world.aws.intercept = ({ action }) => void (action === during && interrupt.abort());
    expect((await runSmoke(world, OPT_IN, interrupt.signal)).code).toBe(1);
    await world.clock.sleep(600_000);
    expect(leftIn(world)).toEqual([]);
  });

  it("fails, and gives a command that finishes the job, when it cannot clean up", async () => {
    const world = await createNetworkedWorld({ sockets: false });
    world.aws.intercept = timeOutWaitConditions;
    world.aws.settings.deny = ["DeleteStack"];
    const { code, printed, folder } = await runSmoke(world, OPT_IN);
    expect({ code, printed }).toEqual({
      code: 1,
      printed: expect.stringContaining("may still exist"),
    });
    world.aws.settings.deny = [];
    expect((await world.run(["destroy", "--yes", folder])).code).toBe(0);
    expect(leftIn(world)).toEqual([]);
  });
});
