export const isText = (value: unknown): value is string | number =>
  typeof value === "string" || typeof value === "number";

function concat(parts: unknown[]): unknown {
  if (parts.every(isText)) return parts.join("");
  return parts.every(Array.isArray) ? parts.flat() : undefined;
}

/**
 * The functions that names and settings are mostly made with. Each gives undefined where it cannot
 * tell.
 */
export const PURE = new Map<string, (args: unknown[]) => unknown>([
  ["true", () => true],
  ["false", () => false],
  ["null", () => null],
  ["concat", concat],
  ["createarray", (items) => items],
  ["createobject", createObject],
  [
    "if",
    ([condition, yes, no]) => (typeof condition === "boolean" ? (condition ? yes : no) : undefined),
  ],
  ["tolower", ([text]) => (typeof text === "string" ? text.toLowerCase() : undefined)],
  ["format", format],
]);

function createObject(args: unknown[]): unknown {
  const pairs = args.flatMap((key, index) => (index % 2 === 0 ? [[key, args[index + 1]]] : []));
  return pairs.every(([key]) => typeof key === "string") ? Object.fromEntries(pairs) : undefined;
}

function format([pattern, ...values]: unknown[]): unknown {
  if (
    typeof pattern !== "string" ||
    !values.every(isText) ||
    /[{}]/.test(pattern.replace(/\{\d+\}/g, ""))
  )
    return undefined;
  return pattern.replace(/\{(\d+)\}/g, (_, index: string) => String(values[Number(index)]));
}
