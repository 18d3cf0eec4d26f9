import { once } from "node:events";
import { Agent, request as httpRequest, type IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import {
  createHttpHeaders,
  createPipelineRequest,
  type HttpMethods,
} from "@azure/core-rest-pipeline";
import { listenOnLoopback, type Listener } from "../fakes/aws/transport.ts";
import type { WireRequest, WireResponse } from "../fakes/aws/wire.ts";
import type { FakeAzure } from "../fakes/azure/index.ts";

/** One AWS request that passed through. */
export interface Passage extends WireRequest {
  accessKey: string;
  region: string;
  service: string;
  denied?: boolean;
}

/** Sends the request on to the server at a URL. */
export type Forward = (url: string) => Promise<Omit<WireResponse, "body"> & { body: Buffer }>;

export interface Routes {
  /** Gives the answer. It may first copy from the request, or adjust its body. */
  aws(passage: Passage, forward: Forward): ReturnType<Forward>;
  azure: FakeAzure;
}

/**
 * One address for the CLI and the handlers, which sends each request on to the emulator or to a
 * fake.
 */
export async function startGateway(routes: Routes): Promise<Listener> {
  const agent = new Agent({ keepAlive: true, timeout: 2000 });
  const listener = await listenOnLoopback(async (request) => {
    const { authorization = "" } = request.headers;
    if (authorization.startsWith("Bearer ")) return askAzure(routes.azure, request);
    const [, accessKey = "", region = "", service = ""] =
      /Credential=([^/]+)\/\d+\/([^/]+)\/([^/]+)\//.exec(authorization) ?? [];
    const passage: Passage = { ...request, accessKey, region, service };
    const reply = await routes.aws(passage, (url) => forward(passage, url, agent));
    passage.denied =
      reply.status >= 400 && /AccessDenied|not authorized/.test(reply.body.toString());
    return reply;
  });
  return { url: listener.url, close: () => listener.close().then(() => agent.destroy()) };
}

/**
 * The Host header stays as it was signed. The buckets take only TLS, so the gateway stands in for a
 * proxy that ends it.
 */
async function forward(
  { method, path, headers: given, body }: Passage,
  url: string,
  agent: Agent,
): ReturnType<Forward> {
  const { expect: _expect, ...kept } = given;
  const headers = { ...kept, "content-length": body.length, "x-forwarded-proto": "https" };
  const onward = httpRequest(url, { method, path, headers, agent });
  const [reply] = (await once(onward.end(body), "response")) as [IncomingMessage];
  return {
    status: reply.statusCode!,
    headers: reply.headers as Record<string, string>,
    body: await buffer(reply),
  };
}

/**
 * MiniStack's Node runtime turns HTTPS to loopback into plain HTTP, so that is how calls to Azure
 * arrive.
 */
async function askAzure(
  azure: FakeAzure,
  { method, path, headers, body }: WireRequest,
): Promise<WireResponse> {
  const request = createPipelineRequest({
    url: `https://127.0.0.1:${headers.host?.split(":")[1]}${path}`,
    method: method as HttpMethods,
    headers: createHttpHeaders(headers),
    body: body.toString(),
  });
  const reply = await azure.httpClient.sendRequest(request);
  return { status: reply.status, headers: reply.headers.toJSON(), body: reply.bodyAsText ?? "" };
}
