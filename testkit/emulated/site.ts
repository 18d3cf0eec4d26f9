import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { CreateBucketCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { paginateGetExecutionHistory, type HistoryEvent } from "@aws-sdk/client-sfn";
import { runningExecutions, stateOf, type Ended, type RemoteRun } from "../../cli/engines/executions.ts";
import type { MachineName } from "../../core/ports/ports.ts";
import { runIdOf } from "../../core/runs/request.ts";
import { AwsAccess } from "../../adapters/aws/access.ts";
import { systemClock } from "../../adapters/clock.ts";
import { servicesAt } from "../../adapters/aws/services.ts";
import { DEFAULT_ACCOUNT, DEFAULT_REGION, FakeAws, type StackStatusEvent } from "../fakes/aws/index.ts";
import { FakeAzure } from "../fakes/azure/index.ts";
import { FakeEc2 } from "../fakes/ec2/index.ts";
import { startMiniStack } from "./emulator.ts";
import { loopbackEnvironment } from "../environment.ts";
import { startGateway, type Passage } from "./gateway.ts";
import { deliverServiceEvent } from "./service-events.ts";

export const ADDRESS = { name: "stackhand", partition: "aws", account: DEFAULT_ACCOUNT, region: DEFAULT_REGION };
const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));
/** The emulator's own administrator. Each function signs with a key of its role. */
const OWNER = { accessKeyId: "test", secretAccessKey: "test" };

export type Site = Awaited<ReturnType<typeof startSite>>;

export interface Ran {
  code: number;
  stdout: string;
  stderr: string;
}

/** Polls until `look` gives something, and returns that. */
export async function until<Value>(what: string, look: () => Promise<Value> | Value, seconds = 45): Promise<NonNullable<Value>> {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(100)) {
    const value = await look();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for ${what}`);
}

/**
 * An empty account to install into. MiniStack hosts the installation, and enforces its IAM policies. What the handlers manage
 * is in our fakes, since MiniStack's CloudFormation sends no status events and cannot be told to fail or take its time.
 */
export async function startSite() {
  const fake = new FakeAws(systemClock);
  const ec2 = new FakeEc2(systemClock);
  const azure = new FakeAzure(systemClock);
  Object.assign(fake.settings, { resourceSeconds: 0.3, changeSetSeconds: 0.2, driftSeconds: 0.2 });
  Object.assign(azure.cloud.settings, { resourceSeconds: 1, deleteSeconds: 1, whatIfSeconds: 0 });
  fake.mount("ec2", ec2.handler);
  const fakeUrl = await fake.listen();
  const gateway = await startGateway({ azure, aws: route });
  const { AZURE_SUBSCRIPTION_ID: subscription = "", ...azureSettings } = azure.env(gateway.url.replace("http:", "https:"));
  const emulator = await startMiniStack({
    ...azureSettings,
    AUTH: "true",
    MINISTACK_ACCOUNT_ID: ADDRESS.account,
    AWS_ENDPOINT_URL: gateway.url,
  }).catch(async (error: unknown) => {
    await Promise.all([gateway.close(), fake.close()]);
    throw error;
  });
  const aws = new AwsAccess(systemClock, { ...ADDRESS, client: { endpoint: gateway.url, credentials: OWNER } });
  const services = servicesAt(ADDRESS, aws, systemClock);
  const dir = mkdtempSync(join(tmpdir(), "stackhand site "));
  const children = new Set<ChildProcess>();
  let started = 0;

  async function route(passage: Passage): Promise<string> {
    const [, bucket, key] = passage.method === "PUT" ? (/^\/([^/]+)\/templates\/([^?]+)/.exec(passage.path) ?? []) : [];
    if (bucket && key) {
      fake.s3.put(bucket, `templates/${key}`, passage.body.toString());
      // MiniStack takes the first folder of any TemplateURL for its bucket.
      const s3 = aws.client(S3Client, {});
      await s3.send(new CreateBucketCommand({ Bucket: "templates" }));
      await s3.send(new PutObjectCommand({ Bucket: "templates", Key: key, Body: passage.body }));
    }
    const managed = passage.accessKey !== OWNER.accessKeyId && ["cloudformation", "ec2"].includes(passage.service);
    if (managed && !site.isEmulated(passage)) return fakeUrl;
    if (passage.service === "cloudformation" && /Action=\w+ChangeSet/.test(passage.body.toString())) {
      // MiniStack finds a change set by its stack's name only, where CloudFormation takes the id too.
      passage.body = Buffer.from(passage.body.toString().replace(/\bStackName=arn[^&]*?stack%2F([\w-]+)[^&]*/, "StackName=$1"));
    }
    return emulator.url;
  }

  const site = {
    ...services,
    aws,
    fake,
    azure,
    subscription,
    dir,
    ec2: ec2.region(),
    cfn: fake.cloudformation(),
    passages: gateway.passages,
    env: loopbackEnvironment(gateway.url),
    /** Replace these to lose a status event, or to send a handler's call to MiniStack's own CloudFormation. */
    isLost: (_event: StackStatusEvent): boolean => false,
    isEmulated: (_passage: Passage): boolean => false,

    send: (event: object): Promise<number> => deliverServiceEvent(aws, event),

    /** The `detail` of each event that the handlers have put. */
    published: () =>
      gateway.passages
        .filter(({ headers }) => headers["x-amz-target"] === "AWSEvents.PutEvents")
        .map(({ body }) => JSON.parse(JSON.parse(body.toString()).Entries[0].Detail)),

    /** Writes files into the project folder. What is not text is written as JSON. */
    write(files: Record<string, unknown>): void {
      for (const [name, content] of Object.entries(files)) {
        mkdirSync(dirname(join(dir, name)), { recursive: true });
        writeFileSync(join(dir, name), typeof content === "string" ? content : JSON.stringify(content, undefined, 1));
      }
    },

    read: (name: string): string => readFileSync(join(dir, name), "utf8"),

    edit(name: string, before: string, after: string): void {
      if (!site.read(name).includes(before)) throw new Error(`${name} has no ${before}`);
      site.write({ [name]: site.read(name).replace(before, after) });
    },

    /** Runs the built CLI in the project folder. `onOutput` sees both streams as they come. */
    async cli(args: string[], onOutput?: (text: string, child: ChildProcess) => void): Promise<Ran> {
      const child = spawn(process.execPath, [CLI, ...args], {
        cwd: dir,
        env: site.env,
        timeout: 90_000,
        stdio: ["ignore", "pipe", "pipe"],
      });
      const ran = { stdout: "", stderr: "" };
      children.add(child);
      for (const stream of ["stdout", "stderr"] as const) {
        child[stream].setEncoding("utf8").on("data", (text: string) => {
          ran[stream] += text;
          onOutput?.(text, child);
        });
      }
      const [code] = (await once(child, "close")) as [number];
      children.delete(child);
      return { ...ran, code };
    },

    /** Runs a command with --json, and gives its document with `code`, `stdout` and `stderr`. */
    async json(...args: string[]) {
      const ran = await site.cli([...args, "--json"]);
      return { ...JSON.parse(ran.stdout), ...ran };
    },

    async historyOf(executionArn: string): Promise<HistoryEvent[]> {
      const events: HistoryEvent[] = [];
      for await (const page of paginateGetExecutionHistory({ client: services.states }, { executionArn }))
        events.push(...page.events!);
      return events;
    },

    async statesOf(execution: string): Promise<string[]> {
      return (await site.historyOf(execution)).flatMap((event) => event.stateEnteredEventDetails?.name ?? []);
    },

    async start(machine: MachineName, input: object): Promise<RemoteRun> {
      const name = `asked-${++started}`;
      return { machine, run: runIdOf(machine, name), execution: await services.engine.start(machine, name, input) };
    },

    ending(remote: RemoteRun, seconds?: number): Promise<Ended> {
      const look = async (): Promise<Ended | undefined> => {
        const state = await stateOf(services, remote);
        return typeof state === "object" ? state : undefined;
      };
      return until(`the end of ${remote.run}`, look, seconds);
    },

    /** StartExecution, as a caller with no CLI would use it. */
    async execute(machine: MachineName, input: object): Promise<RemoteRun & Ended> {
      const remote = await site.start(machine, input);
      return { ...remote, ...(await site.ending(remote)) };
    },

    /** Waits until the bucket sets nothing more off. */
    async reconciled(): Promise<void> {
      await until(
        "reconciles to end",
        async () => !(await runningExecutions(services)).some((arn) => arn.includes("-reconcile:")),
      );
    },

    async stop(): Promise<void> {
      for (const child of children) child.kill("SIGKILL");
      await fake.close();
      await emulator.stop();
      await gateway.close();
      rmSync(dir, { recursive: true, force: true });
    },
  };
  fake.onEvent = (event) => void (site.isLost(event) || site.send(event).catch((error: unknown) => console.error(error)));
  return site;
}
