import type { ResourceManagementClientOptionalParams } from "@azure/arm-resources";
import { failureOf, refusal, transient } from "../../core/basics/errors.ts";
import type { Clock } from "../../core/ports/ports.ts";
import { Refused, Throttled, unrecognised } from "./faults.ts";
import { isRecognised } from "./replies.ts";

type Policy = NonNullable<
  ResourceManagementClientOptionalParams["additionalPolicies"]
>[number]["policy"];
export type Response = Awaited<ReturnType<Policy["sendRequest"]>>;

const ATTEMPTS = 3;
const TIMEOUT_MS = 25_000;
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

/**
 * Takes the place of the SDK's retries, which sleep without limit and send a write again after a
 * 500. Every fault leaves here as one of our own errors.
 */
export function transportPolicy(
  endpoint: string,
  clock: Clock,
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
      request.timeout = TIMEOUT_MS;
      for (let attempt = 1; ; attempt++) {
        const response = await next(request).catch((error: unknown) => failureOf(error).message);
        const answered = typeof response !== "string";
        if (answered && !isFromAzure(request.method, pathname, response))
          throw unrecognised(response.status);
        if (answered && response.status < 400) return response;
        if (answered && response.status === 401) {
          onRejectedToken();
          const { message } = new Refused(401, response.bodyAsText ?? "");
          throw refusal(
            "AzureSignInFailed",
            message,
            "Sign in again, and check that the tenant is the subscription's.",
          );
        }
        const throttled = answered && response.status === 429;
        if (answered && !throttled && response.status !== 408 && response.status < 500) {
          throw new Refused(response.status, response.bodyAsText ?? "");
        }
        const seconds = (answered && retryAfter(response, clock)) || attempt;
        if (seconds > LONGEST_SLEEP_SECONDS || (throttled && attempt === ATTEMPTS))
          throw new Throttled(seconds);
        if (!throttled && (request.method !== "GET" || attempt === ATTEMPTS)) {
          throw transient(
            "AzureUnreachable",
            answered
              ? `Azure answered ${response.status}`
              : `No answer from ${origin}: ${response}`,
          );
        }
        await clock.sleep(seconds * 1000);
      }
    },
  };
}
