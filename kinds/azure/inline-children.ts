import { isMap } from "../../core/basics/digest.ts";
import type { Arm } from "./arm.ts";
import { isUnsupported, orRefusal, Refused } from "./faults.ts";
import { field, mayBeNamed, parentOf, same } from "./ids.ts";
import { namesOf } from "./network-lists.ts";
import type { Written } from "./template-flow.ts";
import { isUnevaluated, section } from "./template.ts";
import { isKnownMap } from "./unknown.ts";

// A child, such as a subnet or a rule, can be written in its parent's list. It is then in none of
// Azure's lists of what a deployment, a stack or a group holds.

export type Inlining = "yes" | "maybe" | "no";

/** The lists that are not named after their items' type. */
const CHILD_TYPES = new Map([["agentpoolprofiles", "agentPools"]]);

function childTypeOf(list: string): string {
  return CHILD_TYPES.get(list.toLowerCase()) ?? list;
}

/** Whether a parent's body, from a template or from what-if, lists the child at this id. */
export function inlining(id: string, body: unknown): Inlining {
  const [type, child] = id.split("/").slice(-2);
  const properties = (isMap(body) ? field(body, "properties") : undefined) ?? {};
  if (!isKnownMap(properties)) return "maybe";
  const list = Object.entries(properties).find(([key]) => same(childTypeOf(key), type))?.[1] ?? [];
  if (!Array.isArray(list)) return "maybe";
  const names = list.map((item) => (isKnownMap(item) ? field(item, "name") : undefined));
  if (names.some((name) => typeof name === "string" && same(name, child))) return "yes";
  return names.some((name) => typeof name !== "string" || isUnevaluated(name)) ? "maybe" : "no";
}

export function inliningBy(id: string, { type, name, body, skipped, unread }: Written): Inlining {
  if (skipped) return "no";
  if (unread) return "maybe";
  return mayBeNamed(parentOf(id), type, name) ? inlining(id, body) : "no";
}

/** The ids of the children that a live resource shows in its own lists. */
export async function inlineChildrenOf(arm: Arm, id: string): Promise<string[]> {
  const found = await orRefusal(arm.resource(id));
  if (found instanceof Refused && !isUnsupported(found)) throw found;
  return Object.entries(section(found, "properties")).flatMap(([list, items]) =>
    Array.isArray(items) ? namesOf(items).map((name) => `${id}/${childTypeOf(list)}/${name}`) : [],
  );
}
