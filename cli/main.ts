#!/usr/bin/env node
import { run } from "./program.ts";

// The pinned SDK works on Node 20. Its notice about later releases is not for our users.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

const interrupt = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, () => (interrupt.signal.aborted ? process.exit(130) : interrupt.abort()));
}
// A reader such as `head` may leave early. That must not stop a deployment.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);

const { env, stdout, stderr } = process;
const host = {
  cwd: process.cwd(),
  env,
  stdout,
  stderr,
  interrupt: interrupt.signal,
  get stdin() {
    return process.stdin;
  },
};
const code = await run(process.argv.slice(2), host);
await Promise.all([stdout, stderr].map((stream) => new Promise((resolve) => stream.write("", resolve))));
process.exit(code);
