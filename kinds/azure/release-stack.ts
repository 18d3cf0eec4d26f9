import type { Arm } from "./arm.ts";
import type { AzureStep, AzureWriting, RemovingState } from "./context.ts";
import { EMPTY_TEMPLATE, MAX_TAGS, TAG, type Deployed } from "./deployment.ts";
import { leftoversOf } from "./leftovers.ts";
import { handedOnTags } from "./listing.ts";
import { RELEASE } from "./stack-note.ts";

export function releaseToken({ basis }: RemovingState): string {
  return RELEASE + basis;
}

/**
 * A stack's deny settings bind us too. Emptying it lifts them, and leaves its list with Azure as
 * the resources that it detached.
 */
export async function release(
  context: AzureWriting,
  arm: Arm,
  stepState: RemovingState,
  stack: Deployed,
): Promise<AzureStep> {
  const secrets = Object.entries(stack.tags ?? {}).filter(([name]) => name.startsWith(TAG.secrets));
  const tags = { ...Object.fromEntries(secrets), [TAG.token]: releaseToken(stepState) };
  const leftovers = await leftoversOf(context, arm, stack);
  await arm.deploy({
    location: arm.isGroup ? undefined : stack.location,
    tags: { ...tags, ...handedOnTags(leftovers, MAX_TAGS - 2 - secrets.length) },
    properties: { mode: "Incremental", template: EMPTY_TEMPLATE },
  });
  return releasing(context, stepState);
}

export function releasing({ ports }: AzureWriting, stepState: RemovingState): AzureStep {
  const next = { ...stepState, unprotectedAt: ports.clock.now() };
  return { next: "wait", stepState: next, status: "lifting its deny settings" };
}
