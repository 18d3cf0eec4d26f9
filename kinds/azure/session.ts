import type { NetworkManagementClient } from "@azure/arm-network";
import type { ResourceManagementClient } from "@azure/arm-resources";
import { badInput } from "../../core/basics/errors.ts";
import type { Azure, Ports } from "../../core/ports/ports.ts";
import { clientOptionsOf, type Response } from "./connection.ts";
import { credentialFor } from "./sign-in.ts";
import { retryAfter, transportPolicy } from "./transport.ts";

/**
 * The first answer to a call that starts a long operation, or a later one from the URL that follows
 * it.
 */
export interface Reply {
  body: unknown;
  /** Where to ask next. Undefined once the operation has ended. */
  url?: string;
  seconds?: number;
}

export interface StartOptions {
  abortSignal: AbortSignal;
  onResponse(response: Response): void;
}

type SendRequest = Parameters<ResourceManagementClient["sendRequest"]>[0];

const sessions = new WeakMap<Azure, Session>();

/**
 * The SDK clients of one process. They are loaded on first use, because loading them takes longer
 * than most commands.
 */
export class Session {
  readonly #ports: Ports;
  readonly #endpoint: string;
  readonly #resources = new Map<string, ResourceManagementClient>();
  readonly #networks = new Map<string, NetworkManagementClient>();

  static of(ports: Ports): Session {
    const session = sessions.get(ports.azure) ?? new Session(ports);
    sessions.set(ports.azure, session);
    return session;
  }

  private constructor(ports: Ports) {
    this.#ports = ports;
    this.#endpoint = (
      ports.azure.env.STACKHAND_AZURE_ENDPOINT || "https://management.azure.com"
    ).replace(/\/+$/, "");
    if (!this.#endpoint.startsWith("https://") || !URL.canParse(this.#endpoint)) {
      throw badInput(
        "InvalidEndpoint",
        "STACKHAND_AZURE_ENDPOINT is not an https URL",
        "Correct it, or unset it for the public cloud.",
      );
    }
  }

  #options(): object {
    const { azure } = this.#ports;
    const policy = transportPolicy(this.#endpoint, this.#ports, () => sessions.delete(azure));
    return { ...clientOptionsOf(azure, policy), endpoint: this.#endpoint };
  }

  async resources(subscription: string): Promise<ResourceManagementClient> {
    const { ResourceManagementClient: Client } = await import("@azure/arm-resources");
    const client =
      this.#resources.get(subscription) ??
      new Client(credentialFor(this.#ports), subscription, this.#options());
    this.#resources.set(subscription, client);
    return client;
  }

  async network(subscription: string): Promise<NetworkManagementClient> {
    const { NetworkManagementClient: Client } = await import("@azure/arm-network");
    const client =
      this.#networks.get(subscription) ??
      new Client(credentialFor(this.#ports), subscription, this.#options());
    this.#networks.set(subscription, client);
    return client;
  }

  /**
   * Runs one of the SDK's `begin...` calls as far as Azure's first answer. Its poller would ask
   * again at once, and hide that answer.
   */
  async start(begin: (options: StartOptions) => Promise<unknown>): Promise<Reply> {
    const stop = new AbortController();
    let first: Response | undefined;
    const onResponse = (response: Response): void => {
      first ??= response;
      stop.abort();
    };
    await begin({ abortSignal: stop.signal, onResponse }).catch((error: unknown) => {
      if (!first) throw error;
    });
    return this.#reply(first!);
  }

  /**
   * Calls a URL or a path through the client's pipeline, so that any process can follow a long
   * operation.
   */
  async send(
    subscription: string,
    method: SendRequest["method"],
    location: string,
    body?: object,
  ): Promise<Reply> {
    const { createPipelineRequest } = await import("@azure/core-rest-pipeline");
    const url = new URL(location, this.#endpoint).href;
    const request: SendRequest = createPipelineRequest({ url, method, body: JSON.stringify(body) });
    if (body) request.headers.set("content-type", "application/json");
    return this.#reply(await (await this.resources(subscription)).sendRequest(request), url);
  }

  #reply(response: Response, asked?: string): Reply {
    const { status, headers, bodyAsText } = response;
    const url =
      status === 202
        ? (headers.get("location") ?? headers.get("azure-asyncoperation") ?? asked)
        : undefined;
    const body: unknown = bodyAsText?.trim() ? JSON.parse(bodyAsText) : undefined;
    return { body, url, seconds: retryAfter(response, this.#ports.clock) };
  }
}
