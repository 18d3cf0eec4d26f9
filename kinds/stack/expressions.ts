import { isMap, own } from "../../core/basics/digest.ts";

export const PLACEHOLDER = /\$\{([^!}][^}]*)\}/g;

const isText = (value: unknown): value is string => typeof value === "string";

/** The value of every `key` anywhere in a piece of template. */
export function nodesIn(node: unknown, key: string, found: unknown[] = []): unknown[] {
  if (isMap(node) && key in node) found.push(node[key]);
  if (typeof node === "object" && node !== null)
    for (const item of Object.values(node)) nodesIn(item, key, found);
  return found;
}

/** The parameters and resources that a piece of template names. */
export function namesIn(node: unknown): Set<string> {
  return new Set(targetsIn(node).map((target) => target.split(".")[0]?.trim() ?? ""));
}

/** The same, each with its attribute, such as `Data.Outputs.Url`. */
export function targetsIn(node: unknown): string[] {
  const attributes = nodesIn(node, "Fn::GetAtt").map((target) =>
    [target].flat().filter(isText).join("."),
  );
  const patterns = nodesIn(node, "Fn::Sub").map((argument) => [argument].flat()[0]);
  const placeholders = patterns.flatMap((text) =>
    typeof text === "string" ? [...text.matchAll(PLACEHOLDER)].map(([, name]) => name) : [],
  );
  return [...nodesIn(node, "Ref"), ...attributes, ...placeholders].filter(isText);
}

/** Every key and every text in a piece of template. */
export function textsIn(node: unknown, found: string[] = []): string[] {
  if (isText(node)) found.push(node);
  if (isMap(node)) found.push(...Object.keys(node));
  if (typeof node === "object" && node !== null)
    for (const item of Object.values(node)) textsIn(item, found);
  return found;
}

/** The names in a piece of template, with those in the conditions that it goes by. */
export function namesBehind(node: unknown, root: Record<string, unknown> | undefined): Set<string> {
  const { Conditions } = root ?? {};
  const pieces = new Set([node]);
  for (const piece of pieces) {
    const chosenBy = nodesIn(piece, "Fn::If").map((choice) => [choice].flat()[0]);
    for (const name of [...chosenBy, ...nodesIn(piece, "Condition")].filter(isText))
      if (isMap(Conditions)) pieces.add(own(Conditions, name));
  }
  return namesIn([...pieces]);
}
