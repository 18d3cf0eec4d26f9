import { execFile } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { PassThrough } from "node:stream";
import { promisify } from "node:util";
import { CloudFormationClient, DescribeStacksCommand } from "@aws-sdk/client-cloudformation";
import { CloudWatchLogsClient, DescribeLogGroupsCommand } from "@aws-sdk/client-cloudwatch-logs";
import { DynamoDBClient, ListTablesCommand } from "@aws-sdk/client-dynamodb";
import { LambdaClient, ListFunctionsCommand } from "@aws-sdk/client-lambda";
import { ListBucketsCommand, S3Client } from "@aws-sdk/client-s3";
import { describe, expect, it, onTestFinished } from "vitest";
import { smoke } from "../../scripts/smoke.ts";
import { PUBLIC_PARAMETER } from "../../scripts/smoke/templates.ts";
import { startAccount } from "../../testkit/emulated/account.ts";
import { buildOnce } from "../installed/build.ts";
import { createNetworkedWorld } from "./worlds.ts";

const PLACE = ["--account", "111122223333", "--region", "us-east-1"];
const OPT_IN = [...PLACE, "--only", "embedded"];
const STAGING = "stackhand-staging-111122223333-us-east-1";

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

async function createAccount() {
  const world = await createNetworkedWorld({ sockets: false });
  world.aws.ssm.set(PUBLIC_PARAMETER, "ami-12345678");
  world.aws.intercept = timeOutWaitConditions;
  return world;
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
  const folder = /--clean-up "(.+)"/.exec(printed)?.[1];
  if (folder) onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return { code, printed, folder };
}

function leftIn({ aws, cfn, ec2 }) {
  const { vpcs, subnets } = ec2.region().inventory;
  return [
    ...cfn.stacks().filter(({ status }) => status !== "DELETE_COMPLETE"),
    ...vpcs,
    ...subnets,
    ...aws.s3.buckets.keys(),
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
    [[...PLACE, "--only", "azure"]],
  ])("makes no call with the arguments %j", async (args) => {
    const world = await createAccount();
    expect((await runSmoke(world, args)).code).toBe(2);
    expect(world.aws.calls).toEqual([]);
  });

  it("touches nothing in an account other than the one named", async () => {
    const world = await createAccount();
    const ran = await runSmoke(world, ["--account", "999988887777", "--region", "us-east-1"]);
    expect(ran).toMatchObject({
      code: 2,
      printed: expect.stringContaining("is for account 999988887777"),
    });
    expect(world.aws.calls.filter(({ action }) => action !== "GetCallerIdentity")).toEqual([]);
  });

  it("passes under a new name each time, and leaves nothing", async () => {
    const world = await createAccount();
    for (const ran of [await runSmoke(world, OPT_IN), await runSmoke(world, OPT_IN)]) {
      expect(ran).toMatchObject({
        code: 0,
        printed: expect.stringContaining("ok: updates through a transform"),
      });
      expect(existsSync(ran.folder)).toBe(false);
    }
    expect(new Set(world.cfn.operations.map(({ stackName }) => stackName)).size).toBe(6);
    expect(leftIn(world)).toEqual([]);
  });

  it.each(["CreateStack", "CreateRoute", "ExecuteChangeSet"])(
    "cleans up when it fails because %s is denied",
    async (action) => {
      const world = await createAccount();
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
    const world = await createAccount();
    const interrupt = new AbortController();
    world.aws.intercept = ({ action }) => void (action === during && interrupt.abort());
    expect((await runSmoke(world, OPT_IN, interrupt.signal)).code).toBe(1);
    await world.clock.sleep(600_000);
    expect(leftIn(world)).toEqual([]);
  });

  it("leaves the staging bucket, with other templates in it, to those who use it", async () => {
    const world = await createAccount();
    world.aws.s3.createBucket(STAGING, { versioned: false });
    world.aws.s3.put(STAGING, "templates/theirs.template", "{}");
    expect((await runSmoke(world, OPT_IN)).code).toBe(0);
    expect(world.aws.s3.keys(STAGING)).toEqual(["templates/theirs.template"]);
  });

  it("cleans up only after a smoke test", async () => {
    const world = await createAccount();
    world.write({ "trial.json": { id: "production" } });
    expect((await runSmoke(world, [...PLACE, "--clean-up", world.dir])).code).toBe(2);
    expect(existsSync(world.dir)).toBe(true);
  });

  it("cleans up after an install that fails", async () => {
    await buildOnce();
    await import("../../infra/synthesize.ts");
    const world = await createAccount();
    // The fake makes no bucket for the stack, so the install cannot store its code.
    expect(await runSmoke(world, [...PLACE, "--only", "installed"])).toMatchObject({
      code: 1,
      printed: expect.stringContaining("ok: leaves nothing"),
    });
    expect(world.cfn.destroyed.map(({ type }) => type)).toContain("AWS::IAM::Role");
    expect([leftIn(world), world.cfn.abandoned]).toEqual([[], []]);
  });

  it("fails, and gives a command that finishes the job, when it cannot clean up", async () => {
    const world = await createAccount();
    world.aws.settings.deny = ["DeleteStack"];
    const { code, printed, folder } = await runSmoke(world, OPT_IN);
    expect({ code, printed }).toEqual({
      code: 1,
      printed: expect.stringContaining("may still exist"),
    });
    world.aws.settings.deny = [];
    expect((await runSmoke(world, [...PLACE, "--clean-up", folder])).code).toBe(0);
    expect(leftIn(world)).toEqual([]);
  });
});

it(
  "the smoke test's installed side passes on the emulated account, and leaves nothing",
  { timeout: 300_000 },
  async () => {
    await buildOnce();
    const account = await startAccount();
    onTestFinished(() => account.close());
    account.fake.ssm.set(PUBLIC_PARAMETER, "ami-12345678");
    account.fake.intercept = timeOutWaitConditions;
    const args = ["--import", "tsx", "scripts/smoke.ts", ...PLACE, "--only", "installed"];
    const { stdout } = await promisify(execFile)(process.execPath, args, {
      env: account.env,
      timeout: 280_000,
    });
    expect(stdout).toMatch(/ok: installs[^]*ok: carries out an upload[^]*ok: leaves nothing/);

    const listings = [
      [CloudFormationClient, DescribeStacksCommand],
      [CloudWatchLogsClient, DescribeLogGroupsCommand],
      [DynamoDBClient, ListTablesCommand],
      [LambdaClient, ListFunctionsCommand],
      [S3Client, ListBucketsCommand],
    ].map(([Client, Command]) => account.aws.client(Client, {}).send(new Command({})));
    expect(
      JSON.stringify(await Promise.all(listings)).match(/[\w/-]*(smoke|staging)[\w/-]*/g),
    ).toBeNull();
  },
);
