import { paginateListObjectsV2, S3Client } from "@aws-sdk/client-s3";
import { runIdOf, STORED } from "../../core/runs/request.ts";
import { EmbeddedEngine } from "../../adapters/local/engine.ts";
import { STEPS } from "../../cli/engines/steps.ts";
import { LocalWakeups } from "../../adapters/local/wakeups.ts";
import { AwsAccess } from "../../adapters/aws/access.ts";
import { Bucket } from "../../adapters/aws/bucket.ts";
import { bucketFiles } from "../../adapters/aws/files.ts";
import { handler as onEvent } from "../../functions/on-event.ts";
import { FakeAws } from "../fakes/aws/index.ts";
import { preload } from "./cloud.ts";
import { MemoryLedger, MemoryStore } from "./memory-ports.ts";
import { VirtualClock } from "../virtual-clock.ts";

export const BUCKET = "uploads";
const PLACE = { account: "111122223333", region: "us-east-1" };

/**
 * An installation in this process: the shipped definitions and handlers, woken by events, over a fake AWS on virtual time.
 * Options: `clock`, `aws`, `kinds`, `azure`, `random`, and `settings`, which go into `ports.installation`.
 * `intercept(step, invoke, execution)`, if set on the result, wraps each handler call, and may give `invoke` other ports.
 */
export async function createInstallation(options = {}) {
  const { clock = new VirtualClock(), aws = new FakeAws(clock), kinds = [], azure = undefined, settings = {}, random } = options;
  await preload(["stack", ...kinds, ...(azure ? ["azure"] : [])]);
  const handlers = Object.fromEntries(
    await Promise.all(Object.entries(STEPS).map(async ([name, load]) => [name, (await load()).handler])),
  );
  for (const bucket of [BUCKET, "work"]) aws.s3.createBucket(bucket, { versioned: bucket === BUCKET });
  const access = new AwsAccess(clock, { ...PLACE, client: { requestHandler: aws.requestHandler } });
  const engine = new EmbeddedEngine({
    clock,
    random,
    id: "installed",
    isRunningElsewhere: () => false,
    onState: ({ machine, name, cursor }) => site.history.push({ machine, name, ...cursor }),
    invoke(step, payload, execution) {
      const invoke = (given = ports) => handlers[step](payload, { ports: given });
      return site.intercept ? site.intercept(step, invoke, execution) : invoke();
    },
  });
  const forwarded = {
    covers: ({ account, region }) => account === PLACE.account && region === PLACE.region,
    watch() {},
    forget() {},
  };
  const installation = {
    ...PLACE,
    stackName: "stackhand",
    bucket: BUCKET,
    workBucket: "work",
    deployRoleArn: `arn:aws:iam::${PLACE.account}:role/stackhand-deploy`,
    quietSeconds: 10,
    maxSweepChanges: 10,
    allowDestroyInUploads: true,
    async listBucket() {
      const objects = [];
      for await (const { Contents = [] } of paginateListObjectsV2({ client: access.client(S3Client, {}) }, { Bucket: BUCKET })) {
        objects.push(
          ...Contents.map(({ Key, ETag, LastModified }) => ({ key: Key, etag: ETag, modifiedAt: LastModified.getTime() })),
        );
      }
      return objects;
    },
    versionOf: (key) => new Bucket(access, PLACE, BUCKET).versionOf(key),
    ...settings,
  };
  const ports = {
    clock,
    engine,
    installation,
    aws: access,
    azure: azure ?? { env: {} },
    ledger: new MemoryLedger(),
    store: new MemoryStore(clock),
    files: bucketFiles(access, BUCKET, []),
    wakeups: new LocalWakeups((token) => engine.complete(token), forwarded),
    notifier: { tell: async (notice) => void (["progress", "result"].includes(notice.type) || site.notices.push(notice)) },
  };

  let started = 0;
  const pending = new Set();
  const site = {
    clock,
    aws,
    ports,
    engine,
    cfn: aws.cloudformation(),
    history: [],
    /** What would go to EventBridge. */
    notices: [],
    intercept: undefined,

    /** Every event passes through here. Replace it to lose, repeat or delay them. */
    route: (event) => site.deliver(event),

    deliver(event) {
      const handled = onEvent(event, { ports }).finally(() => pending.delete(handled));
      pending.add(handled);
      return handled;
    },

    /** Writes objects, or deletes those given as null, and sends their events. What is not text is written as JSON. */
    upload(files) {
      for (const [key, content] of Object.entries(files)) {
        if (content === null) aws.s3.delete(BUCKET, key);
        else aws.s3.put(BUCKET, key, typeof content === "string" ? content : JSON.stringify(content, null, 1));
        void site.route({
          source: "aws.s3",
          "detail-type": content === null ? "Object Deleted" : "Object Created",
          detail: { object: { key } },
        });
      }
    },

    /** Starts an execution. Its `result()` waits for it, and gives the stored result with the `execution`. */
    async start(machine, input) {
      const name = `asked-${++started}`;
      const id = await engine.start(machine, name, input);
      const run = runIdOf(machine, name);
      const result = async () => {
        const execution = engine.executions.get(id);
        await execution.done;
        const stored = await ports.store.get(STORED.result(run));
        return { ...(stored ?? execution.output ?? JSON.parse(JSON.parse(execution.error.Cause).errorMessage)), execution };
      };
      return { id, run, result };
    },

    execute: async (machine, input) => (await site.start(machine, input)).result(),
    sweep: () => site.execute("reconcile", { trigger: "sweep" }),

    async approve(planId) {
      const { machine, input } = await ports.store.get(STORED.approval(planId));
      return site.execute(machine, { ...input, approve: [planId] });
    },

    /** Waits until no event or execution is under way. */
    async settle() {
      for (;;) {
        const running = [...engine.executions.values()].filter(({ status }) => status === "RUNNING");
        if (running.length + pending.size === 0) return;
        await Promise.allSettled([...pending, ...running.map(({ done }) => done)]);
      }
    },

    async close() {
      for (const id of engine.executions.keys()) engine.stop(id);
      await aws.close();
    },
  };
  aws.onEvent = (event) => void site.route(event);
  return site;
}
