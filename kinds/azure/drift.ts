import type { KindResult } from "../../core/results/results.ts";
import type { Arm } from "./arm.ts";
import { lookAgain, type AzureContext, type AzureStep } from "./context.ts";
import { basisOf, standingOf } from "./deployment.ts";
import { differencesIn, isIgnored } from "./differences.ts";
import { tagChanges } from "./group-tags.ts";
import { expectedLosses } from "./leftovers.ts";
import { outputsOf } from "./outputs.ts";
import { forecast } from "./preview.ts";
import { buildRequest } from "./request.ts";

function finish(result: Omit<KindResult, "changed">): AzureStep {
  return { next: "finish", result: { changed: false, ...result } };
}

/**
 * Azure can only compare its resources with a template that is sent to it, so this is drift from
 * the manifest as it is now.
 */
export async function drift(context: AzureContext, arm: Arm): Promise<AzureStep> {
  const { group, deployment } = await arm.observe();
  if (context.spec.state === "absent") {
    return finish({
      drift: (context.spec.deleteGroup && arm.isGroup ? group : deployment) ? "drifted" : "in-sync",
      id: deployment?.id,
    });
  }
  if (!group || !deployment) return finish({ drift: "absent" });
  const { id } = deployment;
  if (standingOf(deployment) === "running") return lookAgain("waiting for a deployment to end");
  if (context.unknown.length > 0)
    return finish({
      drift: "unknown",
      id,
      reason: `${context.unknown.join(", ")} is not known yet`,
    });
  const request = await buildRequest(context, arm, deployment);
  const found = await forecast(context, arm, request, { basis: basisOf(deployment), same: false });
  if ("next" in found) return found;
  const { ignoreDrift = [] } = context.spec;
  const { drifted, unknown, withheld } = await differencesIn(found, ignoreDrift, {
    arm,
    template: context.source.template,
    parameters: request.deployment.properties.parameters ?? {},
    ids: found.reported,
  });
  const tags = tagChanges(context, arm.scopeId, group.tags).flatMap((change) => {
    const properties = change.properties?.filter(
      ({ path }) => !isIgnored(ignoreDrift, arm.scopeId, arm.scopeId, path),
    );
    return properties?.length || change.note ? [{ ...change, properties }] : [];
  });
  const changes = [
    ...tags,
    ...drifted,
    ...(await expectedLosses(context, arm, deployment, found.mayHave)),
  ];
  const failed = standingOf(deployment) !== "succeeded";
  const warnings = [
    ...found.warnings,
    ...(failed ? ["The last deployment did not succeed."] : []),
    ...unknown.map(
      (place) =>
        `The value meant for ${place} cannot be worked out. \`ignoreDrift\` leaves it out.`,
    ),
    ...withheld.map((place) => `Azure does not show the secret at ${place} to compare it.`),
  ];
  const isUnknown = found.partial || failed || unknown.length > 0;
  const verdict = changes.length > 0 ? "drifted" : isUnknown ? "unknown" : "in-sync";
  return finish({
    drift: verdict,
    id,
    outputs: await outputsOf(context.source, arm, deployment),
    changes,
    warnings,
  });
}
