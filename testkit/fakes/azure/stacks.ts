import type { Cloud, Stack } from "./cloud.ts";
import { start } from "./deployments.ts";
import { ArmError, checkTags, lower, nameOf, scopeOf, type Json } from "./protocol.ts";

export function wireStack(stack: Stack): Json {
  return { ...stack, template: undefined, type: "Microsoft.Resources/deploymentStacks" };
}

export function stackAt(cloud: Cloud, id: string): Stack {
  cloud.scope(id);
  const stack = cloud.stacks.get(lower(id));
  if (stack) return stack;
  throw new ArmError(404, "DeploymentStackResourceNotFound", `There is no stack '${id}'.`);
}

function refuseActive(stack: Stack | undefined): void {
  if (stack && !["succeeded", "failed"].includes(stack.properties.provisioningState))
    throw new ArmError(409, "DeploymentStackInNonTerminalState", "The stack is at work.");
}

/** Deletes or detaches what the stack no longer manages. */
function unmanage(cloud: Cloud, { properties }: Stack, ids: string[], action: string): void {
  const references = ids.map((id) => ({ id }));
  properties[action === "delete" ? "deletedResources" : "detachedResources"] = references;
  if (action === "delete") for (const id of ids) cloud.destroy(id);
}

function conclude(cloud: Cloud, stack: Stack, ended: Json, built: string[]): void {
  const { properties } = stack;
  const left = (properties.resources as Json[])
    .map(({ id }): string => id)
    .filter((id) => !built.some((other) => lower(other) === lower(id)));
  const failed = ended.provisioningState !== "Succeeded";
  const denyStatus = properties.denySettings.mode;
  properties.resources = [...built, ...(failed ? left : [])].map((id) => {
    return { id, status: "managed", denyStatus };
  });
  properties.provisioningState = failed ? "failed" : "succeeded";
  if (failed) {
    const message = "One or more resources could not be deployed.";
    properties.error = { code: "DeploymentStackDeploymentFailed", message, details: [ended.error] };
    return;
  }
  properties.outputs = ended.outputs;
  unmanage(cloud, stack, left, properties.actionOnUnmanage.resources);
}

export function putStack(cloud: Cloud, id: string, body: Json): Stack {
  const old = cloud.stacks.get(lower(id));
  refuseActive(old);
  checkTags(body.tags);
  const { template, parameters = {}, mode, ...settings } = body.properties;
  if (mode || !settings.actionOnUnmanage?.resources || !settings.denySettings?.mode)
    throw new ArmError(400, "InvalidRequestContent", "This is not the body of a stack.");
  if (!id.startsWith("/subscriptions/") && settings.denySettings.mode !== "none")
    throw new ArmError(400, "InvalidRequestContent", "A management group takes no deny settings.");
  const { templateLink, parametersLink } = settings;
  const name = `${nameOf(id)}-${cloud.guid().slice(0, 13)}`;
  const deploymentId = `${scopeOf(id)}/providers/Microsoft.Resources/deployments/${name}`;
  const request = { mode: "Incremental", template, templateLink, parameters, parametersLink };
  const deployment = start(
    cloud,
    deploymentId,
    { location: body.location, properties: request },
    (built) => conclude(cloud, stack, deployment.properties, built),
  );
  const given = Object.entries<Json>(deployment.properties.parameters)
    .filter(([key]) => Object.keys(parameters).map(lower).includes(lower(key)))
    .map(([key, echo]) => [key, { ...echo, type: lower(echo.type) }]);
  const stack: Stack = {
    id,
    name: nameOf(id),
    location: body.location,
    tags: body.tags,
    systemData: { lastModifiedAt: new Date(cloud.now).toISOString() },
    template: deployment.template,
    properties: {
      ...settings,
      parameters: Object.fromEntries(given),
      provisioningState: "initializing",
      correlationId: cloud.guid(),
      deploymentId,
      resources: old?.properties.resources ?? [],
      detachedResources: [],
      deletedResources: [],
      failedResources: [],
    },
  };
  cloud.stacks.set(lower(id), stack);
  return stack;
}

/** Returns what ends the deletion. */
export function beginStackDeletion(cloud: Cloud, stack: Stack, action: string): () => void {
  refuseActive(stack);
  Object.assign(stack.properties, { provisioningState: "deleting", correlationId: cloud.guid() });
  return () => {
    const ids = (stack.properties.resources as Json[]).map(({ id }): string => id);
    unmanage(cloud, stack, ids, action);
    cloud.stacks.delete(lower(stack.id));
  };
}
