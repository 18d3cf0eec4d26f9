import type { DeploymentParameter } from "@azure/arm-resources";
import { isMap } from "../../core/basics/digest.ts";
import type { Arm } from "./arm.ts";
import { parseExpression, type Expression } from "./expression.ts";
import { orRefusal, Refused } from "./faults.ts";
import { field, mayBeNamed, parseId, same } from "./ids.ts";
import { PURE } from "./pure-functions.ts";
import { isExpression, section } from "./template.ts";
import type { Json } from "./unknown.ts";

// Works out the expressions that what-if leaves as text, from the resources as they are now. It
// does not know which module an expression is from, so a result can only confirm a value.

export interface Surroundings {
  arm: Arm;
  template: Json | undefined;
  parameters: Record<string, DeploymentParameter>;
  /** The ids of the template's resources. */
  ids: string[];
}

const MAX_DEPTH = 32;

function only(ids: string[]): string | undefined {
  return ids.length === 1 ? ids[0] : undefined;
}

/** Where the name cannot be worked out, the template's only resource of the type is meant. */
function idFor({ arm, ids }: Surroundings, type: string, name: unknown): string | undefined {
  const listed = only(ids.filter((id) => mayBeNamed(id, type, name)));
  const isTopLevel = typeof name === "string" && !name.includes("/");
  return listed ?? (isTopLevel ? `${arm.scopeId}/providers/${type}/${name}` : undefined);
}

async function targetOf(
  target: Expression,
  around: Surroundings,
  depth: number,
): Promise<string | undefined> {
  if (target.kind === "call" && target.name.endsWith("resourceid")) {
    const args = await Promise.all(target.args.map((arg) => compute(arg, around, depth)));
    const at = args.findLastIndex((arg) => typeof arg === "string" && /^\w+\.[\w.]+\//.test(arg));
    const names = args.slice(at + 1);
    const name = names.includes(undefined) ? undefined : names.join("/");
    return at < 0 ? undefined : idFor(around, String(args[at]), name);
  }
  const text = await compute(target, around, depth);
  if (typeof text !== "string" || text.startsWith("/")) return text as string | undefined;
  const { type, name } = section(section(around.template, "resources"), text);
  if (typeof type === "string") return idFor(around, type, await liveValue(name, around, depth));
  return only(around.ids.filter((id) => same(parseId(id).name, text)));
}

async function compute(
  expression: Expression,
  around: Surroundings,
  depth: number,
): Promise<unknown> {
  if (expression.kind === "literal") return expression.value;
  if (expression.kind === "member") {
    const [of, key] = [
      await compute(expression.of, around, depth),
      await compute(expression.key, around, depth),
    ];
    if (Array.isArray(of)) return typeof key === "number" ? of[key] : undefined;
    return isMap(of) && typeof key === "string" ? field(of, key) : undefined;
  }
  const { name } = expression;
  const given = name === "reference" ? expression.args.slice(1) : expression.args;
  const args = await Promise.all(given.map((arg) => compute(arg, around, depth)));
  const first = typeof args[0] === "string" ? args[0] : undefined;
  if (name === "parameters") return field(around.parameters, first ?? "")?.value;
  if (name === "variables")
    return liveValue(field(section(around.template, "variables"), first ?? ""), around, depth + 1);
  if (name !== "reference") return PURE.get(name)?.(args);
  const id = expression.args[0] && (await targetOf(expression.args[0], around, depth + 1));
  const resource = id && (await orRefusal(around.arm.resource(id, first)));
  if (!resource || resource instanceof Refused) return undefined;
  return args.length > 1 ? resource : resource.properties;
}

/** Undefined where it cannot be worked out. */
export async function liveValue(value: unknown, around: Surroundings, depth = 0): Promise<unknown> {
  if (!isExpression(value)) return value;
  const expression = depth < MAX_DEPTH ? parseExpression(String(value).slice(1, -1)) : undefined;
  return expression && compute(expression, around, depth);
}
