import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { onTestFinished, vi } from "vitest";
import { systemClock } from "../../adapters/clock.ts";
import { run } from "../../cli/program.ts";
import { declareApp, service, topic } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

/** Listens on loopback until the test ends, and returns `HOST:PORT`. */
export async function listen(server) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => undefined)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${server.address().port}`;
}

function forward(url, request, body, response) {
  const { method, headers } = request;
  httpRequest(url, { method, headers }, (reply) =>
    reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
  )
    .on("error", () => response.destroy())
    .end(body);
}

/** A company's proxy, which reaches only loopback. `seen` has each target that it was asked for. */
export async function createProxy({ login = undefined } = {}) {
  const seen = [];
  const admits = ({ headers }, target) =>
    target.startsWith("127.0.0.1:") &&
    (!login || headers["proxy-authorization"] === `Basic ${btoa(login)}`);
  const server = createServer(async (request, response) => {
    const { host } = new URL(request.url);
    seen.push(host);
    if (admits(request, host)) forward(request.url, request, await buffer(request), response);
    else response.writeHead(407).end();
  });
  server.on("connect", (request, socket) => {
    seen.push(request.url);
    if (!admits(request, request.url))
      return socket.end("HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n");
    const onward = connect(Number(request.url.split(":")[1]), "127.0.0.1", () => {
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(onward).pipe(socket);
    }).on("error", () => socket.destroy());
  });
  return { seen, address: await listen(server) };
}

/**
 * Someone's computer: the CLI finds the fake AWS, its credentials and its way there from variables
 * and files alone, on real sockets. With a `certificate` AWS is served over TLS. `machine.answer`
 * may answer a request in AWS's place, and then returns true.
 */
export async function createMachine({ certificate = undefined } = {}) {
  const world = await createWorld({ clock: systemClock, sockets: false });
  declareApp(world, service(topic, { Seconds: 0 }));
  const fake = await world.aws.listen();
  const serve = async (request, response) => {
    const body = await buffer(request);
    machine.requests.push({ url: request.url, headers: request.headers, body: String(body) });
    if (!machine.answer?.(machine.requests.at(-1), response))
      forward(fake + request.url, request, body, response);
  };
  const address = await listen(
    certificate ? createTlsServer(certificate, serve) : createServer(serve),
  );
  const machine = {
    ...world,
    address,
    requests: [],
    answer: undefined,
    path: (name) => join(world.dir, name),

    set(variables) {
      for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
    },

    /** Puts the AWS CLI's two files in the place of the keys in the environment. */
    configure(config, credentials = "") {
      world.write({ config, credentials });
      machine.set({
        AWS_ACCESS_KEY_ID: undefined,
        AWS_SECRET_ACCESS_KEY: undefined,
        AWS_CONFIG_FILE: machine.path("config"),
        AWS_SHARED_CREDENTIALS_FILE: machine.path("credentials"),
      });
    },

    /** Runs a command with --json. `typed` is typed at a terminal; the rest goes to the host. */
    async json(args, { typed = undefined, ...more } = {}) {
      const isTTY = typed !== undefined;
      const [stdin, stdout, stderr] = [1, 2, 3].map(() => new PassThrough({ encoding: "utf8" }));
      const printed = { stdout: "", stderr: "" };
      stdout.on("data", (text) => (printed.stdout += text));
      stderr.on("data", (text) => (printed.stderr += text));
      if (isTTY) stdin.write(`${typed}\n`);
      const code = await run([...args, "--json"], {
        cwd: world.dir,
        env: process.env,
        stdin: Object.assign(stdin, { isTTY }),
        stdout,
        stderr: Object.assign(stderr, { isTTY }),
        interrupt: new AbortController().signal,
        engine: { random: () => 0 },
        ...more,
      });
      await new Promise(setImmediate);
      return { ...JSON.parse(printed.stdout), code, ...printed };
    },
  };
  machine.set({
    AWS_ENDPOINT_URL: `${certificate ? "https" : "http"}://${address}`,
    HOME: world.dir,
    TERM: "dumb",
  });
  onTestFinished(() => vi.unstubAllEnvs());
  return machine;
}
