import type { DeploymentExtended } from "@azure/arm-resources";
import { failureOf, type Cause } from "../../core/basics/errors.ts";
import type { KindResult } from "../../core/results/results.ts";
import type { Arm, Operation } from "./arm.ts";
import { basisOf, standingOf } from "./deployment.ts";
import { causesOf, leavesOf } from "./faults.ts";
import { DEPLOYMENT_TYPE, parseId, same } from "./ids.ts";

const MAX_DEPTH = 8;

interface Findings {
  causes: Cause[];
  /** The ids of the resources that were deployed before it stopped. */
  built: string[];
  warnings: string[];
}

function causesIn({ operationId, properties = {} }: Operation, parent: string): Cause[] {
  const target = properties.targetResource?.id;
  const { type, name } = target
    ? parseId(target)
    : { type: DEPLOYMENT_TYPE, name: properties.provisioningOperation ?? "operation" };
  const leaves = leavesOf(properties.statusMessage);
  return (leaves.length > 0 ? leaves : [{ reason: "Azure gave no reason" }]).map((leaf) => {
    return {
      path: `${parent}/${name}`,
      type,
      ...leaf,
      operationId,
      statusCode: properties.statusCode,
      ...(target ? { target } : {}),
    };
  });
}

/**
 * Reads one deployment's operations. What cannot be read becomes a warning, and the parent's own
 * account is used.
 */
async function inspect(
  arm: Arm,
  id: string,
  path: string,
  correlationId: string,
  depth: number,
): Promise<Findings> {
  const findings: Findings = { causes: [], built: [], warnings: [] };
  try {
    // Nested deployments often have fixed names, so this one may be another run's by now.
    if (depth > 0 && basisOf(await arm.deploymentAt(id)) !== correlationId) return findings;
    for (const operation of await arm.operations(id)) {
      const { targetResource, provisioningState, provisioningOperation } =
        operation.properties ?? {};
      const target = targetResource?.id;
      const nested = target !== undefined && same(parseId(target).type, DEPLOYMENT_TYPE);
      const follow = nested && depth < MAX_DEPTH && provisioningOperation !== "Read";
      const inner = follow
        ? await inspect(arm, target, `${path}/${parseId(target).name}`, correlationId, depth + 1)
        : undefined;
      findings.built.push(...(inner?.built ?? []));
      findings.warnings.push(...(inner?.warnings ?? []));
      if (provisioningState === "Failed")
        findings.causes.push(...(inner?.causes.length ? inner.causes : causesIn(operation, path)));
      if (
        target &&
        !nested &&
        provisioningState === "Succeeded" &&
        provisioningOperation === "Create"
      )
        findings.built.push(target);
    }
  } catch (error) {
    findings.warnings.push(
      `The operations of ${path} could not be read: ${failureOf(error).message}`,
    );
  }
  return findings;
}

/** How a deployment that failed or was cancelled ends: its leaf causes, and what it left behind. */
export async function diagnose(arm: Arm, deployment: DeploymentExtended): Promise<KindResult> {
  const { id = "", name = "" } = deployment;
  const behind = await arm.deploymentBehind(deployment);
  const {
    built,
    warnings,
    causes: found,
  }: Findings = behind
    ? await inspect(arm, behind.id!, name, basisOf(behind), 0)
    : { built: [], warnings: [], causes: [] };
  const causes =
    found.length > 0 ? found : causesOf(deployment.properties?.error, name, DEPLOYMENT_TYPE);
  const names = built.map((item) => parseId(item).name);
  const listed =
    names.slice(0, 10).join(", ") + (names.length > 10 ? ` and ${names.length - 10} more` : "");
  const left =
    built.length > 0
      ? ` Azure does not roll back, so these stay as it deployed them: ${listed}.`
      : "";
  const error =
    standingOf(deployment) === "cancelled"
      ? {
          code: "DeploymentCancelled",
          message: `${name} was cancelled.${left}`,
          hint: "Apply it again to finish it.",
        }
      : {
          code: "DeploymentFailed",
          message: `${name} failed: ${(causes[0]?.reason ?? "Azure gave no reason").replace(/\.?$/, ".")}${left}`,
          hint: "Fix what the causes name, then apply it again. The next deployment builds on what is there.",
        };
  return {
    outcome: "failed",
    changed: true,
    id,
    error: { ...error, ...(causes.length > 0 ? { causes } : {}) },
    ...(warnings.length > 0 ? { warnings } : {}),
    details: { built },
  };
}
