import type { ResourceManagementClientOptionalParams } from "@azure/arm-resources";
import { refusal } from "../../core/basics/errors.ts";
import { isUntrustedCertificate, type Network } from "../../core/ports/network.ts";
import type { Azure } from "../../core/ports/ports.ts";

export type Policy = NonNullable<
  ResourceManagementClientOptionalParams["additionalPolicies"]
>[number]["policy"];
export type Response = Awaited<ReturnType<Policy["sendRequest"]>>;
type Request = Parameters<Policy["sendRequest"]>[0];

const TIMEOUT_MS = 25_000;

/**
 * The SDK throws on an HTTPS_PROXY of the form HOST:PORT, unless it is given a proxy. This one is
 * never used, because `exchange` replaces the agent.
 */
const STAND_IN_PROXY = { host: "http://proxy.invalid", port: 80 };

/** The options of a client whose every request goes through `policy`, and is not retried. */
export function clientOptionsOf({ env, clientOptions, network }: Azure, policy: Policy): object {
  return {
    ...(network && (env.https_proxy || env.HTTPS_PROXY) && { proxyOptions: STAND_IN_PROXY }),
    ...clientOptions,
    retryOptions: { maxRetries: 0 },
    additionalPolicies: [{ policy, position: "perRetry" }],
  };
}

/**
 * Sends one request by this machine's way out, and reads its reply. The SDK's own time limit ends
 * with the headers, so this one is for the whole.
 */
export async function exchange(
  request: Request,
  next: (request: Request) => Promise<Response>,
  network: Network | undefined,
): Promise<Response> {
  const agent = (await network?.agentFor(new URL(request.url))) as Request["agent"];
  const limitMs = network?.silenceMs ?? TIMEOUT_MS;
  const given = request.abortSignal;
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  // An abort alone would be reported as the caller's own wish.
  let timer: NodeJS.Timeout | undefined;
  const timeUp = new Promise<never>((_, reject) => {
    timer = setTimeout(() => {
      reject(new Error(`the reply was not complete after ${limitMs / 1000} s`));
      abort();
    }, limitMs);
  });
  given?.addEventListener("abort", abort);
  Object.assign(request, { agent: agent ?? request.agent, abortSignal: stop.signal });
  try {
    return await Promise.race([next(request), timeUp]);
  } finally {
    clearTimeout(timer);
    given?.removeEventListener("abort", abort);
    request.abortSignal = given;
  }
}

/** Throws if a connection's fault is a certificate, which no further attempt will mend. */
export function assertTrusted(fault: string): void {
  if (!isUntrustedCertificate(fault)) return;
  const hint = "If your company inspects TLS, name its certificates in REQUESTS_CA_BUNDLE.";
  throw refusal("UntrustedCertificate", fault, hint);
}
