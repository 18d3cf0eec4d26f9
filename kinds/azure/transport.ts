import { failureOf, refusal, StackhandError, transient } from "../../core/basics/errors.ts";
import type { Call } from "../../core/ports/network.ts";
import type { Clock, Ports } from "../../core/ports/ports.ts";
import { assertTrusted, exchange, type Policy, type Response } from "./connection.ts";
import { Refused, Throttled, unrecognised, Unserved } from "./faults.ts";
import { isRecognised } from "./replies.ts";

const ATTEMPTS = 3;
/** A longer pause is left to the state machine, where it is free and cannot outlast a Lambda. */
const LONGEST_SLEEP_SECONDS = 5;

export function retryAfter(response: Response, clock: Clock): number | undefined {
  const header = response.headers.get("retry-after");
  if (!header) return undefined;
  const seconds = /^\d+$/.test(header)
    ? Number(header)
    : Math.ceil((Date.parse(header) - clock.now()) / 1000);
  return seconds > 0 ? seconds : undefined;
}

function isFromAzure(
  method: string,
  path: string,
  { status, bodyAsText, headers }: Response,
): boolean {
  return isRecognised({
    method,
    path,
    status,
    text: bodyAsText ?? "",
    correlationId: headers.get("x-ms-correlation-request-id"),
  });
}

function callOf(method: string, origin: string, path: string): Call {
  // A notice is not screened for secrets, and a template may build a resource's name from one.
  const shown = path.replace(/(\/providers\/(?!Microsoft\.Resources\/)[^/]+\/[^/]+)\/.*/i, "$1");
  // The POSTs that come before a change are validations and what-ifs.
  const changes = method !== "GET" && method !== "POST";
  return { label: `${method} ${shown}`, group: `${method} ${origin}`, changes };
}

/** Why there was no reply, if another attempt may get one. Throws otherwise. */
function reasonOf(error: unknown, label: string): string {
  if (error instanceof StackhandError) throw error;
  const { message } = failureOf(error);
  assertTrusted(`${message} (${label})`);
  return message;
}

/**
 * Takes the place of the SDK's retries, which sleep without limit and send a write again after a
 * 500. Every fault leaves here as one of our own errors.
 */
export function transportPolicy(
  endpoint: string,
  { clock, azure: { network } }: Ports,
  onRejectedToken: () => void,
): Policy {
  return {
    name: "stackhandTransport",
    async sendRequest(request, next) {
      if (request.abortSignal?.aborted) throw new Error("The request was not sent");
      const { origin, pathname } = new URL(request.url);
      if (origin !== new URL(endpoint).origin) {
        throw refusal(
          "AzureEndpointMismatch",
          `A reply from Azure points to ${origin}`,
          "Set STACKHAND_AZURE_ENDPOINT to that cloud.",
        );
      }
      const { method } = request;
      const label = `${method} ${pathname}`;
      const call = callOf(method, origin, pathname);
      const send = async (): Promise<Response> => {
        const response = await exchange(request, next, network);
        if (response.status === 407) {
          const hint = "Give the proxy's login, as in HTTPS_PROXY=http://USER:PASSWORD@HOST:PORT.";
          throw refusal("ProxyRefused", `The proxy refused the call (${label}, status 407)`, hint);
        }
        if (!isFromAzure(method, pathname, response)) throw unrecognised(response.status, label);
        return response;
      };
      for (let attempt = 1; ; attempt++) {
        const response = await (network ? network.watch(call, send) : send()).catch(
          (error: unknown) => reasonOf(error, label),
        );
        const answered = typeof response !== "string";
        if (answered && response.status < 400) return response;
        if (answered && response.status === 401) {
          onRejectedToken();
          const { message } = new Refused(401, response.bodyAsText ?? "", label);
          throw refusal(
            "AzureSignInFailed",
            message,
            "Sign in again, and check that the tenant is the subscription's.",
          );
        }
        const throttled = answered && response.status === 429;
        if (answered && !throttled && response.status !== 408 && response.status < 500) {
          throw new Refused(response.status, response.bodyAsText ?? "", label);
        }
        const seconds = (answered && retryAfter(response, clock)) || attempt;
        if (answered && (seconds > LONGEST_SLEEP_SECONDS || (throttled && attempt === ATTEMPTS)))
          throw new Throttled(seconds, label, response.status);
        if (!throttled && (method !== "GET" || attempt === ATTEMPTS)) {
          if (answered) throw new Unserved(response.status, label);
          throw transient("AzureUnreachable", `No answer from ${origin}: ${response} (${label})`);
        }
        await clock.sleep(seconds * 1000);
      }
    },
  };
}
