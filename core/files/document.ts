import { isMap } from "../basics/digest.ts";
import { badInput } from "../basics/errors.ts";
import { LIMITS } from "../basics/limits.ts";
import type { TextFile } from "./text.ts";
import { pairsOf, parseYaml, Tagged, type Span } from "./yaml.ts";

export type Path = (string | number)[];

export interface Document {
  /**
   * Scalars are their source text, so that `012345670123`, `1.10` and `yes` stay as typed. Only
   * null keeps its type.
   */
  value: unknown;
  /** `FILE:LINE` of the path, or of the nearest part of it that is there. */
  at: (path: Path) => string;
  /** Where the text at the path stands in the file, inside any quotes. */
  range(path: Path): [number, number] | undefined;
  /** Where the whole value at the path stands, with its tag, quotes or brackets. */
  extent(path: Path): [number, number] | undefined;
  /** Where the key of the path's last part begins. */
  keyOffset(path: Path): number;
}

export interface Dialect {
  /** Gives `!Ref x` and the like their long form. Without it a tag is an error. */
  tags?: boolean;
  /** Whether the scalars inside the list or map at this path keep their types. */
  typed?(path: Path): boolean;
  /** Whether the map at this path is a document of its own, to be handed on as JSON text. */
  embedded?(path: Path): boolean;
}

/** Reads YAML, and JSON with it. */
export function readDocument(file: TextFile, dialect: Dialect = {}): Document {
  const root = parseYaml(file);
  const finder = new Finder(file.text, root);
  const at = (path: Path): string => `${file.location}:${finder.lineOf(path)}`;
  let values = 0;

  // An alias shares its value, so this walk is where a small file can turn out to be a huge one.
  function convert(node: unknown, path: Path, typed: boolean, tags: boolean): unknown {
    values += typeof node === "string" ? 1 + (node.length >> 6) : 1;
    if (values > LIMITS.values) {
      throw badInput(
        "TooLarge",
        `${at(path.slice(0, 2))}: aliases repeat more than ${LIMITS.values} values`,
        "Use fewer aliases inside aliases.",
      );
    }
    if (node === null || node === undefined) return null;
    if (typeof node !== "object") return typed ? node : String(node as string | number | boolean);
    if (path.length > LIMITS.nesting) {
      throw badInput(
        "TooLarge",
        `${at(path)}: nested more than ${LIMITS.nesting} deep`,
        "Remove the alias that contains itself.",
      );
    }
    if (node instanceof Tagged) {
      if (tags) return longForm(node.name, convert(node.value, path, typed, tags));
      const hint =
        "Put a value that starts with ! in quotes. A reference is written { $output: KEY.OUTPUT }.";
      throw badInput("BrokenFile", `${at(path)}: a YAML tag (!) has no meaning here`, hint);
    }
    const embedded = !tags && dialect.embedded?.(path) === true;
    const inside = typed || embedded || dialect.typed?.(path) === true;
    if (Array.isArray(node))
      return node.map((item, index) => convert(item, [...path, index], inside, tags));
    const map: Record<string, unknown> = {};
    for (const [key, item] of Object.entries(node)) {
      if (key === "[object Object]" || key === "__proto__") {
        throw badInput(
          "BrokenFile",
          `${at(path)}: a key is not plain text`,
          "Put text that has {{ }} in it in quotes.",
        );
      }
      map[key] = convert(item, [...path, key], inside, tags || embedded);
    }
    return embedded ? JSON.stringify(map, undefined, 1) : map;
  }

  return {
    value: convert(root.value, [], false, dialect.tags === true),
    at,
    range: (path) => finder.rangeOf(path),
    extent: (path) => finder.extentOf(path),
    keyOffset: (path) => finder.keyOffsetOf(path),
  };
}

function longForm(name: string, value: unknown): unknown {
  if (name === "GetAtt" && typeof value === "string")
    return { "Fn::GetAtt": value.split(/\.(.*)/s, 2) };
  return { [longNameOf(name)]: value ?? "" };
}

function longNameOf(tag: string): string {
  return tag === "Ref" || tag === "Condition" ? tag : `Fn::${tag}`;
}

interface Entry {
  /** An offset on the line where the entry begins. */
  offset: number;
  span: Span | undefined;
}

/** Finds paths in the text, indexing only the maps and lists that it is asked about. */
class Finder {
  readonly #text: string;
  readonly #root: Span;
  readonly #entries = new Map<Span, Map<string, Entry>>();
  #lineStarts: number[] | undefined;

  constructor(text: string, root: Span) {
    this.#text = text;
    this.#root = root;
  }

  lineOf(path: Path): number {
    const { offset } = this.#find(path);
    const starts = (this.#lineStarts ??= [
      0,
      ...Array.from(this.#text.matchAll(/\n/g), ({ index }) => index + 1),
    ]);
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (starts[middle]! <= offset) low = middle;
      else high = middle;
    }
    return low + 1;
  }

  rangeOf(path: Path): [number, number] | undefined {
    const { span, whole } = this.#find(path);
    if (!whole || typeof span?.value !== "string") return undefined;
    const start = this.#skipSpace(span.start);
    const written = this.#text.slice(start, span.end);
    const quoted = /^(?:"((?:[^"\\]|\\.)*)"|'((?:[^']|'')*)')/s.exec(written);
    if (quoted) return [start + 1, start + quoted[0].length - 1];
    const token = /^\*[^\s,\]}]+/.exec(written)?.[0] ?? span.value.trim();
    const index = written.indexOf(token);
    return index < 0 ? undefined : [start + index, start + index + token.length];
  }

  extentOf(path: Path): [number, number] | undefined {
    const { span, whole } = this.#find(path);
    return whole && span ? [this.#skipSpace(span.start), this.#endOf(span)] : undefined;
  }

  keyOffsetOf(path: Path): number {
    return this.#find(path).offset;
  }

  /** The span of an indented map goes on over the comments after it. */
  #endOf({ start, end, parts }: Span): number {
    const written = this.#text.slice(this.#skipSpace(start), end);
    const last = /^(![\w:]+\s+)?[[{]/.test(written) ? undefined : parts.at(-1);
    return last ? this.#endOf(last) : end - (written.length - written.trimEnd().length);
  }

  #find(path: Path): Entry & { whole: boolean } {
    let found: Entry = { offset: this.#skipSpace(this.#root.start), span: this.#root };
    for (const part of path) {
      const entry = found.span && this.#entriesOf(found.span).get(String(part));
      if (!entry) return { ...found, whole: false };
      found = entry;
    }
    return { ...found, whole: true };
  }

  #entriesOf(outer: Span): Map<string, Entry> {
    const known = this.#entries.get(outer);
    if (known) return known;
    // The parser first tries a value as the key of a map, which wraps its span in another.
    let span = outer;
    while (span.parts.length === 1 && span.parts[0]?.value === span.value) span = span.parts[0]!;
    const entries = new Map<string, Entry>();
    if (span.value instanceof Tagged) {
      const inner = { ...span, value: span.value.value };
      entries.set(longNameOf(span.value.name), {
        offset: this.#skipSpace(span.start),
        span: inner,
      });
      this.#entries.set(outer, entries);
      return entries;
    }
    for (const [index, part] of Array.isArray(span.value) ? span.parts.entries() : [])
      entries.set(String(index), { offset: this.#skipSpace(part.start), span: part });
    for (const { key, value } of isMap(span.value) ? pairsOf(span, this.#text) : [])
      entries.set(String(key.value), { offset: this.#skipSpace(key.start), span: value });
    this.#entries.set(outer, entries);
    return entries;
  }

  #skipSpace(offset: number): number {
    const space = /(?:\s|#[^\n]*|\/\/[^\n]*|\/\*[^]*?\*\/)*/y;
    space.lastIndex = offset;
    const next = offset + (space.exec(this.#text)?.[0].length ?? 0);
    return next < this.#text.length ? next : offset;
  }
}
