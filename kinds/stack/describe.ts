import type {
  Parameter,
  Stack,
  StackEvent,
  StackResourceSummary,
} from "@aws-sdk/client-cloudformation";
import pLimit from "p-limit";
import type { AwsScope, Ports } from "../../core/ports/ports.ts";
import type { Described } from "../../core/results/results.ts";
import { MASK } from "../../core/secrets/redact.ts";
import {
  clientFor,
  deployedOf,
  describeRaw,
  describeStack,
  listing,
  policyOf,
  resourcesOf,
  templateOf,
  unless,
  type Client,
} from "./api.ts";
import { listChangeSets, readChangeSet, type ChangeSet } from "./change-set.ts";
import { isMissingChangeSet, isMissingStack } from "./error-texts.ts";
import { eventsOf, involvesSecret, isStackEvent, recentlyInvolvedSecret } from "./events.ts";
import { readFamily, type DeployedFamily } from "./families.ts";
import { Screen } from "./screen.ts";
import { maskOutputs, SecretFlow, type Family } from "./secret-flow.ts";
import { hasSucceeded } from "./statuses.ts";
import { parseDeployed, parseTemplate } from "./template.ts";
import { STACK_TYPE, type Deployed } from "./types.ts";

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
export async function describeStacks(
  options: DescribeOptions,
  ports: Ports,
): Promise<Record<string, Described>> {
  const client = clientFor(ports, options);
  const stacks: Stack[] = [];
  if (options.stack === undefined)
    for await (const page of listing(client)) stacks.push(...(page.Stacks ?? []));
  else stacks.push(...[await describeRaw(client, options.stack)].flatMap((stack) => stack ?? []));
  const families: Families = new Map();
  // One that is deleted between the listing and its details is left out.
  const described = await pLimit(PARALLEL_STACKS).map(stacks, (stack) =>
    unless(isMissingStack, describeOne(client, stack, options, families)),
  );
  return Object.fromEntries(
    described.flatMap((facts, index) => (facts ? [[stacks[index]?.StackName ?? "", facts]] : [])),
  );
}

/** By the id of the root, so that the stacks of one family share the reading of it. */
type Families = Map<string, Promise<DeployedFamily | undefined>>;

interface Secrets {
  family: Family;
  flow: SecretFlow;
}

function findIn(family: DeployedFamily, flow: SecretFlow, stackId: string): Secrets | undefined {
  if (family.id === stackId) return { family, flow };
  const below = Object.entries(family.children).map(([logicalId, child]) =>
    findIn(child, flow.child(logicalId), stackId),
  );
  return below.find(Boolean);
}

/**
 * A nested stack's plain parameter may hold its parent's secret, so the flow is followed from the
 * root.
 */
async function secretsOf(
  client: Client,
  stack: Deployed,
  mayShowSecret: boolean,
  families: Families,
): Promise<Secrets> {
  const { id, rootId = id, status, parameters } = stack;
  const unknown = {
    family: { template: undefined },
    flow: new SecretFlow({ template: undefined, values: parameters }),
  };
  if (status === "REVIEW_IN_PROGRESS" && rootId === id) return unknown;
  if (!mayShowSecret && rootId === id) return unknown;
  const read = async (): Promise<DeployedFamily | undefined> => {
    const root = rootId === id ? stack : await describeStack(client, rootId);
    return root && readFamily(client, root);
  };
  if (!families.has(rootId)) families.set(rootId, read());
  const root = await families.get(rootId);
  const flow = new SecretFlow(root ?? { template: undefined });
  // One that its parent has let go of may still hold what the parent gave it.
  const orphan = {
    ...unknown,
    flow: new SecretFlow({ template: undefined }, flow.any ? Object.keys(parameters) : []),
  };
  return (root && findIn(root, flow, id)) ?? (flow.any ? orphan : unknown);
}

async function describeOne(
  client: Client,
  stack: Stack,
  options: DescribeOptions,
  families: Families,
): Promise<Described> {
  const deployed = deployedOf(stack);
  const { id, tags } = deployed;
  const ask = <Value>(
    wanted: boolean | undefined,
    read: () => Promise<Value>,
  ): Promise<Value> | undefined => (wanted || options.all ? read() : undefined);
  const asksMore = options.all || options.events || options.resources || options.changeSets;
  const mayShowSecret = Boolean(asksMore || deployed.reason || stack.Outputs?.length);
  const [{ family, flow }, events, template, resourceList, policy, changeSets] = await Promise.all([
    secretsOf(client, deployed, mayShowSecret, families),
    ask(options.events, () => allEvents(client, id)),
    ask(options.template, async () =>
      deployed.status === "REVIEW_IN_PROGRESS" ? "" : templateOf(client, id),
    ),
    ask(options.resources, () => resourcesOf(client, id)),
    ask(options.policy, async (): Promise<unknown> =>
      JSON.parse((await policyOf(client, id)) ?? "{}"),
    ),
    ask(options.changeSets, () => allChangeSets(client, id)),
  ]);
  const hasFailures = !hasSucceeded(deployed.status) && Boolean(deployed.reason || resourceList);
  const hadSecret =
    flow.any ||
    (events?.some(involvesSecret) ?? (hasFailures && (await recentlyInvolvedSecret(client, id))));
  const screen = Screen.of(family, flow, deployed, hadSecret && (hasFailures || !flow.any));
  const outputs = maskOutputs(deployed.outputs, flow.outputs);
  const description = {
    ...stack,
    StackStatusReason: screen.reason(undefined, stack.StackStatusReason),
    Parameters: maskParameters(stack.Parameters, flow),
    Outputs: stack.Outputs?.map((output) => ({
      ...output,
      OutputValue: outputs[output.OutputKey ?? ""],
    })),
  };
  const shownResources = resourceList?.map((resource) =>
    screenResource(resource, resource.LogicalResourceId, screen),
  );
  const facts = {
    description,
    outputs,
    parameters: deployedOf(description).parameters,
    tags,
    events: events && screenEvents(events, screen, hadSecret),
    template: template && withoutSecretDefaults(template),
    resources:
      shownResources &&
      Object.fromEntries(
        shownResources.map((one) => [one.LogicalResourceId ?? "", one.PhysicalResourceId ?? null]),
      ),
    resourceList: shownResources,
    policy,
    changeSets: changeSets?.map((changeSet) => screenChangeSet(changeSet, screen, flow)),
  };
  return JSON.parse(JSON.stringify(facts)) as Described;
}

function maskParameters(
  parameters: Parameter[] | undefined,
  flow: SecretFlow,
): Parameter[] | undefined {
  return parameters?.map((parameter) => {
    // A dynamic reference says where a secret is, and is none itself.
    const secret =
      flow.parameters.has(parameter.ParameterKey ?? "") &&
      !parameter.ParameterValue?.startsWith("{{resolve:");
    return secret
      ? { ...parameter, ParameterValue: MASK, ResolvedValue: parameter.ResolvedValue && MASK }
      : parameter;
  });
}

type Reported = Pick<StackResourceSummary, "PhysicalResourceId" | "ResourceStatusReason"> & {
  ResourceType?: string;
};

function screenResource<Item extends Reported>(
  item: Item,
  logicalId: string | undefined,
  screen: Screen,
): Item {
  const { PhysicalResourceId: id, ResourceType, ResourceStatusReason } = item;
  return {
    ...item,
    PhysicalResourceId: ResourceType === STACK_TYPE ? id : screen.id(logicalId, id),
    ResourceStatusReason: screen.reason(logicalId, ResourceStatusReason),
  };
}

/**
 * Earlier templates are gone, so in a stack with secrets there is no telling what the ids of its
 * earlier resources held.
 */
function screenEvents(events: StackEvent[], screen: Screen, hadSecret: boolean): StackEvent[] {
  const isPast = ({ LogicalResourceId, PhysicalResourceId, ResourceType }: StackEvent): boolean =>
    ResourceType !== STACK_TYPE &&
    hadSecret &&
    deleted.has(`${LogicalResourceId} ${PhysicalResourceId}`);
  const deleted = new Set(
    events
      .filter(({ ResourceStatus }) => ResourceStatus?.startsWith("DELETE"))
      .map((event) => `${event.LogicalResourceId} ${event.PhysicalResourceId}`),
  );
  return events.map((event) => {
    const shown = screenResource(
      event,
      isStackEvent(event) ? undefined : event.LogicalResourceId,
      screen,
    );
    return {
      ...shown,
      ...(isPast(event) && { PhysicalResourceId: MASK }),
      ResourceStatusReason: screen.reason(undefined, event.ResourceStatusReason),
      HookStatusReason: screen.reason(undefined, event.HookStatusReason),
      // A secret may stand in clear here.
      ResourceProperties: undefined,
    };
  });
}

function screenChangeSet(changeSet: ChangeSet, screen: Screen, flow: SecretFlow): object {
  const Changes = changeSet.Changes?.map(({ ResourceChange: change, ...rest }) => ({
    ...rest,
    ResourceChange: change && screenResource(change, change.LogicalResourceId, screen),
  }));
  const StatusReason = screen.reason(undefined, changeSet.StatusReason);
  return {
    ...changeSet,
    Changes,
    StatusReason,
    Parameters: maskParameters(changeSet.Parameters, flow),
    changes: undefined,
    $metadata: undefined,
  };
}

function withoutSecretDefaults(text: string): string {
  if (!parseDeployed(text)) return text;
  const { template, document } = parseTemplate({ location: "the deployed template", text });
  const secret = Object.entries(template.parameters).filter(
    ([, declared]) => declared.noEcho && declared.default,
  );
  const ranges = secret
    .map(([name]) => document.range(["Parameters", name, "Default"]))
    .filter((range) => range !== undefined);
  return ranges
    .toSorted(([a], [b]) => b - a)
    .reduce((rest, [start, end]) => rest.slice(0, start) + MASK + rest.slice(end), text);
}

async function allEvents(client: Client, stackId: string): Promise<StackEvent[]> {
  const events: StackEvent[] = [];
  for await (const event of eventsOf(client, stackId)) events.push(event);
  return events;
}

async function allChangeSets(client: Client, stackId: string): Promise<ChangeSet[]> {
  const summaries = await listChangeSets(client, stackId);
  const changeSets = summaries.map(({ ChangeSetId = "" }) =>
    unless(isMissingChangeSet, readChangeSet(client, ChangeSetId)),
  );
  return (await Promise.all(changeSets)).filter((changeSet) => changeSet !== undefined);
}
