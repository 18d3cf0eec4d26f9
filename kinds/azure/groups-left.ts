import type { Arm } from "./arm.ts";
import type { AzureContext } from "./context.ts";
import { declaredFlow } from "./deployment-flow.ts";
import { GROUP_TYPE, isOfType, same } from "./ids.ts";
import { existing } from "./losses.ts";
import { isRetained } from "./retained.ts";
import { groupIdOf } from "./unexpanded.ts";

/**
 * The groups that `deleteGroup` asks to be gone, above a group and once the record that listed them
 * has been deleted. `unnamed` means that we left some, and the template does not say which.
 */
export async function groupsLeft(context: AzureContext, arm: Arm): Promise<string[] | "unnamed"> {
  if (arm.isGroup || !context.spec.deleteGroup) return [];
  const flow = await declaredFlow(context, arm, undefined);
  const written = flow?.resources.filter(
    ({ type, skipped, unread }) => !skipped && (unread ?? same(type, GROUP_TYPE)),
  );
  const named = (written ?? []).flatMap((resource) => {
    const { name, unread } = resource;
    const id = `${groupIdOf(resource, arm.scopeId)}/resourceGroups/${String(name)}`;
    return !unread &&
      typeof name === "string" &&
      isOfType(id, GROUP_TYPE) &&
      id.startsWith("/subscriptions/")
      ? [id]
      : [];
  });
  const left = await existing(
    arm,
    named.filter((id) => !isRetained(context, arm, id)),
  );
  const namesAll = named.length > 0 && named.length === written?.length;
  return left.length === 0 && !namesAll && context.pending?.leftGroups ? "unnamed" : left;
}
