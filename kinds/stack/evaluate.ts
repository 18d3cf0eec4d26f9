import { isMap, own } from "../../core/basics/digest.ts";
import { PLACEHOLDER } from "./expressions.ts";
import { isListType, type Template } from "./template.ts";

/** What a piece of template is worked out against. */
export interface Scope {
  /** The values of parameters and pseudo parameters. One that is missing is unknown. */
  known: ReadonlyMap<string, string | undefined>;
  /** For conditions, mappings and the types of parameters. */
  template?: Template;
}

/**
 * What only CloudFormation can work out. Two of them are written alike when their expressions and
 * known inputs are.
 */
export class Unknown {
  readonly expression: unknown;

  constructor(expression: unknown) {
    this.expression = expression;
  }
}

export function holdsUnknown(value: unknown): boolean {
  return (
    value instanceof Unknown ||
    (typeof value === "object" && value !== null && Object.values(value).some(holdsUnknown))
  );
}

const MAX_CONDITION_DEPTH = 20;
const isText = (value: unknown): value is string => typeof value === "string";

function conditionOf(node: unknown, scope: Scope, depth = 0): boolean | undefined {
  if (isText(node) || depth > MAX_CONDITION_DEPTH) return undefined;
  const [name, argument] = Object.entries(isMap(node) ? node : {})[0] ?? [];
  const { Conditions } = scope.template?.root ?? {};
  if (name === "Condition")
    return isMap(Conditions)
      ? conditionOf(own(Conditions, String(argument)), scope, depth + 1)
      : undefined;
  const parts = Array.isArray(argument) ? argument : [];
  if (name === "Fn::Equals") {
    const [left, right] = parts.map((part) => resolve(part, scope));
    return isText(left) && isText(right) ? left === right : undefined;
  }
  const truths = parts.map((part) => conditionOf(part, scope, depth + 1));
  if (name === "Fn::And" && truths.includes(false)) return false;
  if (name === "Fn::Or" && truths.includes(true)) return true;
  if (truths.length === 0 || truths.includes(undefined)) return undefined;
  return name === "Fn::Not"
    ? !truths[0]
    : name === "Fn::And"
      ? true
      : name === "Fn::Or"
        ? false
        : undefined;
}

/** Whether a named condition holds. Undefined if that takes a value which is not known. */
export function holds(condition: string, scope: Scope): boolean | undefined {
  return conditionOf({ Condition: condition }, scope);
}

function reference(name: string, { known, template }: Scope): unknown {
  if (name === "AWS::NoValue") return undefined;
  const value = known.get(name);
  if (value === undefined || value.includes("{{resolve:")) return new Unknown({ Ref: name, value });
  return isListType(template, name) ? value.split(",").map((item) => item.trim()) : value;
}

function substitute([pattern, variables]: unknown[], scope: Scope): unknown {
  if (!isText(pattern)) return new Unknown({ "Fn::Sub": resolve(pattern, scope) });
  const unknown: unknown[] = [];
  const text = pattern.replace(PLACEHOLDER, (placeholder, written: string) => {
    const name = written.trim();
    const value =
      isMap(variables) && name in variables
        ? resolve(variables[name], scope)
        : reference(name, scope);
    if (!isText(value)) unknown.push(value);
    return isText(value) ? value : placeholder;
  });
  return unknown.length > 0
    ? new Unknown({ "Fn::Sub": [text, unknown] })
    : resolve(text.replaceAll("${!", "${"), scope);
}

/**
 * The functions whose arguments are all worked out first. Each gives undefined where it cannot go
 * on.
 */
const FUNCTIONS: Record<string, (args: unknown[], scope: Scope) => unknown> = {
  "Fn::Join": ([glue, parts]) =>
    isText(glue) && Array.isArray(parts) && parts.every(isText) ? parts.join(glue) : undefined,
  "Fn::Split": ([glue, text]) => (isText(glue) && isText(text) ? text.split(glue) : undefined),
  "Fn::Select": ([index, items]) =>
    isText(index) && Array.isArray(items) ? items[Number(index)] : undefined,
  "Fn::FindInMap": (keys, { template }) =>
    keys
      .slice(0, 3)
      .reduce(
        (map, key) => (isMap(map) && isText(key) ? own(map, key) : undefined),
        template?.root.Mappings,
      ),
};

/**
 * A piece of template with its functions worked out. What cannot be is an `Unknown`, and
 * `AWS::NoValue` is left out.
 */
export function resolve(node: unknown, scope: Scope): unknown {
  if (isText(node)) return node.includes("{{resolve:") ? new Unknown(node) : node;
  if (Array.isArray(node))
    return node.map((item) => resolve(item, scope)).filter((item) => item !== undefined);
  if (!isMap(node)) return node ?? undefined;
  const entries = Object.entries(node);
  const [name = "", argument] = entries[0] ?? [];
  if (entries.length !== 1 || (name !== "Ref" && !name.startsWith("Fn::"))) {
    const resolved = entries.map(([key, item]) => [key, resolve(item, scope)]);
    return Object.fromEntries(resolved.filter(([, item]) => item !== undefined));
  }
  const args = Array.isArray(argument) ? argument : [argument];
  if (name === "Ref" && isText(argument)) return reference(argument, scope);
  if (name === "Fn::GetAtt") return reference(args.filter(isText).join("."), scope);
  if (name === "Fn::Sub") return substitute(args, scope);
  const truth = name === "Fn::If" ? holds(String(args[0]), scope) : undefined;
  if (truth !== undefined) return resolve(args[truth ? 1 : 2], scope);
  const resolved = args.map((item) => resolve(item, scope));
  const value = own(FUNCTIONS, name)?.(resolved, scope);
  // A joined or mapped text may turn out to be a dynamic reference.
  return value === undefined
    ? new Unknown({ [name]: resolved })
    : isText(value)
      ? resolve(value, scope)
      : value;
}

/** The text that a piece of template comes to, if that is known. */
export function evaluate(node: unknown, known: Scope["known"]): string | undefined {
  const value = resolve(node, { known });
  return isText(value) ? value : undefined;
}
