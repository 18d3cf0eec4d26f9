import { Readable } from "node:stream";
import { text } from "node:stream/consumers";

// How an SDK command reaches the fake AWS. XML and signatures are most of what a run costs, so
// there is a quick way too.

export const PLACE = { account: "111122223333", region: "us-east-1" };
const MAX_REMEMBERED = 20_000;
const clients = new Map();
const remembered = new Map();

function send(make, command, handle) {
  const requestHandler = { handle: (request, options) => options.handle(request) };
  const credentials = { accessKeyId: "test", secretAccessKey: "test" };
  if (!clients.has(make))
    clients.set(
      make,
      new make({ region: PLACE.region, maxAttempts: 1, credentials, requestHandler }),
    );
  return clients.get(make).send(command, { handle });
}

export function sendOverWire(make, command, fake) {
  return send(make, command, (request) => fake.requestHandler.handle(request));
}

function remember(key, work) {
  if (remembered.size > MAX_REMEMBERED) remembered.clear();
  if (!remembered.has(key)) remembered.set(key, work());
  return remembered.get(key);
}

/**
 * The fake answers every call, but the SDK encodes each distinct request, and decodes each distinct
 * answer, only once.
 */
async function sendTranslated(make, command, fake) {
  const { name } = command.constructor;
  const encode = () =>
    send(make, command, (request) =>
      Promise.reject(Object.assign(new Error("encoded"), { request })),
    );
  const request = await remember(name + JSON.stringify(command.input), () =>
    encode().catch((error) => error.request),
  );
  const { response } = await fake.requestHandler.handle(request);
  const body = await text(response.body);
  const replay = async () => ({
    response: { ...response, body: Readable.from([Buffer.from(body)]) },
  });
  return structuredClone(await remember(name + body, () => send(make, command, replay)));
}

/** The fakes of CloudFormation and Secrets Manager take and give the SDK's own shapes. */
export async function sendQuickly(make, command, fake) {
  const action = command.constructor.name.replace(/Command$/, "");
  if (make.name === "SecretsManagerClient") return fake.secrets.serve(action, command.input, PLACE);
  if (make.name !== "CloudFormationClient") return sendTranslated(make, command, fake);
  return structuredClone(fake.cloudformation().serve(action, structuredClone(command.input)));
}
