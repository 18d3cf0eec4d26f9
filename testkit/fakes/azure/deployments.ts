import type { Cloud, Deployment } from "./cloud.ts";
import { Expansion, isNested, NotYet, type Item } from "./expansion.ts";
import { hashOf } from "./expressions.ts";
import {
  ArmError,
  checkTags,
  groupIdOf,
  invalidTemplate,
  isInGroup,
  lower,
  nameOf,
  typeOf,
  type Json,
} from "./protocol.ts";

type Work<Result = void> = Generator<void, Result>;

interface Deployed {
  built: string[];
  failure?: Json;
}

export function isActive(deployment: Deployment | undefined): boolean {
  return ["Accepted", "Running"].includes(deployment?.properties.provisioningState);
}

export function wire({ id, name, location, tags, properties }: Deployment): Json {
  return { id, name, type: "Microsoft.Resources/deployments", location, tags, properties };
}

function providersOf({ items }: Expansion): Json[] {
  const types = [...new Set(items.map(({ id }) => typeOf(id)))].map((type) => type.split(/\/(.*)/));
  return [...new Set(types.map(([namespace]) => namespace))].map((namespace) => ({
    namespace,
    resourceTypes: types
      .filter(([other]) => other === namespace)
      .map(([, resourceType]) => ({ resourceType })),
  }));
}

function subject(id: string): Json {
  return { id, resourceType: typeOf(id), resourceName: nameOf(id) };
}

function record(
  cloud: Cloud,
  id: string,
  expansion: Expansion,
  request: Json,
  correlationId: string,
): Deployment {
  const { templateLink, parametersLink, mode } = request;
  const dependencies = expansion.items
    .map((item) => ({
      dependsOn: expansion.prerequisites(item).map((other) => subject(other.id)),
      ...subject(item.id),
    }))
    .filter(({ dependsOn }) => dependsOn.length > 0);
  const properties = {
    templateLink,
    templateHash: BigInt(`0x${hashOf(expansion.template).slice(0, 16)}`).toString(),
    parametersLink,
    parameters: expansion.parameters(),
    mode,
    provisioningState: "Accepted",
    timestamp: new Date(cloud.now).toISOString(),
    duration: "PT0S",
    correlationId,
    providers: providersOf(expansion),
    dependencies,
  };
  return { id, name: nameOf(id), properties, template: expansion.template, operations: [] };
}

function log(
  cloud: Cloud,
  deployment: Deployment,
  provisioningOperation: string,
  target?: string,
  statusMessage?: Json,
): void {
  const operationId = cloud.guid().replaceAll("-", "").slice(0, 16).toUpperCase();
  deployment.operations.unshift({
    id: `${deployment.id}/operations/${operationId}`,
    operationId,
    properties: {
      provisioningOperation,
      provisioningState: statusMessage ? "Failed" : "Succeeded",
      timestamp: new Date(cloud.now).toISOString(),
      duration: "PT1S",
      statusCode: statusMessage ? "BadRequest" : "OK",
      statusMessage,
      targetResource: target && subject(target),
    },
  });
}

/**
 * Deploys one resource or nested deployment, and returns the ids that it put in place, and why it
 * failed.
 */
function* deployItem(
  cloud: Cloud,
  parent: Deployment,
  expansion: Expansion,
  item: Item,
): Work<Deployed> {
  if (!isNested(item)) {
    const body = expansion.body(item);
    yield;
    const failure = cloud.failures.get(nameOf(item.id));
    if (failure) return { built: [], failure };
    cloud.put(item.id, body);
    return { built: [item.id] };
  }
  const [inner, request] = expansion.nested(item);
  const child = record(cloud, item.id, inner, request, parent.properties.correlationId);
  cloud.deployments.set(lower(item.id), child);
  const built = yield* run(cloud, child, inner);
  const { error } = child.properties;
  return { built, failure: error && { status: "Failed", error } };
}

function* run(cloud: Cloud, deployment: Deployment, expansion: Expansion): Work<string[]> {
  const { properties } = deployment;
  const queue = [...expansion.items];
  const built: string[] = [];
  const failures: Json[] = [];
  yield;
  properties.provisioningState = "Running";
  for (let deferred = 0; deferred < queue.length;) {
    const item = queue.shift()!;
    let result: Deployed;
    try {
      if (expansion.prerequisites(item).some(({ id }) => !expansion.done.has(id)))
        throw new NotYet();
      result = yield* deployItem(cloud, deployment, expansion, item);
    } catch (error) {
      if (error instanceof NotYet) {
        queue.push(item);
        deferred++;
        continue;
      }
      if (!(error instanceof ArmError)) throw error;
      result = { built: [], failure: { status: "Failed", error: error.body } };
    }
    deferred = 0;
    log(cloud, deployment, "Create", item.id, result.failure);
    built.push(...result.built);
    if (result.failure)
      failures.push(
        result.failure.error ?? { code: "BadRequest", message: JSON.stringify(result.failure) },
      );
    else expansion.done.add(item.id);
  }
  if (queue.length > 0 && failures.length === 0)
    failures.push(invalidTemplate("Circular dependency detected").body);
  conclude(cloud, deployment, expansion, built, failures);
  return built;
}

function conclude(
  cloud: Cloud,
  deployment: Deployment,
  expansion: Expansion,
  built: string[],
  failures: Json[],
): void {
  const { properties } = deployment;
  try {
    if (failures.length === 0) properties.outputs = expansion.outputs();
  } catch (error) {
    if (!(error instanceof ArmError)) throw error;
    failures.push(error.body);
    log(cloud, deployment, "EvaluateDeploymentOutput", undefined, {
      status: "Failed",
      error: error.body,
    });
  }
  properties.timestamp = new Date(cloud.now).toISOString();
  if (failures.length > 0) {
    const error = {
      code: "DeploymentFailed",
      message: "One or more operations failed. List them for details.",
      details: failures,
    };
    Object.assign(properties, { provisioningState: "Failed", error });
    return;
  }
  if (properties.mode === "Complete") {
    const kept = built.map(lower);
    for (const { id } of cloud.topLevel(groupIdOf(deployment.id)))
      if (!kept.includes(lower(id))) cloud.destroy(id);
    log(cloud, deployment, "DeploymentCleanup");
  }
  log(cloud, deployment, "EvaluateDeploymentOutput");
  Object.assign(properties, {
    provisioningState: "Succeeded",
    outputResources: built.toSorted().map((id) => ({ id })),
  });
}

/** Above a group, a deployment says where its record is kept, and cannot move it. */
export function checkLocation(cloud: Cloud, id: string, { location }: Json): void {
  if (isInGroup(id) ? location : !location)
    throw new ArmError(400, "InvalidDeployment", "Only a deployment above a group has a location.");
  const old = cloud.deployments.get(lower(id))?.location;
  if (old && old !== location)
    throw new ArmError(409, "InvalidDeploymentLocation", `The deployment exists in '${old}'.`);
}

export function validate(cloud: Cloud, id: string, body: Json): Json {
  checkLocation(cloud, id, body);
  const expansion = new Expansion(cloud, cloud.scope(id), body.properties, false);
  const validated = wire({
    ...record(cloud, id, expansion, body.properties, cloud.guid()),
    tags: body.tags,
  });
  Object.assign(validated.properties, {
    provisioningState: "Succeeded",
    validatedResources: expansion.items.map((item) => ({ id: item.id })),
  });
  return validated;
}

export function start(
  cloud: Cloud,
  id: string,
  body: Json,
  onEnd?: (built: string[]) => void,
): Deployment {
  if (isInGroup(id)) cloud.writableGroup(id);
  checkLocation(cloud, id, body);
  if (isActive(cloud.deployments.get(lower(id)))) {
    throw new ArmError(
      409,
      "DeploymentActive",
      `The previous deployment named '${nameOf(id)}' is still active.`,
    );
  }
  checkTags(body.tags);
  const expansion = new Expansion(cloud, cloud.scope(id), body.properties, false);
  const deployment = {
    ...record(cloud, id, expansion, body.properties, cloud.guid()),
    location: body.location,
    tags: body.tags,
  };
  cloud.deployments.set(lower(id), deployment);
  const work = run(cloud, deployment, expansion);
  work.next();
  const pump = (): void => {
    if (!isActive(deployment)) return;
    const step = work.next();
    if (step.done) onEnd?.(step.value);
    else cloud.after(cloud.settings.resourceSeconds, pump);
  };
  cloud.after(1, pump);
  return deployment;
}

export function cancel(cloud: Cloud, deployment: Deployment): void {
  if (!isActive(deployment))
    throw new ArmError(
      409,
      "DeploymentCannotBeCancelled",
      `The deployment '${deployment.name}' has ended.`,
    );
  for (const other of cloud.deployments.values()) {
    if (isActive(other) && other.properties.correlationId === deployment.properties.correlationId) {
      other.properties.provisioningState = "Canceled";
    }
  }
}
