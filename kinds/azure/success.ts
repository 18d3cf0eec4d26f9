import type { DeploymentExtended } from "@azure/arm-resources";
import type { KindResult } from "../../core/results/results.ts";
import type { Arm } from "./arm.ts";
import type { AzureReading, Ending } from "./context.ts";
import { fingerprintOf, listedBy } from "./deployment.ts";
import { tagMarks } from "./group-tags.ts";
import { findInstances } from "./instances.ts";
import { isSecureMark } from "./literal-secrets.ts";
import { outputsOf } from "./outputs.ts";
import { parameterMarks } from "./parameter-marks.ts";

export async function success(
  context: AzureReading,
  arm: Arm,
  deployment: DeploymentExtended,
  outcome: "created" | "updated" | "unchanged",
  notes: string[] = [],
  secureMark = context.marks.find(isSecureMark),
): Promise<KindResult> {
  const changed = outcome !== "unchanged";
  const outputs = await outputsOf(context.source, arm, deployment, true);
  const resources = listedBy(deployment);
  // Nobody reads the addresses from a plan, or from a sweep that found nothing to do.
  const found =
    context.mode === "apply" && (changed || !context.trustsLedger)
      ? await findInstances(arm, resources)
      : undefined;
  const warnings = [...notes, ...(found?.warnings ?? [])];
  return {
    outcome,
    changed,
    id: deployment.id,
    outputs,
    fingerprint: fingerprintOf(deployment),
    marks: [
      ...parameterMarks(context, deployment),
      ...(await tagMarks(context, arm)),
      ...(secureMark && context.hasLiteralSecret ? [secureMark] : []),
    ],
    ...(warnings.length > 0 ? { warnings } : {}),
    details: {
      resourceGroup: context.spec.resourceGroup,
      ...(found && { instances: found.instances }),
      ...(changed && { resources }),
    },
  };
}

/** The result of the deployment that this run started. */
export function successOf(
  context: AzureReading,
  arm: Arm,
  deployment: DeploymentExtended,
  { verb, secureMark }: Ending,
  notes: string[] = [],
): Promise<KindResult> {
  return success(
    context,
    arm,
    deployment,
    verb === "create" ? "created" : "updated",
    notes,
    secureMark,
  );
}
