import { DescribeStackEventsCommand, type StackEvent } from "@aws-sdk/client-cloudformation";
import { TOKEN_PREFIX } from "../../core/ports/stack-statuses.ts";
import { MASK } from "../../core/secrets/redact.ts";
import { pagesOf, type Client } from "./api.ts";
import { refersToSecret } from "./secret-flow.ts";
import { hasSucceeded, isBusy } from "./statuses.ts";
import type { Operation } from "./types.ts";

/** An event this much older than our operation is not part of it, however wrong our clock is. */
const CLOCK_SLACK_MS = 24 * 3600_000;

export function isStackEvent({ PhysicalResourceId, StackId }: StackEvent): boolean {
  return PhysicalResourceId === StackId;
}

/**
 * Stands before the step's id in the token of an operation that involves a secret. The events keep
 * it when the template has gone.
 */
export const SECRET_SIGN = "s";

/** Whether an event belongs to an operation that may have had a secret, whoever started it. */
export function involvesSecret({
  ClientRequestToken: token = "",
  ResourceProperties = "",
}: StackEvent): boolean {
  const signed =
    token.startsWith(TOKEN_PREFIX) && token.split("-").at(-2)?.startsWith(SECRET_SIGN) === true;
  return signed || ResourceProperties.includes(MASK) || refersToSecret(ResourceProperties);
}

/**
 * Whether the operations that left a stack as it is, back to the last that succeeded, may have had
 * a secret.
 */
export async function recentlyInvolvedSecret(client: Client, stackId: string): Promise<boolean> {
  for await (const event of eventsOf(client, stackId)) {
    if (involvesSecret(event)) return true;
    if (isStackEvent(event) && hasSucceeded(event.ResourceStatus)) break;
  }
  return false;
}

function isEnding(event: StackEvent): boolean {
  return isStackEvent(event) && !isBusy(event.ResourceStatus);
}

export function timeOf(event: StackEvent | undefined): number {
  return event?.Timestamp?.getTime() ?? 0;
}

/** A stack's events, newest first, read only as far as the caller goes. */
export async function* eventsOf(
  client: Client,
  StackName: string,
): AsyncGenerator<StackEvent, undefined> {
  const pages = pagesOf((NextToken) =>
    client.send(new DescribeStackEventsCommand({ StackName, NextToken })),
  );
  for await (const page of pages) yield* page.StackEvents ?? [];
}

/** What the events say about one operation. */
export interface Story {
  /** Oldest first. Empty if the operation has left no trace. */
  events: StackEvent[];
  endEvent?: StackEvent;
  /** Another operation has begun since. */
  overtaken: boolean;
}

/**
 * A rollback or a cancellation may carry another token or none, so the operation runs from our
 * first event to the next rest.
 */
export async function storyOf(
  client: Client,
  stackId: string,
  { token, startedAt }: Operation,
): Promise<Story> {
  const newestFirst: StackEvent[] = [];
  let length = 0;
  for await (const event of eventsOf(client, stackId)) {
    const ours = event.ClientRequestToken === token;
    if (!ours && ((length > 0 && isEnding(event)) || timeOf(event) < startedAt - CLOCK_SLACK_MS))
      break;
    newestFirst.push(event);
    if (ours) length = newestFirst.length;
  }
  const since = newestFirst.slice(0, length).toReversed();
  const end = since.findIndex(isEnding);
  if (end < 0) return { events: since, overtaken: false };
  return {
    events: since.slice(0, end + 1),
    endEvent: since[end],
    overtaken: since.slice(end + 1).some(isStackEvent),
  };
}

/** The event with which the running operation began, if one is running. */
export async function runningOperation(
  client: Client,
  stackId: string,
): Promise<StackEvent | undefined> {
  let first: StackEvent | undefined;
  for await (const event of eventsOf(client, stackId)) {
    if (isEnding(event)) break;
    if (isStackEvent(event)) first = event;
  }
  return first;
}
