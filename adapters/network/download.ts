import type { IncomingMessage } from "node:http";
import { get, type Agent } from "node:https";
import { badInput, failureOf, refusal, StackhandError } from "../../core/basics/errors.ts";
import { assertReadableSize, type ReadFile } from "../../core/files/text.ts";
import type { Network } from "../../core/ports/network.ts";

const MAX_REDIRECTS = 5;
const SILENCE_MS = 30_000;

async function ask(url: URL, network: Network | undefined): Promise<IncomingMessage> {
  const agent = (await network?.agentFor(url)) as Agent | undefined;
  return new Promise((resolve, reject) => {
    const request = get(url, { agent, timeout: network?.silenceMs ?? SILENCE_MS }, resolve);
    request
      .on("error", reject)
      .on("timeout", () => request.destroy(new Error("it does not answer")));
  });
}

async function follow(location: string, network: Network | undefined): Promise<Uint8Array> {
  let url = new URL(location);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const reply = await ask(url, network);
    const { statusCode = 0, headers } = reply;
    if (statusCode === 200) {
      const chunks: Buffer[] = [];
      let size = 0;
      for await (const chunk of reply as AsyncIterable<Buffer>) {
        assertReadableSize(location, (size += chunk.length));
        chunks.push(chunk);
      }
      return Buffer.concat(chunks);
    }
    reply.destroy();
    if (statusCode === 404)
      throw badInput("NoSuchFile", `there is no ${location}`, "Correct the URL.");
    if (!headers.location) throw new Error(`it answers with status ${statusCode}`);
    url = new URL(headers.location, url);
  }
  throw new Error("it redirects too often");
}

/**
 * A failure is not transient: another's server that is down must not hold up all of a bucket's
 * scan.
 */
export async function download(location: string, network: Network | undefined): Promise<ReadFile> {
  const attempt = (): Promise<Uint8Array> => follow(location, network);
  const call = { label: `GET ${location}`, group: `GET ${location}`, changes: false };
  try {
    return { location, bytes: await (network ? network.watch(call, attempt) : attempt()) };
  } catch (error) {
    if (error instanceof StackhandError) throw error;
    throw refusal(
      "CannotDownload",
      `${location} cannot be read: ${failureOf(error).message}`,
      "Check the URL and the connection, or keep a copy in the project.",
    );
  }
}
