import type { Deployment, DeploymentExtended, DeploymentParameter } from "@azure/arm-resources";
import { canonical } from "../../core/basics/digest.ts";
import type { Arm } from "./arm.ts";
import type { AzureReading } from "./context.ts";
import { declaredFlow } from "./deployment-flow.ts";
import { basisOf, echoesOf, standingOf, TAG, type Deployed, type Echo } from "./deployment.ts";
import { orRefusal, Refused } from "./faults.ts";
import { DEPLOYMENT_TYPE, isOfType, same } from "./ids.ts";
import { expectedValues, type Request } from "./request.ts";
import { follow, type Flow } from "./template-flow.ts";
import { declarationsOf, hasMovingLinks, isSecureType } from "./template.ts";
import { Unknown } from "./unknown.ts";

// Only Azure fetches a link, and what-if does not show all that is behind one. The template that
// was deployed can stand in for it only while validation gives the same hash.

export interface Links {
  /** Nothing behind a link has changed since these same inputs were deployed. */
  areAsDeployed: boolean;
  /** What is about to be deployed. Undefined unless all of it is known. */
  flow?: Flow;
}

/** Undefined if Azure refuses, or has no answer yet. */
async function validated(
  arm: Arm,
  deployment: Deployment,
  id?: string,
): Promise<DeploymentExtended | undefined> {
  const reply = await orRefusal(arm.validate(deployment, id));
  return reply instanceof Refused || reply.url ? undefined : (reply.body as DeploymentExtended);
}

function hasSameHash(found: DeploymentExtended | undefined, record: Deployed): boolean {
  const hash = found?.properties?.templateHash;
  return hash !== undefined && hash === record.properties?.templateHash;
}

/** Azure never repeats a secure value, and a template's hash does not depend on one. */
function standInFor({ type, value, reference }: Echo): DeploymentParameter | undefined {
  if (reference) return { reference };
  if (isSecureType(type)) return { value: same(type, "secureObject") ? {} : "Not-the-Secret-0" };
  return value === undefined ? undefined : { value };
}

async function fetchesTheSame(arm: Arm, record: Deployed): Promise<boolean> {
  const { templateLink, parametersLink } = record.properties ?? {};
  if (!templateLink && !parametersLink) return true;
  const echoes = Object.entries(echoesOf(record));
  const parameters = Object.fromEntries(
    echoes.flatMap(([name, echo]) => (standInFor(echo) ? [[name, standInFor(echo)!]] : [])),
  );
  const properties = {
    mode: "Incremental" as const,
    ...(templateLink
      ? { templateLink: templateLink.id ? { id: templateLink.id } : { uri: templateLink.uri } }
      : { template: await arm.templateOf(record) }),
    ...(parametersLink ? { parametersLink } : { parameters }),
  };
  if (!templateLink && !("template" in properties && properties.template)) return false;
  const found = await validated(arm, { location: record.location, properties }, record.id);
  if (templateLink && !hasSameHash(found, record)) return false;
  if (!parametersLink) return true;
  const hidesValue = echoes.some(([, { type }]) => isSecureType(type));
  return (
    found !== undefined && !hidesValue && canonical(echoesOf(found)) === canonical(echoesOf(record))
  );
}

/** Whether each deployment that this one nested, at any depth, would fetch what it did. */
async function nestsTheSame(arm: Arm, top: Deployed): Promise<boolean> {
  const family = new Set([top.id!]);
  for (const parent of family) {
    const operations = await orRefusal(arm.operations(parent));
    if (operations instanceof Refused) return false;
    for (const { properties } of operations) {
      const id = properties?.provisioningOperation === "Create" && properties.targetResource?.id;
      if (!id || !isOfType(id, DEPLOYMENT_TYPE) || family.has(id)) continue;
      const record = await orRefusal(arm.deploymentAt(id));
      if (record instanceof Refused || basisOf(record) !== basisOf(top)) return false;
      if (!(await fetchesTheSame(arm, record))) return false;
      family.add(id);
    }
  }
  return true;
}

function isWhole(flow: Flow | undefined): boolean {
  return flow?.resources.every(({ unread, skipped }) => skipped || !unread) ?? false;
}

export async function readLinks(
  context: AzureReading,
  arm: Arm,
  request: Request,
  last: Deployed | undefined,
): Promise<Links> {
  const { spec, source } = context;
  const done = last && standingOf(last) === "succeeded" ? last : undefined;
  let { template } = source;
  if (!template) {
    const behind = done && (await arm.deploymentBehind(done));
    if (!behind || !hasSameHash(await validated(arm, request.deployment), behind))
      return { areAsDeployed: false };
    template = await arm.templateOf(done);
  }
  const inputs = { ...context, source: { ...source, template } };
  const values = spec.parametersLink
    ? Object.fromEntries(
        declarationsOf(template ?? {}).map(({ name }) => [name, new Unknown(name)]),
      )
    : expectedValues(inputs, last);
  const own = template && follow(template, values);
  const known = isWhole(own) ? own : undefined;
  if (!done || done.tags?.[TAG.inputs] !== request.stamp)
    return { areAsDeployed: false, flow: known };
  if (known && !hasMovingLinks(template!)) return { areAsDeployed: true, flow: known };
  const behind = await arm.deploymentBehind(done);
  if (!behind || !(await nestsTheSame(arm, behind))) return { areAsDeployed: false, flow: known };
  const linked = spec.parametersLink ? undefined : await declaredFlow(inputs, arm, done);
  return { areAsDeployed: true, flow: known ?? (isWhole(linked) ? linked : undefined) };
}
