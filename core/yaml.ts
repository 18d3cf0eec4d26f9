import { FAILSAFE_SCHEMA, loadAll, Type, YAMLException, type State } from "js-yaml";
import { badInput } from "./errors.ts";
import { LIMITS } from "./limits.ts";
import type { TextFile } from "./ports.ts";

// js-yaml 4 is as lenient as CloudFormation about brackets and quotes that go on at a lower indentation. Later parsers are not.

export class Tagged {
  readonly name: string;
  readonly value: unknown;

  constructor(name: string, value: unknown) {
    this.name = name;
    this.value = value;
  }
}

/** A parsed value, and the stretch of text that it came from, with any space and comments around it. */
export interface Span {
  value: unknown;
  start: number;
  end: number;
  parts: Span[];
}

function scalarType(name: string, resolve: (text: string) => boolean, construct: (text: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${name}`, { kind: "scalar", resolve, construct });
}

/** A bare scalar gets a type only if that gives its text back exactly: `007`, `1.10` and `yes` stay text. */
const schema = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalarType(
      "null",
      (text) => text === null || /^(~|null|Null|NULL)$/.test(text),
      () => null,
    ),
    scalarType(
      "bool",
      (text) => text === "true" || text === "false",
      (text) => text === "true",
    ),
    scalarType("float", (text) => Number.isFinite(Number(text)) && String(Number(text)) === text, Number),
    scalarType("merge", (text) => text === "<<", String),
  ],
  explicit: (["scalar", "sequence", "mapping"] as const).map(
    (kind) => new Type("!", { kind, multi: true, construct: (value: unknown, tag = "") => new Tagged(tag.slice(1), value) }),
  ),
});

/** What pasting brings along, which the parser's message would not name. The last one fits any text. */
const LIKELY_CAUSES: [RegExp, string][] = [
  [/^```/m, "Remove the ``` lines of the Markdown fence."],
  [/(^|:) *\u00A0/m, "Replace the no-break spaces, which look like spaces, with plain ones."],
  [/^\s*\/[/*]/m, "Remove the // or /* comment: JSON has none, and YAML's start with #."],
  [/^/, "Check the indentation and brackets there and on the line before. Put a value that starts with a symbol in quotes."],
];

export function parseYaml({ location, text }: TextFile): Span {
  const top: Span = { value: undefined, start: 0, end: 0, parts: [] };
  const open = [top];
  let values = 0;
  const listener = (event: "open" | "close", { position, result, line }: State): void => {
    if (event === "close") return void Object.assign(open.pop()!, { value: result, end: position });
    if (open.length > LIMITS.nesting)
      throw badInput("TooLarge", `${location}:${line + 1}: nested more than ${LIMITS.nesting} deep`, "Flatten it.");
    if (++values > LIMITS.values) throw badInput("TooLarge", `${location}: more than ${LIMITS.values} values`, "Split the file.");
    if (open.length === 1 && top.parts.length > 0 && /^\s*[^\s#]/m.test(text.slice(position))) {
      throw badInput("BrokenFile", `${location}:${line + 1}: a second document starts here`, "Keep one document in a file.");
    }
    const span: Span = { value: undefined, start: position, end: position, parts: [] };
    open.at(-1)!.parts.push(span);
    open.push(span);
  };
  try {
    const limits = { maxDepth: LIMITS.nesting + 1, maxTotalMergeKeys: LIMITS.values };
    loadAll(text, null, { schema, listener, ...limits });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const { line = 0, position = 0 } = (error.mark as YAMLException["mark"] | undefined) ?? {};
    const place = `${location}:${Math.min(line + 1, text.trimEnd().split("\n").length)}`;
    if (error.reason === "duplicated mapping key") {
      const key = /^["']?([^"':\n]*)/.exec(text.slice(position).trimStart())?.[1];
      throw badInput("BrokenFile", `${place}: the key "${key}" is given twice`, "Keep one of the two.");
    }
    // Only the parser's own words: the text that it would quote may be a secret.
    const seen = text.split("\n", line + 1).join("\n");
    const hint = LIKELY_CAUSES.find(([sign]) => sign.test(seen))?.[1] ?? "";
    throw badInput("BrokenFile", `${place}: not valid YAML or JSON: ${error.reason.replace(/(: | ["!]).*$/s, "")}`, hint);
  }
  return top.parts[0] ?? top;
}
