import { badInput, refusal, StackhandError } from "../../core/basics/errors.ts";

interface SdkError extends Error {
  code?: string;
  $metadata?: { httpStatusCode?: number; clockSkewCorrected?: boolean };
}

const THROTTLED =
  /^(Throttl\w*|RequestLimitExceeded|RequestThrottled\w*|TooManyRequests\w*|SlowDown|ProvisionedThroughputExceeded\w*|OperationAborted)$/;
const NEVER_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH)$/;
const CUT_OFF = /^(ECONNRESET|EPIPE|ETIMEDOUT|TimeoutError|RequestTimeout\w*|UnrecognisedReply)$/;
const BAD_CREDENTIALS =
  /^(ExpiredToken\w*|InvalidClientTokenId|UnrecognizedClientException|SignatureDoesNotMatch|AuthFailure|InvalidAccessKeyId)$/;
const DENIED = /^(AccessDenied\w*|UnauthorizedOperation|AuthorizationError\w*)$/;

export function isThrottle(error: unknown): boolean {
  return error instanceof Error && !(error instanceof StackhandError) && THROTTLED.test(error.name);
}

/** Whether a failed call surely had no effect, may have had one, or has had its final answer. */
export function fateOf(error: unknown): "refused" | "unclear" | "final" {
  if (!(error instanceof Error) || error instanceof StackhandError) return "final";
  const {
    name,
    code = name,
    $metadata: { httpStatusCode = 0, clockSkewCorrected } = {},
  } = error as SdkError;
  if (isThrottle(error) || httpStatusCode === 429 || NEVER_SENT.test(code) || clockSkewCorrected)
    return "refused";
  return (httpStatusCode >= 500 && httpStatusCode !== 501) ||
    CUT_OFF.test(code) ||
    CUT_OFF.test(name)
    ? "unclear"
    : "final";
}

/** Gives the errors that any call can meet a code and a fix. */
export function explained(error: unknown, action: string, deniedHint: string): unknown {
  if (!(error instanceof Error) || error instanceof StackhandError) return error;
  if (error.name === "CredentialsProviderError" || error.name === "TokenProviderError") {
    const detail = /any providers/.test(error.message) ? "" : `: ${error.message}`;
    return badInput(
      "NoCredentials",
      `No AWS credentials were found${detail}`,
      "Sign in, give --profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    );
  }
  if (BAD_CREDENTIALS.test(error.name))
    return badInput(
      "BadCredentials",
      `AWS refused the credentials: ${error.message}`,
      "Sign in again.",
    );
  return DENIED.test(error.name)
    ? refusal("AccessDenied", `${action} was denied: ${error.message}`, deniedHint)
    : error;
}
