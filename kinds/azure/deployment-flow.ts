import type { DeploymentExtended } from "@azure/arm-resources";
import pLimit from "p-limit";
import { CONCURRENCY, type Arm } from "./arm.ts";
import type { Source } from "./context.ts";
import { basisOf, echoesOf } from "./deployment.ts";
import { orRefusal, Refused } from "./faults.ts";
import { DEPLOYMENT_TYPE, parseId, same } from "./ids.ts";
import { wasGiven } from "./parameter-marks.ts";
import { expectedValues, type Inputs } from "./request.ts";
import { follow, type Flow, type NestedRecord } from "./template-flow.ts";
import { SECRET } from "./unknown.ts";

// Gathers what `follow` needs: for the deployment that Azure has, and for the one that the manifest
// declares.

const MAX_DEPTH = 8;

/**
 * The deployments that this one nested. One that cannot be read, or is another run's by now, has no
 * template.
 */
async function nestedRecords(
  arm: Arm,
  parent: DeploymentExtended,
  depth = 0,
): Promise<NestedRecord[]> {
  const operations = depth < MAX_DEPTH ? await orRefusal(arm.operations(parent.id!)) : [];
  const targets =
    operations instanceof Refused
      ? []
      : operations.flatMap(({ properties }) => properties?.targetResource?.id ?? []);
  const ids = [...new Set(targets)].filter((id) => same(parseId(id).type, DEPLOYMENT_TYPE));
  return pLimit(CONCURRENCY).map(ids, async (id): Promise<NestedRecord> => {
    const { name } = parseId(id);
    const record = await orRefusal(arm.deploymentAt(id));
    if (record instanceof Refused || basisOf(record) !== basisOf(parent))
      return { name, linked: true, children: [] };
    const linked = record.properties?.templateLink !== undefined;
    const template = linked ? await arm.templateOf(record) : undefined;
    return { name, linked, template, children: await nestedRecords(arm, record, depth + 1) };
  });
}

/** Linked templates cost calls, so they are read only for a template that has links. */
async function followWithLinks(
  arm: Arm,
  record: DeploymentExtended | undefined,
  template: NonNullable<Source["template"]>,
  values: Record<string, unknown>,
): Promise<Flow> {
  const flow = follow(template, values);
  const parent =
    record && flow.resources.some(({ unread }) => unread) && (await arm.deploymentBehind(record));
  return parent ? follow(template, values, await nestedRecords(arm, parent)) : flow;
}

/**
 * What a record deployed, or undefined if Azure will not show its template. `isCurrent` says that
 * it is known to be the manifest's, which saves a call.
 */
export async function deployedFlow(
  source: Source,
  arm: Arm,
  record: DeploymentExtended,
  isCurrent = false,
): Promise<Flow | undefined> {
  const template = (isCurrent ? source.template : undefined) ?? (await arm.templateOf(record));
  const given = Object.entries(echoesOf(record)).filter(
    ([name]) => wasGiven(name, record) !== false,
  );
  const values = given.map(([name, { value, reference }]) => {
    return [name, reference || source.sensitive.some((key) => same(key, name)) ? SECRET : value];
  });
  return (
    template &&
    followWithLinks(arm, record, template, Object.fromEntries(values) as Record<string, unknown>)
  );
}

/**
 * What the manifest would deploy, or undefined if its template is a link. Links inside it are taken
 * to be as last deployed.
 */
export async function declaredFlow(
  inputs: Inputs,
  arm: Arm,
  last: DeploymentExtended | undefined,
): Promise<Flow | undefined> {
  const { template } = inputs.source;
  return template && followWithLinks(arm, last, template, expectedValues(inputs, last));
}
