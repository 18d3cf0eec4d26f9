import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { WireRequest, WireResponse } from "./wire.ts";

/** Resolves to undefined when the connection should drop. */
export type Serve = (request: WireRequest) => Promise<WireResponse | undefined>;

export interface Listener {
  url: string;
  close(): Promise<void>;
}

export async function listenOnLoopback(serve: Serve): Promise<Listener> {
  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const headers = request.headers as Record<string, string>;
    const reply = await serve({
      method: request.method!,
      path: request.url!,
      headers,
      body: await buffer(request),
    });
    if (!reply) return void response.destroy();
    response.sendDate = false;
    response.writeHead(reply.status, reply.headers).end(reply.body);
  }
  const server = createServer(
    (request, response) => void answer(request, response).catch(() => response.destroy()),
  );
  // Closing an idle connection races with its reuse, which would be a lost reply that no test asked
  // for.
  server.keepAliveTimeout = 0;
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}

interface SdkRequest {
  method: string;
  hostname: string;
  path: string;
  query?: Record<string, string | string[] | null>;
  headers: Record<string, string>;
  body?: string | Uint8Array | Readable;
}

export function inProcessHandler(serve: Serve) {
  return {
    async handle(request: SdkRequest, options?: { abortSignal?: { aborted: boolean } }) {
      if (options?.abortSignal?.aborted)
        throw Object.assign(new Error("Request aborted"), { name: "AbortError" });
      const query = new URLSearchParams();
      for (const [name, values] of Object.entries(request.query ?? {})) {
        for (const value of [values].flat()) query.append(name, value ?? "");
      }
      const headers = Object.fromEntries(
        Object.entries(request.headers).map(([name, value]) => [name.toLowerCase(), value]),
      );
      const reply = await serve({
        method: request.method,
        path: query.size > 0 ? `${request.path}?${query.toString()}` : request.path,
        headers: { host: request.hostname, ...headers },
        body: request.body instanceof Readable ? await buffer(request.body) : bytesOf(request.body),
      });
      if (!reply)
        throw Object.assign(new Error("socket hang up"), {
          name: "TimeoutError",
          code: "ECONNRESET",
        });
      const body = Readable.from(
        [Buffer.from(request.method === "HEAD" ? "" : (reply.body ?? ""))],
        { objectMode: false },
      );
      return { response: { statusCode: reply.status, headers: { ...reply.headers }, body } };
    },
    updateHttpClientConfig() {},
    httpHandlerConfigs: () => ({}),
  };
}

function bytesOf(body: string | Uint8Array | undefined): Buffer {
  return body instanceof Uint8Array ? Buffer.copyBytesFrom(body) : Buffer.from(body ?? "");
}
