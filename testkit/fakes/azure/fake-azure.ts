import { once } from "node:events";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { createHttpHeaders, RestError, type HttpClient } from "@azure/core-rest-pipeline";
import type { Azure, Clock } from "../../../core/ports/ports.ts";
import { loopbackCertificate } from "./certificate.ts";
import { Cloud, type Deployment, type Group, type Stack } from "./cloud.ts";
import { start } from "./deployments.ts";
import { ArmError, idOf, lower, type Answer, type Json } from "./protocol.ts";
import { Routes } from "./routes.ts";
import { signIn } from "./sign-in.ts";

export const SUBSCRIPTION = "11111111-2222-3333-4444-555555555555";

export interface Call {
  /** Such as `PutDeployment`. `routes.ts` has them all, and `SignIn` is the rest. */
  action: string;
  method: string;
  path: string;
  body: Json;
  at: number;
  /** Missing when the reply was lost. */
  status?: number;
}

/**
 * `error` and `throttle` strike before the call takes effect, and `lose-reply` after. An answer is
 * sent in place of the real one.
 */
export type Fault = "error" | "throttle" | "lose-reply" | Answer;

const FAULTS = {
  error: {
    status: 500,
    body: { error: { code: "InternalServerError", message: "Something went wrong." } },
  },
  throttle: {
    status: 429,
    headers: { "retry-after": "17" },
    body: { error: { code: "TooManyRequests", message: "Slow down." } },
  },
};

/** A stateful Azure Resource Manager. See the README beside this file. */
export class FakeAzure {
  readonly calls: Call[] = [];
  intercept: ((call: Call) => Fault | undefined | void) | undefined;
  /** The one bearer token that is accepted, and that signing in gives. */
  token = "test";
  /** The client secrets and assertions with which one can sign in. */
  readonly credentials = new Set<string>();
  readonly #clock: Pick<Clock, "now">;
  readonly #cloud = new Cloud();
  readonly #routes = new Routes(this.#cloud);
  #server: Server | undefined;

  constructor(clock: Pick<Clock, "now">) {
    this.#clock = clock;
  }

  /** The state, brought up to the clock. */
  get cloud(): Cloud {
    this.#cloud.advance(this.#clock.now());
    return this.#cloud;
  }

  /** The ids of all that has been deleted, in order. */
  get destroyed(): string[] {
    return [...this.cloud.destroyed];
  }

  readonly httpClient: HttpClient = {
    sendRequest: (request) => {
      const body = typeof request.body === "string" ? request.body : "";
      const answer = this.#answer(
        request.method,
        new URL(request.url),
        request.headers.get("authorization"),
        body,
      );
      if (!answer)
        return Promise.reject(new RestError("socket hang up", { code: "ECONNRESET", request }));
      return Promise.resolve({
        request,
        status: answer.status,
        headers: createHttpHeaders(answer.headers),
        bodyAsText: answer.text,
      });
    },
  };

  /** What `ports.azure` takes to reach this fake in process, without sockets. */
  port(): Azure {
    return { env: this.env("https://127.0.0.1:9"), clientOptions: { httpClient: this.httpClient } };
  }

  env(url: string): Record<string, string> {
    return {
      STACKHAND_AZURE_ENDPOINT: url,
      STACKHAND_AZURE_TOKEN: this.token,
      AZURE_SUBSCRIPTION_ID: SUBSCRIPTION,
    };
  }

  /** Serves on loopback. `ca` is PEM, for `tlsOptions` or a file that NODE_EXTRA_CA_CERTS names. */
  async listen(): Promise<{ url: string; ca: string }> {
    const certificate = loopbackCertificate();
    let url = "";
    this.#server = createServer(certificate, (request, response) => {
      const respond = (body: string): void => {
        const answer = this.#answer(
          request.method!,
          new URL(url + request.url),
          request.headers.authorization,
          body,
        );
        if (answer) response.writeHead(answer.status, answer.headers).end(answer.text);
        else response.destroy();
      };
      text(request).then(respond, () => response.destroy());
    });
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    url = `https://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    return { url, ca: certificate.cert };
  }

  async close(): Promise<void> {
    const server = this.#server;
    if (!server?.listening) return;
    server.close().closeAllConnections();
    await once(server, "close");
  }

  count(action: string): number {
    return this.calls.filter((call) => call.action === action).length;
  }

  /**
   * The id of a group, or of `TYPE/NAME` in it, such as `Microsoft.Network/virtualNetworks/hub`.
   */
  id(group: string, path?: string): string {
    return `/subscriptions/${SUBSCRIPTION}/resourceGroups/${group}${path ? `/providers/${path}` : ""}`;
  }

  group(name: string): Group | undefined {
    return this.cloud.groups.get(lower(this.id(name)));
  }

  deployment(group: string, name: string): Deployment | undefined {
    return this.cloud.deployments.get(lower(this.#deploymentId(group, name)));
  }

  stack(group: string, name: string): Stack | undefined {
    const id = this.id(group, `Microsoft.Resources/deploymentStacks/${name}`);
    return this.cloud.stacks.get(lower(id));
  }

  resource(group: string, path: string): Json {
    return this.cloud.view(this.id(group, path));
  }

  /** The sorted names of all in a group, subnets and other children included. */
  names(group: string): string[] {
    return this.cloud
      .under(this.id(group))
      .map(({ name }): string => name)
      .toSorted();
  }

  addGroup(name: string, location = "westeurope", tags: Record<string, string> = {}): void {
    this.cloud.putGroup(this.id(name), location, tags);
  }

  /** Returns its id. */
  addManagementGroup(name: string): string {
    const id = `/providers/Microsoft.Management/managementGroups/${name}`;
    this.cloud.managementGroups.add(lower(id));
    return id;
  }

  /** Makes or replaces a resource, as someone might by hand. */
  addResource(group: string, path: string, body: Json = {}): void {
    this.cloud.put(this.id(group, path), body);
  }

  /** Starts someone else's deployment. */
  deploy(group: string, name: string, template: Json, parameters: Json = {}): void {
    start(this.cloud, this.#deploymentId(group, name), {
      properties: { mode: "Incremental", template, parameters },
    });
  }

  /** Adds a version to a Key Vault secret. Versions are named "1", "2" and so on. */
  setSecret(vaultId: string, name: string, value: string): void {
    const key = lower(`${vaultId}/secrets/${name}`);
    this.cloud.secrets.set(key, [...(this.cloud.secrets.get(key) ?? []), value]);
  }

  #deploymentId(group: string, name: string): string {
    return idOf(this.id(group), "Microsoft.Resources/deployments", name);
  }

  #route(
    method: string,
    url: URL,
    authorization: string | undefined,
    raw: string,
  ): { action: string; body: Json; run: () => Answer } {
    const form = Object.fromEntries(
      new URLSearchParams(/^\/(subscriptions|providers)\//.test(url.pathname) ? "" : raw),
    );
    const signedIn = signIn(url, form, this.credentials, this.token);
    if (signedIn) return { action: "SignIn", body: form, run: () => signedIn };
    const body = raw ? JSON.parse(raw) : undefined;
    const { action, run } = this.#routes.match(method, url, body);
    const guarded = (): Answer => {
      if (authorization !== `Bearer ${this.token}`)
        throw new ArmError(401, "InvalidAuthenticationToken", "The access token is invalid.");
      if (!url.searchParams.has("api-version"))
        throw new ArmError(400, "MissingApiVersionParameter", "api-version is required.");
      const [, top, subscription] = url.pathname.split("/");
      if (top === "subscriptions" && subscription !== SUBSCRIPTION)
        throw new ArmError(404, "SubscriptionNotFound", "There is no such subscription.");
      return run();
    };
    return { action, body, run: guarded };
  }

  #answer(method: string, url: URL, authorization: string | undefined, raw: string) {
    const { action, body, run } = this.#route(method, url, authorization, raw);
    const call: Call = { action, method, path: url.pathname, body, at: this.cloud.now };
    this.calls.push(call);
    const fault = this.intercept?.(call);
    let answer: Answer;
    try {
      answer =
        !fault || fault === "lose-reply"
          ? run()
          : typeof fault === "string"
            ? FAULTS[fault]
            : fault;
    } catch (error) {
      const known =
        error instanceof ArmError ? error : new ArmError(400, "FakeAzureBug", String(error));
      answer = { status: known.status, body: { error: known.body } };
    }
    if (fault === "lose-reply") return undefined;
    call.status = answer.status;
    // An answer that a test puts in place of ours stands for a gateway's, unless it has this header
    // too.
    const own: Record<string, string> =
      answer === fault ? {} : { "x-ms-correlation-request-id": String(this.calls.length) };
    const headers = {
      "content-type": "application/json; charset=utf-8",
      ...own,
      ...answer.headers,
    };
    return {
      status: answer.status,
      headers,
      text: answer.body === undefined ? (answer.text ?? "") : JSON.stringify(answer.body),
    };
  }
}
