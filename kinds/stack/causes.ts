import {
  DescribeEventsCommand,
  type DescribeEventsInput,
  type StackEvent,
} from "@aws-sdk/client-cloudformation";
import type { Cause } from "../../core/basics/errors.ts";
import { allOf, isLasting, resourcesOf, unless, type Client } from "./api.ts";
import { isNoise } from "./error-texts.ts";
import { eventsOf, isStackEvent, timeOf } from "./events.ts";
import { STACK_TYPE } from "./types.ts";

// A cause that cannot be read makes the message poorer. It must not take the verdict's place.

const MAX_DEPTH = 10;

/** The real failures among events, oldest first, followed down through nested stacks. */
export async function causesIn(
  client: Client,
  events: StackEvent[],
  path: string,
  depth = 0,
): Promise<Cause[]> {
  const failed = events.filter(
    (event) => !isStackEvent(event) && event.ResourceStatus?.endsWith("_FAILED"),
  );
  const causes: Cause[] = [];
  for (const event of failed.filter(
    ({ ResourceStatusReason, ResourceType }) =>
      !isNoise(ResourceStatusReason) || ResourceType === STACK_TYPE,
  )) {
    const {
      LogicalResourceId,
      ResourceType: type = "",
      ResourceStatusReason: reason = "",
      PhysicalResourceId: child,
    } = event;
    const own = {
      path: `${path}/${LogicalResourceId}`,
      type,
      reason: [reason, ...hookReasons(events, event)].join(" "),
    };
    const nested = type === STACK_TYPE && child?.startsWith("arn:") && depth < MAX_DEPTH;
    const inside = nested
      ? await unless(
          isLasting,
          eventsBetween(client, child ?? "", timeOf(events[0]), timeOf(event)),
        )
      : undefined;
    const deeper = inside ? await causesIn(client, inside, own.path, depth + 1) : [];
    causes.push(...(deeper.length > 0 ? deeper : isNoise(reason) ? [] : [own]));
  }
  return [...new Map(causes.map((cause) => [`${cause.path} ${cause.reason}`, cause])).values()];
}

/**
 * A resource's failure only names the hooks that stopped it. Why they did is in events of their
 * own.
 */
function hookReasons(
  events: StackEvent[],
  { LogicalResourceId, ResourceStatusReason = "" }: StackEvent,
): string[] {
  const failed = events.filter(
    (event) =>
      event.LogicalResourceId === LogicalResourceId && event.HookStatus?.endsWith("_FAILED"),
  );
  const named = failed.filter(
    ({ HookType }) => HookType && ResourceStatusReason.includes(HookType),
  );
  return [...new Set(named.flatMap(({ HookStatusReason }) => HookStatusReason ?? []))];
}

async function eventsBetween(
  client: Client,
  stackId: string,
  from: number,
  to: number,
): Promise<StackEvent[]> {
  const events: StackEvent[] = [];
  for await (const event of eventsOf(client, stackId)) {
    if (timeOf(event) < from) break;
    if (timeOf(event) <= to) events.push(event);
  }
  return events.toReversed();
}

/** Early validation's findings, which only DescribeEvents has. */
export async function validationCauses(
  client: Client,
  of: DescribeEventsInput,
  path: string,
  since = 0,
): Promise<Cause[]> {
  const events = allOf(
    (NextToken) =>
      client.send(new DescribeEventsCommand({ ...of, Filters: { FailedEvents: true }, NextToken })),
    (page) => page.OperationEvents,
  );
  const found = ((await unless(isLasting, events)) ?? []).filter(
    (event) =>
      event.EventType?.endsWith("_ERROR") && (event.Timestamp?.getTime() ?? since) >= since,
  );
  return found
    .toReversed()
    .map((event) => ({
      path: [path, event.LogicalResourceId].filter(Boolean).join("/"),
      type: event.ResourceType ?? STACK_TYPE,
      reason: [
        event.ValidationStatusReason ?? event.HookStatusReason ?? event.ResourceStatusReason,
        event.ValidationPath && `(at ${event.ValidationPath})`,
      ]
        .filter(Boolean)
        .join(" "),
    }));
}

/** The resources that keep a stack stuck. */
export async function blockersOf(client: Client, stackId: string, path: string): Promise<Cause[]> {
  const failed = (await resourcesOf(client, stackId)).filter(({ ResourceStatus }) =>
    /^(DELETE|UPDATE|.*ROLLBACK)_FAILED$/.test(ResourceStatus ?? ""),
  );
  return failed.map(
    ({ LogicalResourceId, ResourceType: type = "", ResourceStatusReason: reason = "" }) => ({
      path: `${path}/${LogicalResourceId}`,
      type,
      reason,
    }),
  );
}

/** The logical ids, in the stack itself, of the resources that causes lie in. */
export function logicalIdsOf(causes: Cause[]): string[] {
  return [...new Set(causes.flatMap(({ path }) => path.split("/")[1] ?? []))];
}
