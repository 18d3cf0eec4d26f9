import type { Deployment, DeploymentExtended } from "@azure/arm-resources";
import { canonical } from "../../core/basics/digest.ts";
import type { PropertyChange } from "../../core/results/results.ts";
import { TAG, type DenySettings, type Deployed, type Echo } from "./deployment.ts";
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
    denySettings?: DenySettings;
    parameters?: Record<string, Echo>;
    resources?: { id?: string; denyStatus?: string }[];
    detachedResources?: { id?: string }[];
  };
}

/** Another tool's update may keep our tags. Few keep this, which names one operation. */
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
      detached: detachedResources.flatMap((resource) => resource.id ?? []),
      denySettings: properties.denySettings,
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

/** Azure excludes these by itself. */
const ALWAYS_EXCLUDED = new Set(["*/read", "microsoft.authorization/locks/delete"]);

function comparable(settings: DenySettings | undefined): Record<string, unknown> {
  const setOf = (items?: string[] | null): string[] =>
    [...new Set(items?.map((item) => item.toLowerCase()))]
      .filter((item) => !ALWAYS_EXCLUDED.has(item))
      .toSorted();
  return {
    mode: settings?.mode?.toLowerCase() ?? "none",
    excludedPrincipals: setOf(settings?.excludedPrincipals),
    excludedActions: setOf(settings?.excludedActions),
    applyToChildScopes: settings?.applyToChildScopes ?? false,
  };
}

/** How a stack's deny settings differ from those that are declared. */
export function denyChanges(
  { stack }: Deployed,
  declared: AzureSpec["denySettings"],
): PropertyChange[] {
  const [before, after] = [comparable(stack?.denySettings), comparable(declared)];
  if (!stack || (before.mode === "none" && after.mode === "none")) return [];
  return Object.keys(after)
    .filter((key) => canonical(before[key]) !== canonical(after[key]))
    .map((key) => ({
      path: `properties.denySettings.${key}`,
      before: before[key],
      after: after[key],
    }));
}
