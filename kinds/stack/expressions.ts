import { isMap } from "../../core/digest.ts";

const PLACEHOLDER = /\$\{([^!}][^}]*)\}/g;

const isText = (value: unknown): value is string => typeof value === "string";

/** The value of every `key` anywhere in a piece of template. */
export function nodesIn(node: unknown, key: string, found: unknown[] = []): unknown[] {
  if (isMap(node) && key in node) found.push(node[key]);
  if (typeof node === "object" && node !== null) for (const item of Object.values(node)) nodesIn(item, key, found);
  return found;
}

/** The parameters and resources that a piece of template names. */
export function namesIn(node: unknown): Set<string> {
  return new Set(targetsIn(node).map((target) => target.split(".")[0]?.trim() ?? ""));
}

/** The same, each with its attribute, such as `Data.Outputs.Url`. */
export function targetsIn(node: unknown): string[] {
  const attributes = nodesIn(node, "Fn::GetAtt").map((target) => [target].flat().filter(isText).join("."));
  const patterns = nodesIn(node, "Fn::Sub").map((argument) => [argument].flat()[0]);
  const placeholders = patterns.flatMap((text) =>
    typeof text === "string" ? [...text.matchAll(PLACEHOLDER)].map(([, name]) => name) : [],
  );
  return [...nodesIn(node, "Ref"), ...attributes, ...placeholders].filter(isText);
}

/** Works out text made of literals and `known` values through Ref, Sub and Join. Undefined if it takes anything more. */
export function evaluate(node: unknown, known: Map<string, string | undefined>): string | undefined {
  if (!isMap(node)) return typeof node === "string" ? node : undefined;
  if (typeof node.Ref === "string") return known.get(node.Ref);
  const join = node["Fn::Join"];
  if (Array.isArray(join) && typeof join[0] === "string" && Array.isArray(join[1])) {
    const parts = join[1].map((part) => evaluate(part, known));
    return parts.includes(undefined) ? undefined : parts.join(join[0]);
  }
  const [pattern, own] = [node["Fn::Sub"]].flat();
  if (typeof pattern !== "string") return undefined;
  let whole = true;
  const text = pattern.replace(PLACEHOLDER, (_, name: string) => {
    const value = isMap(own) && name in own ? evaluate(own[name], known) : known.get(name);
    whole &&= value !== undefined;
    return value ?? "";
  });
  return whole ? text.replaceAll("${!", "${") : undefined;
}
