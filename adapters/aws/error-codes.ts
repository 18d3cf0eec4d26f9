import {
  badInput,
  failureOf,
  refusal,
  StackhandError,
  transient,
} from "../../core/basics/errors.ts";
import { isUntrustedCertificate } from "../../core/ports/network.ts";
import { isOptIn } from "./regions.ts";
import { UNRECOGNISED } from "./replies.ts";

interface SdkError extends Error {
  code?: string;
  $metadata?: { httpStatusCode?: number; clockSkewCorrected?: boolean };
}

const THROTTLED =
  /^(Throttl\w*|RequestLimitExceeded|RequestThrottled\w*|TooManyRequests\w*|SlowDown|ProvisionedThroughputExceeded\w*|OperationAborted)$/;
const NEVER_SENT = /\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH)\b/;
const CUT_OFF =
  /\b(ECONNRESET|EPIPE|ETIMEDOUT|TimeoutError|AbortError|RequestTimeout\w*)\b|Proxy connection ended/;
const BAD_CREDENTIALS =
  /^(ExpiredToken\w*|InvalidClientTokenId|UnrecognizedClientException|AuthFailure|InvalidAccessKeyId)$/;
const BAD_SIGNATURE =
  /^(SignatureDoesNotMatch|InvalidSignatureException|RequestTimeTooSkewed|RequestExpired|RequestInTheFuture)$/;
const DENIED = /^(AccessDenied\w*|UnauthorizedOperation|AuthorizationError\w*)$/;
/** The SDK's message for a reply that had none. */
const NO_MESSAGE = /^Unknown(Error)?$/;

function isForeign(error: unknown): error is SdkError {
  return error instanceof Error && !(error instanceof StackhandError);
}

const statusOf = (error: SdkError): number | undefined => error.$metadata?.httpStatusCode;

/** The answer to a HEAD has no body, and so no code. */
function isBareRefusal(error: SdkError): boolean {
  return statusOf(error) === 403 && NO_MESSAGE.test(error.message);
}

export function isThrottle(error: unknown): boolean {
  return isForeign(error) && (THROTTLED.test(error.name) || statusOf(error) === 429);
}

/**
 * Whether the call may have been refused for its date, which the SDK has now corrected. Beyond four
 * minutes of skew the SDK marks every error, even "no such stack", so the mark alone says nothing.
 */
export function isMisdated(error: unknown): boolean {
  return (
    isForeign(error) &&
    error.$metadata?.clockSkewCorrected === true &&
    (BAD_SIGNATURE.test(error.name) || error.name === "AuthFailure" || isBareRefusal(error))
  );
}

/** Whether a failed call surely had no effect, may have had one, or has had its final answer. */
export function fateOf(error: unknown): "refused" | "unclear" | "final" {
  if (!isForeign(error)) return "final";
  const status = statusOf(error);
  // Without a reply, all that there is to go by is what Node and the libraries call the fault.
  const symptoms = `${error.name} ${error.code} ${status ? "" : error.message}`;
  if (isThrottle(error) || NEVER_SENT.test(symptoms)) return "refused";
  if (CUT_OFF.test(symptoms) || status === 408) return "unclear";
  if (status === undefined) return "final";
  if (error.name === UNRECOGNISED && status < 300) return "unclear";
  return status >= 500 && status !== 501 ? "unclear" : "final";
}

/** The SDK's messages for a time-out are about its own options, which a user cannot set. */
export function inPlainWords(error: unknown): unknown {
  if (isForeign(error) && error.message.startsWith("@smithy/node-http-handler"))
    error.message = "The connection timed out";
  return error;
}

/** What went wrong, and then the call, its target and the status. Kinds match on its start. */
function messageOf(error: SdkError, label: string): string {
  const status = statusOf(error);
  const said = NO_MESSAGE.test(error.message)
    ? "The reply gives no reason"
    : error.message.split("\n  Deserialization error")[0] || (error.code ?? error.name);
  return `${said} (${label}, ${status ? `status ${status}` : "no reply"})`;
}

/** The error for a call that might yet work, but is not sent again from here. */
export function unanswered(given: unknown, label: string): StackhandError {
  const error = given as SdkError;
  const message = messageOf(error, label);
  if (isThrottle(error)) return transient("Throttled", message);
  if (fateOf(error) === "refused") return transient("Unreachable", message);
  const seemedFine = error.name === UNRECOGNISED && statusOf(error)! < 300;
  return transient(seemedFine ? UNRECOGNISED : "NoAnswer", message);
}

/** A fault between this machine and AWS that trying again will not mend. */
function connectionError(error: SdkError, message: string): StackhandError | undefined {
  if (statusOf(error) === 407) {
    const hint = "Give the proxy's login, as in HTTPS_PROXY=http://USER:PASSWORD@HOST:PORT.";
    return refusal("ProxyRefused", message, hint);
  }
  if (!statusOf(error) && isUntrustedCertificate(error.message)) {
    const hint =
      "If your company inspects TLS, name its certificates in AWS_CA_BUNDLE or the profile's ca_bundle.";
    return refusal("UntrustedCertificate", message, hint);
  }
  return error.name === UNRECOGNISED
    ? refusal(UNRECOGNISED, message, "Check HTTPS_PROXY, NO_PROXY and AWS_ENDPOINT_URL.")
    : undefined;
}

/** Gives the errors that any call can meet a code and a fix. The others keep the SDK's class. */
export function explained(
  error: unknown,
  { label, region, deniedHint }: { label: string; region: string; deniedHint: string },
): unknown {
  if (!isForeign(error)) return error;
  const message = messageOf(error, label);
  const refused = `AWS refused the credentials: ${message}`;
  if (BAD_SIGNATURE.test(error.name))
    return badInput("BadCredentials", refused, "Check this machine's clock, or sign in again.");
  if (BAD_CREDENTIALS.test(error.name)) {
    const orEnable = isOptIn(region) ? `, or enable ${region} for the account` : "";
    return badInput("BadCredentials", refused, `Sign in again${orEnable}.`);
  }
  if (DENIED.test(error.name) || isBareRefusal(error))
    return refusal("AccessDenied", `Access was denied: ${message}`, deniedHint);
  return connectionError(error, message) ?? Object.assign(error, { message });
}

/** Explains why there are no credentials. The SDK passes some faults on only as text. */
export function signInError(error: unknown, profile: string | undefined): unknown {
  const { code, message } = failureOf(error);
  const failed = `Could not sign in to AWS${profile ? ` with the profile "${profile}"` : ""}`;
  if (code === "AccessDenied") {
    const hint = /MultiFactor/.test(message)
      ? "Wait for the next MFA code, and run it again."
      : "Check the profile's role_arn, and whom that role trusts.";
    return badInput("BadCredentials", `${failed}: ${message}`, hint);
  }
  if (!isForeign(error)) return error;
  const told = `${failed}: ${message || code}`;
  if (fateOf(error) !== "final") return transient("Unreachable", told);
  const loginCommand = /\bSSO\b|Token is expired|UnauthorizedException/.test(message)
    ? `\`aws sso login${profile ? ` --profile ${profile}` : ""}\``
    : undefined;
  return (
    connectionError(error, told) ??
    badInput(
      "NoCredentials",
      /any providers/.test(message) ? "No AWS credentials were found" : told,
      loginCommand
        ? `Run ${loginCommand}.`
        : "Sign in, give --profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    )
  );
}
