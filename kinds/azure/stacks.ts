import type { Deployment, DeploymentExtended } from "@azure/arm-resources";
import { TAG, type Deployed, type Echo } from "./deployment.ts";
import { same } from "./ids.ts";
import type { AzureSpec } from "./schema.ts";
import { isSecureType } from "./template.ts";

// A deployment stack is read and written as if it were a deployment's record, so that one
// lifecycle serves both.

export const STACK_TYPE = "Microsoft.Resources/deploymentStacks";
export const STACK_API = "2024-03-01";

export interface Stack extends Pick<DeploymentExtended, "id" | "name" | "location" | "tags"> {
  systemData?: { lastModifiedAt?: string };
  properties: {
    provisioningState?: string;
    correlationId?: string;
    deploymentId?: string;
    description?: string;
    parameters?: Record<string, Echo>;
    resources?: { id?: string; denyStatus?: string }[];
    detachedResources?: { id?: string }[];
  };
}

/** Another tool's update may keep our tags. It does not keep this, which names one operation. */
function descriptionFor(tags: Stack["tags"]): string {
  return `Deployed by Stackhand (${tags?.[TAG.token]})`;
}

export function recordOf({
  id,
  name,
  location,
  tags = {},
  systemData,
  properties,
}: Stack): Deployed {
  const { description, deploymentId, resources = [], detachedResources = [] } = properties;
  const isOurs = description === descriptionFor(tags);
  const echoes = Object.entries(properties.parameters ?? {}).map(([key, echo]) => {
    return [key, isSecureType(echo.type) ? { ...echo, value: undefined } : echo];
  });
  const trusted = Object.entries(tags).filter(([key]) => isOurs || key.startsWith(TAG.secrets));
  return {
    id,
    name,
    location,
    tags: Object.fromEntries(trusted),
    properties: {
      ...properties,
      parameters: Object.fromEntries(echoes) as Record<string, Echo>,
      outputResources: resources,
      timestamp: new Date(systemData?.lastModifiedAt ?? 0),
    },
    stack: {
      deploymentId,
      // What another tool detached was meant to stay.
      detached: isOurs ? detachedResources.flatMap((resource) => resource.id ?? []) : [],
      denies: resources.some(({ denyStatus = "none" }) => !same(denyStatus, "none")),
      otherTags: Object.fromEntries(
        Object.entries(tags).filter(([key]) => !key.startsWith("stackhand-")),
      ),
    },
  };
}

/**
 * Azure is only ever asked to detach. It would delete by its own list, which no preview is sure to
 * match, so what it detaches is deleted afterwards, under the guard.
 */
export function stackBody(
  { location, tags, properties }: Deployment,
  denySettings: AzureSpec["denySettings"] = { mode: "none" },
): object {
  return {
    location,
    tags: { ...tags, [TAG.stack]: "true" },
    properties: {
      ...properties,
      mode: undefined,
      description: descriptionFor(tags),
      actionOnUnmanage: {
        resources: "detach",
        resourceGroups: "detach",
        managementGroups: "detach",
      },
      denySettings,
    },
  };
}
