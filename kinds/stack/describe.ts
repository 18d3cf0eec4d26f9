import type { Stack } from "@aws-sdk/client-cloudformation";
import pLimit from "p-limit";
import type { AwsScope, Ports } from "../../core/ports.ts";
import { clientFor, deployedOf, describeRaw, listing, policyOf, resourcesOf, templateOf, unless, type Client } from "./api.ts";
import { listChangeSets, readChangeSet } from "./change-set.ts";
import { isMissingChangeSet, isMissingStack } from "./error-texts.ts";
import { eventsOf } from "./events.ts";
import { safeOutputsOf } from "./outputs.ts";

const PARALLEL_STACKS = 32;

export interface DescribeOptions extends AwsScope {
  stack?: string;
  events?: boolean;
  template?: boolean;
  resources?: boolean;
  policy?: boolean;
  changeSets?: boolean;
  all?: boolean;
}

/** One stack or all, by name. A stack that does not exist gives an empty map. */
export async function describeStacks(options: DescribeOptions, ports: Ports): Promise<Record<string, object>> {
  const client = clientFor(ports, options);
  const stacks: Stack[] = [];
  if (options.stack === undefined) for await (const page of listing(client)) stacks.push(...(page.Stacks ?? []));
  else stacks.push(...[await describeRaw(client, options.stack)].flatMap((stack) => stack ?? []));
  // One that is deleted between the listing and its details is left out.
  const described = await pLimit(PARALLEL_STACKS).map(stacks, (stack) =>
    unless(isMissingStack, describeOne(client, stack, options)),
  );
  return Object.fromEntries(described.flatMap((facts, index) => (facts ? [[stacks[index]?.StackName ?? "", facts]] : [])));
}

async function describeOne(client: Client, stack: Stack, options: DescribeOptions): Promise<object> {
  const deployed = deployedOf(stack);
  const { id, parameters, tags } = deployed;
  const ask = <Value>(wanted: boolean | undefined, read: () => Promise<Value>): Promise<Value> | undefined =>
    wanted || options.all ? read() : undefined;
  const [outputs, events, template, resourceList, policy, changeSets] = await Promise.all([
    safeOutputsOf(client, deployed),
    ask(options.events, () => allEvents(client, id)),
    ask(options.template, async () => (deployed.status === "REVIEW_IN_PROGRESS" ? "" : templateOf(client, id))),
    ask(options.resources, () => resourcesOf(client, id)),
    ask(options.policy, async (): Promise<unknown> => JSON.parse((await policyOf(client, id)) ?? "{}")),
    ask(options.changeSets, () => allChangeSets(client, id)),
  ]);
  const description = {
    ...stack,
    Outputs: stack.Outputs?.map((output) => ({ ...output, OutputValue: outputs[output.OutputKey ?? ""] })),
  };
  const resources =
    resourceList &&
    Object.fromEntries(resourceList.map((item) => [item.LogicalResourceId ?? "", item.PhysicalResourceId ?? null]));
  const facts = { description, outputs, parameters, tags, events, template, resources, resourceList, policy, changeSets };
  return JSON.parse(JSON.stringify(facts)) as object;
}

/** Without the properties of each resource, in which a secret may stand in clear. */
async function allEvents(client: Client, stackId: string): Promise<object[]> {
  const events: object[] = [];
  for await (const { ResourceProperties: _properties, ...event } of eventsOf(client, stackId)) events.push(event);
  return events;
}

async function allChangeSets(client: Client, stackId: string): Promise<object[]> {
  const summaries = await listChangeSets(client, stackId);
  const changeSets = await Promise.all(
    summaries.map(({ ChangeSetId = "" }) => unless(isMissingChangeSet, readChangeSet(client, ChangeSetId))),
  );
  return changeSets.flatMap((changeSet) => (changeSet ? [{ ...changeSet, changes: undefined, $metadata: undefined }] : []));
}
