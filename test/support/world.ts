import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { PassThrough, Writable } from "node:stream";
import { onTestFinished } from "vitest";
import { run } from "../../cli/program.ts";
import { FakeAws } from "../../testkit/fakes/aws/index.ts";
import { preload } from "../../testkit/in-process/cloud.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { heldHttp } from "./held-http.ts";

function capture(isTTY = false) {
  const stream = new Writable({
    write(chunk, _, done) {
      stream.text += chunk;
      done();
    },
  });
  return Object.assign(stream, { text: "", isTTY });
}

/**
 * A project folder and a fake AWS on virtual time, with the whole CLI run in this process. It is
 * removed when the test ends. Options: `clock`; `kinds` to load besides stacks;
 * `azure: { env, clientOptions }`; `sockets: false` to skip HTTP at scale.
 */
export async function createWorld({
  clock = new VirtualClock(),
  kinds = [],
  azure = undefined,
  sockets = true,
} = {}) {
  await preload(["stack", ...kinds, ...(azure ? ["azure"] : [])]);
  const aws = new FakeAws(clock);
  const dir = mkdtempSync(join(tmpdir(), "stackhand test "));
  const awsClient = sockets
    ? { endpoint: await aws.listen(), requestHandler: heldHttp(clock) }
    : { requestHandler: aws.requestHandler };
  onTestFinished(async () => {
    if (sockets) awsClient.requestHandler.destroy();
    await aws.close();
    rmSync(dir, { recursive: true, force: true });
  });

  const world = {
    clock,
    aws,
    dir,
    cfn: aws.cloudformation(),
    env: { AWS_REGION: "us-east-1", ...azure?.env },
    /** Every state that any execution has entered: `{ machine, name, state, data, events }`. */
    history: [],

    /** Writes files. A value that is neither text nor bytes is written as JSON. */
    write(files) {
      for (const [name, content] of Object.entries(files)) {
        mkdirSync(dirname(join(dir, name)), { recursive: true });
        writeFileSync(
          join(dir, name),
          typeof content === "string" || content instanceof Uint8Array
            ? content
            : JSON.stringify(content, null, 1),
        );
      }
    },

    /** Writes stackhand.yaml with these resources. */
    declare(resources, defaults = undefined) {
      world.write({ "stackhand.yaml": { defaults, resources } });
    },

    /**
     * Runs a command line. Options: `interrupt` (an AbortSignal), `clock`, and `typed`, the answer
     * to a terminal's prompt.
     */
    async run(
      args,
      { interrupt = new AbortController().signal, typed = undefined, clock: ownClock = clock } = {},
    ) {
      const [stdout, stderr] = [capture(), capture(typed !== undefined)];
      const stdin = Object.assign(new PassThrough(), { isTTY: typed !== undefined });
      if (typed !== undefined) stdin.write(`${typed}\n`);
      const onState = ({ machine, name, cursor }) =>
        world.history.push({ machine, name, ...cursor });
      const env = typed === undefined ? world.env : { ...world.env, TERM: "dumb" };
      const host = {
        cwd: dir,
        env,
        stdin,
        stdout,
        stderr,
        interrupt,
        clock: ownClock,
        awsClient,
        azureClient: azure?.clientOptions,
        engine: { onState },
      };
      const code = await run(args, host);
      return { code, stdout: stdout.text, stderr: stderr.text };
    },

    /** Runs a command with --json, and gives its document with `code`, `stdout` and `stderr`. */
    async json(...args) {
      const ran = await world.run([...args, "--json"]);
      return { ...JSON.parse(ran.stdout), ...ran };
    },

    apply: (...args) => world.json("apply", ...args),
    plan: (...args) => world.json("plan", ...args),

    loseLedger() {
      rmSync(join(dir, ".stackhand"), { recursive: true, force: true });
    },
  };
  return world;
}
