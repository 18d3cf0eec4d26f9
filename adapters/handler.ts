import middy from "@middy/core";
import type { Context } from "aws-lambda";
import { failureOf } from "../core/basics/errors.ts";
import type { Ports } from "../core/ports/ports.ts";

/** Each engine passes its own side of the ports in the invocation's context. */
export type Handler<Event = never, Output = unknown> = (
  event: Event,
  context: Partial<Context> & { ports: Ports },
) => Promise<Output>;

/**
 * Whatever is thrown goes into logs and history, and an SDK's error object carries the request with
 * its secrets.
 */
const nameAndMessageOnly: middy.MiddlewareObj = {
  onError(request) {
    const { code, message } = failureOf(request.error);
    request.error = Object.assign(new Error(message), { name: code });
  },
};

export function defineHandler<Event, Output>(
  work: (event: Event, ports: Ports) => Promise<Output>,
): Handler<Event, Output> {
  const run: Handler<Event, Output> = (event, { ports }) => work(event, ports);
  // Ending just before Lambda does gives the retry a named error in place of a killed process.
  return middy(run as never, { timeoutEarlyInMillis: 500 }).use(
    nameAndMessageOnly,
  ) as unknown as Handler<Event, Output>;
}
