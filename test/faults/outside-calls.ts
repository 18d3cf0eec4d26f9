// The kind loads these on first use, and virtual time would run on meanwhile.
import "@azure/arm-network";
import "@azure/arm-resources";
import { createHttpHeaders } from "@azure/core-rest-pipeline";
import { AwsAccess } from "../../adapters/aws/access.ts";
import { badInput, transient } from "../../core/basics/errors.ts";
import { BUCKET } from "../../testkit/in-process/installation.ts";
import { PLACE, sendOverWire, sendQuickly } from "./delivery.ts";

const READS =
  /^(Describe|List|Get|get$|list|read$|isRunning$|writtenAt$|version$|GET |POST (whatIf|validate|exportTemplate)$)/;
const PORTS = {
  ledger: ["get", "put", "list"],
  store: ["get", "put", "list", "remove", "writtenAt"],
  engine: ["start", "isRunning"],
  wakeups: ["wait", "wake"],
  publisher: ["publish"],
};

const sdkError = (name, httpStatusCode = 0) =>
  Object.assign(new Error(name), { name, $metadata: { httpStatusCode } });

/**
 * What a caller sees of each fault. An installation's other ports are AWS calls that have used up
 * their attempts.
 */
const SYMPTOMS = {
  aws: (fault) =>
    Promise.reject(
      fault === "throttled"
        ? sdkError("Throttling", 400)
        : fault === "refused"
          ? sdkError("InternalFailure", 500)
          : sdkError("TimeoutError"),
    ),
  async azure(fault, { input: request }) {
    if (fault === "reply lost") throw new Error("socket hang up");
    const headers = createHttpHeaders(fault === "throttled" ? { "retry-after": "7" } : {});
    return { request, status: fault === "throttled" ? 429 : 500, headers, bodyAsText: "{}" };
  },
  other: (fault, { name }) => Promise.reject(transient("NoAnswer", `${name} failed: ${fault}`)),
};

/**
 * Fails a call as `refused` or `throttled`, which have no effect, or as `reply lost`, which has.
 */
export async function failCall(fault, call, perform) {
  if (fault === "reply lost") await perform().catch(() => undefined);
  return (SYMPTOMS[call.port] ?? SYMPTOMS.other)(fault, call);
}

/**
 * The product's own retries and budgets, over clients whose every attempt passes through `pass`.
 */
function awsThrough(pass, clock, fake, wire) {
  const access = new AwsAccess(clock, PLACE);
  const standIns = new Map();
  const standInFor = (make) =>
    class {
      middlewareStack = { add: (middleware) => (this.middleware = middleware) };
      send(command) {
        const { input, constructor } = command;
        const action = constructor.name.replace(/Command$/, "");
        const perform = () => (wire ? sendOverWire : sendQuickly)(make, command, fake);
        return this.middleware(() => pass("aws", action, input, perform), {
          commandName: constructor.name,
        })({ input });
      }
    };
  return {
    region: (scope) => access.region(scope),
    account: (scope) => access.account(scope),
    client(make, scope) {
      if (!standIns.has(make)) standIns.set(make, standInFor(make));
      return access.client(standIns.get(make), scope);
    },
  };
}

/**
 * Ports for one invocation of a handler, as a fresh Lambda would have them. Each call to the
 * outside goes through `around(call, perform)`. With `wire`, all AWS calls go through the real SDK.
 */
export function portsThrough(around, clock, { site, azure, uploaded, wire }) {
  const pass = (port, action, input, perform) =>
    around(
      { port, action, input, name: `${port} ${action}`, writes: !READS.test(action) },
      perform,
    );
  const ports = { ...site.ports, clock, aws: awsThrough(pass, clock, site.aws, wire) };
  for (const [port, methods] of Object.entries(PORTS)) {
    const real = site.ports[port];
    ports[port] = {
      url: (key) => real.url(key),
      covers: (watch) => real.covers(watch),
      idOf: (...args) => real.idOf(...args),
    };
    for (const method of methods)
      ports[port][method] = (...args) => pass(port, method, args, () => real[method](...args));
  }
  const read = async (location) => {
    if (!uploaded.has(location))
      throw badInput("NoSuchFile", `there is no ${location}`, "Upload it.");
    const { text, version } = uploaded.get(location);
    return { location: `s3://${BUCKET}/${location}`, bytes: Buffer.from(text), version };
  };
  ports.files = { read: (location) => pass("files", "read", location, () => read(location)) };
  const listing = async () =>
    [...uploaded].map(([key, { version, modifiedAt }]) => ({ key, etag: version, modifiedAt }));
  ports.installation = {
    ...site.ports.installation,
    listBucket: () => pass("files", "list", "", listing),
    versionOf: (key) =>
      pass("files", "version", key, async () => uploaded.get(key)?.version ?? null),
  };
  const sendRequest = (request) => {
    const action = `${request.method} ${new URL(request.url).pathname.split("/").at(-1)}`;
    return pass("azure", action, request, () => azure.httpClient.sendRequest(request));
  };
  ports.azure = { ...azure.port(), clientOptions: { httpClient: { sendRequest } } };
  return ports;
}
