import { once } from "node:events";
import { Agent, request as httpRequest, type IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import { createHttpHeaders, createPipelineRequest, type HttpMethods } from "@azure/core-rest-pipeline";
import { listenOnLoopback, type Listener } from "../fakes/aws/transport.ts";
import type { WireRequest, WireResponse } from "../fakes/aws/wire.ts";
import type { FakeAzure } from "../fakes/azure/index.ts";

/** One AWS request that passed through. */
export interface Passage extends WireRequest {
  accessKey: string;
  service: string;
  denied?: boolean;
}

export interface Routes {
  /** The URL of the server that is to answer. It may first copy from the request, or adjust its body. */
  aws(passage: Passage): Promise<string>;
  azure: FakeAzure;
}

/** One address for the CLI and the handlers, which keeps every request and sends it on to the emulator or to a fake. */
export async function startGateway(routes: Routes): Promise<Listener & { passages: Passage[] }> {
  const passages: Passage[] = [];
  const agent = new Agent({ keepAlive: true, timeout: 2000 });
  const listener = await listenOnLoopback(async (request) => {
    const { authorization = "" } = request.headers;
    if (authorization.startsWith("Bearer ")) return askAzure(routes.azure, request);
    const [, accessKey = "", service = ""] = /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)\//.exec(authorization) ?? [];
    const passage: Passage = { ...request, accessKey, service };
    passages.push(passage);
    // The Host header stays as it was signed. The buckets take only TLS, so the gateway stands in for a proxy that ends it.
    const url = await routes.aws(passage);
    const { expect: _expect, ...given } = request.headers;
    const headers = { ...given, "content-length": passage.body.length, "x-forwarded-proto": "https" };
    const onward = httpRequest(url, { method: request.method, path: request.path, headers, agent });
    const [reply] = (await once(onward.end(passage.body), "response")) as [IncomingMessage];
    const body = await buffer(reply);
    passage.denied = reply.statusCode! >= 400 && /AccessDenied|not authorized/.test(body.toString());
    return { status: reply.statusCode!, headers: reply.headers as Record<string, string>, body } as never;
  });
  return { url: listener.url, passages, close: () => listener.close().then(() => agent.destroy()) };
}

/** MiniStack's Node runtime turns HTTPS to loopback into plain HTTP, so that is how calls to Azure arrive. */
async function askAzure(azure: FakeAzure, { method, path, headers, body }: WireRequest): Promise<WireResponse> {
  const request = createPipelineRequest({
    url: `https://127.0.0.1:${headers.host?.split(":")[1]}${path}`,
    method: method as HttpMethods,
    headers: createHttpHeaders(headers),
    body: body.toString(),
  });
  const reply = await azure.httpClient.sendRequest(request);
  return { status: reply.status, headers: reply.headers.toJSON(), body: reply.bodyAsText ?? "" };
}
