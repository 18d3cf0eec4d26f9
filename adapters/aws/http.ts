import { NodeHttpHandler, type NodeHttpHandlerOptions } from "@smithy/node-http-handler";
import type { CaBundle, Network } from "../../core/ports/network.ts";
import { caBundleOf, type Profile } from "./profiles.ts";

type Handle = NodeHttpHandler["handle"];

const CONNECT_MS = 10_000;
const SILENCE_MS = 30_000;
/** An upload gets further time, as much as it takes at this many bytes a millisecond. */
const SLOWEST_UPLOAD = 10;

/** Carries the requests of all clients, and of those that the SDK makes for signing in. */
export class RequestHandler {
  readonly #network: Network | undefined;
  readonly #profile: Profile | undefined;
  readonly #silenceMs: number;
  readonly #handlers = new Map<object | undefined, NodeHttpHandler>();
  #bundle: Promise<CaBundle | undefined> | undefined;

  constructor(network: Network | undefined, profile: Profile | undefined) {
    this.#network = network;
    this.#profile = profile;
    this.#silenceMs = network?.silenceMs ?? SILENCE_MS;
  }

  async handle(...[request, options]: Parameters<Handle>): ReturnType<Handle> {
    const { protocol, hostname, port, headers } = request;
    const agent = await this.#network?.agentFor(
      new URL(`${protocol}//${hostname}${port ? `:${port}` : ""}`),
      await (this.#bundle ??= caBundleOf(this.#profile)),
    );
    const uploadMs = Math.floor(Number(headers["content-length"] ?? 0) / SLOWEST_UPLOAD);
    const requestTimeout = this.#silenceMs + uploadMs;
    return this.#handlerWith(agent).handle(request, { ...options, requestTimeout });
  }

  #handlerWith(given: object | undefined): NodeHttpHandler {
    // The budgets limit the calls. A wait for a free socket would count as a failure to connect.
    const agent = given ?? { maxSockets: Infinity };
    const handler =
      this.#handlers.get(given) ??
      new NodeHttpHandler({
        httpAgent: agent,
        httpsAgent: agent,
        connectionTimeout: Math.min(CONNECT_MS, this.#silenceMs),
        // The request's own limit ends with the reply's headers. This one covers its body.
        socketTimeout: this.#silenceMs,
        throwOnRequestTimeout: true,
      } satisfies NodeHttpHandlerOptions);
    this.#handlers.set(given, handler);
    return handler;
  }
}
