import { createHash } from "node:crypto";
import { invalidTemplate, pick, type Json } from "./protocol.ts";

/** The functions that depend on the deployment, under lower-case names. */
export type Functions = Record<string, (...args: Json[]) => Json>;

/** What-if cannot know this value, and leaves the expression as it is. */
export class Unevaluated extends Error {}

export function hashOf(value: Json): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex");
}

export function guidOf(value: Json): string {
  return hashOf(value).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

const PURE: Functions = {
  add: (a, b) => a + b,
  concat: (...parts) => (Array.isArray(parts[0]) ? parts.flat() : parts.join("")),
  empty: (value) => Object.keys(value ?? "").length === 0,
  environment: () => ({
    suffixes: { storage: "core.windows.net", sqlServerHostname: ".database.windows.net" },
  }),
  equals: (a, b) => JSON.stringify(a) === JSON.stringify(b),
  false: () => false,
  format: (text: string, ...values) =>
    text.replace(/\{(\d+)\}/g, (_, index: string) => String(values[Number(index)])),
  guid: (...parts) => guidOf(parts),
  int: Number,
  json: (text) => JSON.parse(text),
  length: (value) => Object.keys(value).length,
  mod: (a, b) => a % b,
  not: (value) => !value,
  null: () => null,
  replace: (text: string, old, fresh) => text.replaceAll(old, fresh),
  string: (value) => (typeof value === "string" ? value : JSON.stringify(value)),
  substring: (text: string, start, length) =>
    text.slice(start, length === undefined ? undefined : start + length),
  tolower: (text: string) => text.toLowerCase(),
  true: () => true,
  uniquestring: (...parts) => hashOf(parts).slice(0, 13),
  uri: (base, relative) => new URL(relative, base).href,
};

type Thunk = () => Json;

function member(value: Json, key: string | number): Json {
  const found = typeof key === "number" ? value?.[key] : pick(value, key);
  if (found === undefined)
    throw invalidTemplate(`The language expression property '${key}' doesn't exist`);
  return found;
}

function compile(source: string, functions: Functions): Thunk {
  const tokens = source.match(/'(?:[^']|'')*'|-?\d+|\w+|\S/g) ?? [];
  const take = (token: string): boolean => tokens[0] === token && Boolean(tokens.shift());

  function call(name: string): Thunk {
    const args: Thunk[] = [];
    if (!take("(")) throw invalidTemplate(`Unable to parse language expression '${source}'`);
    while (!take(")")) {
      args.push(expression());
      take(",");
    }
    if (name === "if") return () => (args[0]!() ? args[1]!() : args[2]!());
    const apply = functions[name] ?? PURE[name];
    if (!apply) throw invalidTemplate(`The template function '${name}' is not valid`);
    return () => apply(...args.map((arg) => arg()));
  }

  function expression(): Thunk {
    const token = tokens.shift() ?? "";
    if (token.startsWith("'")) return () => token.slice(1, -1).replaceAll("''", "'");
    if (/^-?\d/.test(token)) return () => Number(token);
    let value = call(token.toLowerCase());
    while (tokens[0] === "." || tokens[0] === "[") {
      const parent = value;
      const name = tokens.shift() === "." ? tokens.shift()! : undefined;
      const key = name === undefined ? expression() : () => name;
      if (name === undefined) take("]");
      value = () => member(parent(), key());
    }
    return value;
  }
  return expression();
}

/** The list that one of a property's `copy` loops makes. */
function listOf({ name, count, input }: Json, outer: Functions, leave: boolean): Json {
  const length = evaluate(count, outer, leave);
  if (typeof length !== "number") return length;
  return Array.from({ length }, (_, index) => {
    const copyindex = (...args: Json[]): Json =>
      args[0] === name ? index + (args[1] ?? 0) : outer.copyindex!(...args);
    return evaluate(input, { ...outer, copyindex }, leave);
  });
}

/**
 * Evaluates every expression in a value. With `leave`, those that what-if cannot know stay as text.
 */
export function evaluate(value: Json, functions: Functions, leave = false): Json {
  if (Array.isArray(value)) return value.map((item) => evaluate(item, functions, leave));
  if (typeof value === "object" && value !== null) {
    return Object.fromEntries(
      Object.entries<Json>(value).flatMap(([key, item]) =>
        key === "copy" && Array.isArray(item)
          ? item.map((loop) => [loop.name, listOf(loop, functions, leave)])
          : [[key, evaluate(item, functions, leave)]],
      ),
    );
  }
  if (typeof value !== "string" || !value.startsWith("[") || !value.endsWith("]")) return value;
  if (value.startsWith("[[")) return value.slice(1);
  try {
    return compile(value.slice(1, -1), functions)();
  } catch (error) {
    if (leave && error instanceof Unevaluated) return value;
    throw error;
  }
}
