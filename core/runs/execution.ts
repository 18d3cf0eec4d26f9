import { transient, type Failure } from "../basics/errors.ts";
import type { Fault } from "../../adapters/handler.ts";

/** Reads the error of a task whose retries were spent. Lambda wraps its message in JSON. */
export function failureOfFault({ Error: name = "TaskFailed", Cause: cause = "" }: Fault): Failure {
  let message = cause;
  try {
    message = (JSON.parse(cause) as { errorMessage?: string }).errorMessage ?? cause;
  } catch {
    // Errors of Step Functions itself are plain text.
  }
  return transient(name, `Gave up after repeated attempts: ${message}`).failure;
}
