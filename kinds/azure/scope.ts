import { without } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import type { Reader } from "../../core/ports/kind.ts";
import type { DeploymentSpec } from "./context.ts";
import { field } from "./ids.ts";
import type { Json } from "./unknown.ts";

type Scope = NonNullable<DeploymentSpec["scope"]>;

/** The fields that mean nothing at a scope. */
const UNFIT: Record<Scope, (keyof DeploymentSpec)[]> = {
  resourceGroup: ["managementGroup"],
  subscription: ["managementGroup", "resourceGroup", "tags"],
  managementGroup: ["subscription", "resourceGroup", "tags"],
};

export function scopeIdOf(
  {
    scope,
    resourceGroup,
    managementGroup,
  }: Pick<DeploymentSpec, "scope" | "resourceGroup" | "managementGroup">,
  subscription: string,
): string {
  if (scope === "managementGroup")
    return `/providers/Microsoft.Management/managementGroups/${managementGroup}`;
  const group = scope === "subscription" ? "" : `/resourceGroups/${resourceGroup}`;
  return `/subscriptions/${subscription}${group}`;
}

/**
 * Refuses what does not fit the resource's scope and mode, or drops it if it is from `defaults`.
 */
export function fittedToScope(spec: DeploymentSpec, reader: Reader): DeploymentSpec {
  const { scope = "resourceGroup" } = spec;
  const refuse = (key: string, problem: string, hint: string): Error =>
    badInput("InvalidManifest", `${reader.at(key)}: ${problem}`, hint);
  const unfit = [...UNFIT[scope], ...(spec.mode === "stack" ? [] : ["denySettings" as const])];
  const own = unfit.find((key) => spec[key] !== undefined && !reader.isDefault(key));
  if (own === "denySettings")
    throw refuse(own, "only a deployment stack has denySettings", "Set mode: stack.");
  if (own)
    throw refuse(own, `${own} does not go with scope: ${scope}`, "Remove it, or change `scope`.");
  if (scope !== "subscription" && spec[scope] === undefined)
    throw refuse("kind", `${scope} is missing`, "Give it, or set another `scope`.");
  if (scope !== "resourceGroup" && spec.mode === "complete")
    throw refuse("mode", "complete mode works only in a resource group", "Set mode: stack.");
  const denies = spec.mode === "stack" && (spec.denySettings?.mode ?? "none") !== "none";
  if (scope === "managementGroup" && denies && spec.state !== "absent")
    throw refuse(
      "denySettings",
      "Azure has no deny settings for a stack in a management group",
      "Set its mode to none, or protect the resources with a stack in their subscription.",
    );
  if (scope !== "resourceGroup" && !spec.location && spec.state !== "absent")
    throw refuse(
      "scope",
      "location is missing",
      "Give the region that keeps the deployment's record, such as westeurope.",
    );
  return without(spec, unfit);
}

export function assertWrittenFor(
  { scope = "resourceGroup" }: DeploymentSpec,
  template: Json,
  at: string,
): void {
  const schema = String(field(template, "$schema"));
  const prefix = /(\w*)DeploymentTemplate\.json/i.exec(schema)?.[1]?.toLowerCase();
  const meant = ["subscription", "managementGroup", "tenant"].find(
    (name) => name.toLowerCase() === prefix,
  );
  if (prefix === undefined || (meant ?? "resourceGroup") === scope) return;
  const hint =
    meant === "tenant"
      ? "Deploy it as a module of a template for a management group."
      : `Set scope: ${meant ?? "resourceGroup"}.`;
  throw badInput(
    "InvalidTemplate",
    `${at}: the template is for ${meant ?? "resourceGroup"} scope`,
    hint,
  );
}
