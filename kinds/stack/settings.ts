import {
  SetStackPolicyCommand,
  UpdateTerminationProtectionCommand,
} from "@aws-sdk/client-cloudformation";
import { canonical } from "../../core/basics/digest.ts";
import type { PropertyChange } from "../../core/results/results.ts";
import { clientOf, describeStack, policyOf, unless } from "./api.ts";
import { isMissingStack } from "./error-texts.ts";
import { updatePending } from "./intents.ts";
import type { Deployed, StackContext, StackReading } from "./types.ts";

// The stack policy and termination protection have calls of their own, and no change to them shows
// in a listing.

export function declaresSettings({ spec, source }: StackReading): boolean {
  return spec.terminationProtection !== undefined || source.policy !== undefined;
}

export async function isProtected(
  context: Parameters<typeof clientOf>[0],
  stack: Deployed,
): Promise<boolean> {
  return stack.protected ?? (await describeStack(clientOf(context), stack.id))?.protected ?? false;
}

export async function settingDifferences(
  context: StackReading,
  stack: Deployed,
): Promise<PropertyChange[]> {
  const { spec, source } = context;
  const differences: PropertyChange[] = [];
  const wanted = spec.terminationProtection;
  if (wanted !== undefined && wanted !== (await isProtected(context, stack))) {
    differences.push({ path: "terminationProtection", before: !wanted, after: wanted });
  }
  if (source.policy !== undefined) {
    const before: unknown = JSON.parse((await policyOf(clientOf(context), stack.id)) ?? "null");
    if (canonical(before) !== source.policy)
      differences.push({ path: "stackPolicy", before, after: JSON.parse(source.policy) });
  }
  return differences;
}

export async function setProtection(
  context: StackContext,
  StackName: string,
  on: boolean,
): Promise<void> {
  await clientOf(context).send(
    new UpdateTerminationProtectionCommand({ StackName, EnableTerminationProtection: on }),
  );
}

async function setPolicy(
  context: StackContext,
  StackName: string,
  StackPolicyBody: string,
): Promise<void> {
  await clientOf(context).send(new SetStackPolicyCommand({ StackName, StackPolicyBody }));
}

export async function applySettings(context: StackContext, stackId: string): Promise<void> {
  const { spec, source } = context;
  if (spec.terminationProtection !== undefined)
    await setProtection(context, stackId, spec.terminationProtection);
  if (source.policy !== undefined) await setPolicy(context, stackId, source.policy);
}

export async function restorePolicy(context: StackContext): Promise<void> {
  const saved = context.pending?.policy;
  if (!saved || context.mode !== "apply") return;
  const stack = await describeStack(clientOf(context), saved.stackId);
  if (stack && stack.status !== "DELETE_COMPLETE")
    await unless(isMissingStack, setPolicy(context, saved.stackId, saved.body));
  await updatePending(context, { policy: undefined });
}
