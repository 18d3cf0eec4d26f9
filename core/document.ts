import { isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, type Node, type Pair, type Scalar } from "yaml";
import { badInput } from "./errors.ts";
import { LIMITS } from "./limits.ts";
import type { TextFile } from "./ports.ts";

export type Path = (string | number)[];

export interface Document {
  /** Scalars are their source text, so that `012345670123`, `1.10` and `yes` stay as typed. Only null keeps its type. */
  value: unknown;
  /** `FILE:LINE` of the path, or of the nearest part of it that is there. */
  at(path: Path): string;
  /** Where the value at the path stands in the text. */
  range(path: Path): [number, number] | undefined;
}

export interface Dialect {
  /** Gives `!Ref x` and the like their long form. Without it a tag is an error. */
  tag?(name: string, value: unknown): unknown;
  /** Whether the scalars inside the list or map at this path keep their types. */
  typed?(path: Path): boolean;
  /** Whether the map at this path is a document of its own, to be handed on as text. */
  embedded?(path: Path): boolean;
}

/** Reads YAML, and JSON with it. */
export function readDocument(file: TextFile, dialect: Dialect = {}): Document {
  const lines = new LineCounter();
  // Pretty errors quote the line, which may hold a secret, and the library's own check for repeated keys is quadratic.
  const parsed = parseDocument(file.text, { lineCounter: lines, prettyErrors: false, uniqueKeys: false, logLevel: "silent" });
  const place = (offset: number): string => `${file.location}:${Math.max(1, lines.linePos(offset).line)}`;
  const [error] = parsed.errors;
  if (error) {
    const problem = error.code === "MULTIPLE_DOCS" ? "a second document starts here" : error.message.replace(/: ["'].*$/s, "");
    const hint = "Check the indentation, quotes and brackets on that line and the one before it.";
    throw badInput("BrokenFile", `${place(error.pos[0])}: not valid YAML or JSON: ${problem}`, hint);
  }
  const reading = new Reading(file.text, dialect, place);
  const value = reading.value(parsed.contents, [], false);
  const find = (path: Path): { node: unknown; offset: number; whole: boolean } => {
    let found = { node: parsed.contents as unknown, offset: parsed.contents?.range[0] ?? 0, whole: true };
    for (const part of path) {
      const pair = reading.pairs.get(found.node)?.get(String(part));
      const node = isSeq(found.node) ? found.node.items[Number(part)] : pair?.value;
      const start = pair ? pair.key : node;
      if (!isNode(start)) return { ...found, whole: false };
      found = { node: reading.targets.get(node) ?? node, offset: start.range?.[0] ?? found.offset, whole: true };
    }
    return found;
  };
  return {
    value,
    at: (path) => place(find(path).offset),
    range(path) {
      const { node, whole } = find(path);
      return whole && isNode(node) && node.range ? [node.range[0], node.range[1]] : undefined;
    },
  };
}

/** One walk over a parsed document. */
class Reading {
  readonly pairs = new Map<unknown, Map<string, Pair>>();
  readonly targets = new Map<unknown, Node>();
  readonly #anchors = new Map<string, Node>();
  readonly #text: string;
  readonly #dialect: Dialect;
  readonly #place: (offset: number) => string;
  #aliasDepth = 0;
  #aliased = 0;

  constructor(text: string, dialect: Dialect, place: (offset: number) => string) {
    this.#text = text;
    this.#dialect = dialect;
    this.#place = place;
  }

  value(node: unknown, path: Path, typed: boolean, tagged = false): unknown {
    if (!isNode(node)) return null;
    if (path.length + this.#aliasDepth > LIMITS.nesting) {
      throw this.#problem(
        node,
        `nested more than ${LIMITS.nesting} deep`,
        "Flatten it, or remove the alias that contains itself.",
      );
    }
    if (this.#aliasDepth > 0 && ++this.#aliased > LIMITS.aliasedValues) {
      throw this.#problem(node, `aliases repeat more than ${LIMITS.aliasedValues} values`, "Use fewer aliases inside aliases.");
    }
    if (isAlias(node)) {
      const target = this.targets.get(node) ?? this.#anchors.get(node.source);
      if (!target) throw this.#problem(node, "an alias has no anchor before it", "Put a value that starts with * in quotes.");
      this.targets.set(node, target);
      this.#aliasDepth++;
      const value = this.value(target, path, typed, tagged);
      this.#aliasDepth--;
      return value;
    }
    if (node.anchor && this.#aliasDepth === 0) this.#anchors.set(node.anchor, node);
    const tag = node.tag?.startsWith("!") ? node.tag.slice(1) : undefined;
    if (tag !== undefined && !this.#dialect.tag && !tagged) {
      const hint = "Put a value that starts with ! in quotes. A reference is written { $output: KEY.OUTPUT }.";
      throw this.#problem(node, "a YAML tag (!) has no meaning here", hint);
    }
    const value = isScalar(node) ? scalar(node, typed) : this.#collection(node, path, typed, tagged);
    return tag === undefined ? value : (this.#dialect.tag ?? intrinsic)(tag, value);
  }

  #collection(node: Node, path: Path, typed: boolean, tagged: boolean): unknown {
    const embedded = !tagged && this.#dialect.embedded?.(path) === true;
    const inside = typed || embedded || this.#dialect.typed?.(path) === true;
    if (isSeq(node)) return node.items.map((item, index) => this.value(item, [...path, index], inside, tagged));
    const map = this.#map(node, path, inside, tagged || embedded);
    return embedded ? JSON.stringify(map, undefined, 1) : map;
  }

  #map(node: Node, path: Path, typed: boolean, tagged: boolean): Record<string, unknown> {
    const pairs = new Map<string, Pair>();
    const own: Record<string, unknown> = {};
    let merged: Record<string, unknown> | undefined;
    for (const pair of isMap(node) ? node.items : []) {
      if (!isScalar(pair.key) || pair.key.source === "__proto__") {
        throw this.#problem(node, "a key is not plain text", "Put text that has {{ }} or [ ] in it in quotes.");
      }
      const key = pair.key.source ?? "";
      if (pairs.has(key)) throw this.#problem(pair.key, `the key "${key}" is given twice`, "Keep one of the two.");
      pairs.set(key, pair);
      if (key === "<<") {
        const sources = [this.value(pair.value, path, typed, tagged)].flat();
        if (sources.some((source) => typeof source !== "object")) throw this.#problem(pair.key, "<< needs a map", "Give it one.");
        merged = Object.assign({}, ...sources.toReversed()) as Record<string, unknown>;
      } else {
        own[key] = this.value(pair.value, [...path, key], typed, tagged);
      }
    }
    this.pairs.set(node, pairs);
    return merged ? { ...merged, ...own } : own;
  }

  #problem(node: Node, problem: string, hint: string): Error {
    return badInput("BrokenFile", `${this.#place(node.range?.[0] ?? this.#text.length)}: ${problem}`, hint);
  }
}

function scalar(node: Scalar, typed: boolean): unknown {
  if (node.value === null) return null;
  // A number that would not be written back as it was typed, such as 007 or 1.10, stays text.
  const keepsType = typeof node.value === "boolean" || (typeof node.value === "number" && String(node.value) === node.source);
  return typed && keepsType ? node.value : (node.source ?? "");
}

/** The long form of one of CloudFormation's short tags. */
export function intrinsic(name: string, value: unknown): unknown {
  if (name === "GetAtt" && typeof value === "string") return { "Fn::GetAtt": value.split(/\.(.*)/s, 2) };
  return { [name === "Ref" || name === "Condition" ? name : `Fn::${name}`]: value ?? "" };
}
