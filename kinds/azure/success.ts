import type { DeploymentExtended } from "@azure/arm-resources";
import type { Ending } from "../../core/kind.ts";
import type { Outputs } from "../../core/results.ts";
import type { Arm } from "./arm.ts";
import type { AzureContext } from "./context.ts";
import { fingerprintOf, listedBy } from "./deployment.ts";
import { orRefusal } from "./faults.ts";
import { same } from "./ids.ts";
import { findInstances } from "./instances.ts";
import type { Echo } from "./request.ts";
import { isSecureType, section } from "./template.ts";

/** Azure changes the case of output names, so they are spelt as the template has them. Secure ones are left out. */
export async function outputsOf({ source }: AzureContext, arm: Arm, deployment: DeploymentExtended): Promise<Outputs> {
  const outputs = Object.entries((deployment.properties?.outputs ?? {}) as Record<string, Echo>);
  if (outputs.length === 0) return {};
  const names = Object.keys(section(source.template ?? (await orRefusal(arm.deployedTemplate())), "outputs"));
  return Object.fromEntries(
    outputs
      .filter(([, { type }]) => !isSecureType(type))
      .map(([key, { value }]) => [names.find((name) => same(name, key)) ?? key, value ?? null]),
  );
}

export async function success(
  context: AzureContext,
  arm: Arm,
  deployment: DeploymentExtended,
  outcome: "created" | "updated" | "unchanged",
  notes: string[] = [],
): Promise<Ending> {
  const changed = outcome !== "unchanged";
  const outputs = await outputsOf(context, arm, deployment);
  const resources = listedBy(deployment);
  // Nobody reads the addresses from a plan, or from a sweep that found nothing to do.
  const found = context.mode === "apply" && (changed || context.thorough) ? await findInstances(arm, resources) : undefined;
  const warnings = [...notes, ...(found?.warnings ?? [])];
  return {
    outcome,
    changed,
    id: deployment.id,
    outputs,
    fingerprint: fingerprintOf(deployment),
    ...(warnings.length > 0 ? { warnings } : {}),
    details: {
      resourceGroup: context.spec.resourceGroup,
      ...(found && { instances: found.instances }),
      ...(changed && { resources }),
    },
  };
}
