import { FAILSAFE_SCHEMA, loadAll, Type, YAMLException, type State } from "js-yaml";
import { parseTree, stripComments, type ParseError } from "jsonc-parser";
import { canonical, isMap } from "../basics/digest.ts";
import { badInput } from "../basics/errors.ts";
import { LIMITS } from "../basics/limits.ts";
import type { TextFile } from "./text.ts";

// js-yaml 4 is as lenient as CloudFormation about brackets and quotes that go on at a lower
// indentation. Later parsers are not.

export class Tagged {
  readonly name: string;
  readonly value: unknown;

  constructor(name: string, value: unknown) {
    this.name = name;
    this.value = value;
  }
}

/**
 * A parsed value, and the stretch of text that it came from, with any space and comments around it.
 */
export interface Span {
  value: unknown;
  start: number;
  end: number;
  parts: Span[];
}

const STANDARD = "tag:yaml.org,2002:";

const isNull = (text: string | null): boolean => text === null || /^(~|null|Null|NULL)$/.test(text);
const isTruth = (text: string): boolean => text === "true" || text === "false";
const isNumber = (text: string): boolean =>
  Number.isFinite(Number(text)) && String(Number(text)) === text;

/**
 * A scalar gets a type only if that gives its text back exactly: `007`, `1.10` and `yes` stay text.
 */
function typed(text: string | null): unknown {
  if (text === null || isNull(text)) return null;
  return isTruth(text) ? text === "true" : isNumber(text) ? Number(text) : text;
}

const schema = FAILSAFE_SCHEMA.extend({
  implicit: [
    new Type("bare", {
      kind: "scalar",
      resolve: (text: string) => typed(text) !== text,
      construct: typed,
    }),
    new Type(`${STANDARD}merge`, { kind: "scalar", resolve: (text) => text === "<<" }),
  ],
  explicit: [
    ...["null", "bool", "int", "float"].map(
      (name) => new Type(STANDARD + name, { kind: "scalar", construct: typed }),
    ),
    ...["binary", "timestamp"].map((name) => new Type(STANDARD + name, { kind: "scalar" })),
    ...["omap", "pairs"].map((name) => new Type(STANDARD + name, { kind: "sequence" })),
    new Type(`${STANDARD}set`, { kind: "mapping" }),
    ...(["scalar", "sequence", "mapping"] as const).map(
      (kind) =>
        new Type("!", {
          kind,
          multi: true,
          construct: (value: unknown, tag = "") => new Tagged(tag.slice(1), value),
        }),
    ),
  ],
});

/** The keys of a map as they are written, each with the span of its value. */
export function pairsOf(map: Span, text: string): { key: Span; value: Span | undefined }[] {
  const isKey = ({ end }: Span): boolean => /^[ \t]*:/.test(text.slice(end, end + 80));
  return map.parts.flatMap((key, index) =>
    isKey(key) ? [{ key, value: map.parts[index + 1] }] : [],
  );
}

function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}

/** A key that is given twice with one value leaves no doubt, and CloudFormation takes it. */
function assertRepeatsAgree(span: Span, file: TextFile): void {
  const asText = (_: string, value: unknown): unknown =>
    typeof value === "number" || typeof value === "boolean" ? String(value) : value;
  const seen = new Map<string, Span | undefined>();
  for (const { key, value } of isMap(span.value) ? pairsOf(span, file.text) : []) {
    const name = String(key.value);
    const texts =
      seen.has(name) && name !== "<<"
        ? [seen.get(name), value].map((one) => JSON.stringify(one?.value ?? null, asText))
        : [];
    if (new Set(texts.map((text) => canonical(JSON.parse(text)))).size > 1) {
      const message = `${file.location}:${lineAt(file.text, key.end)}: the key "${name}" is given twice, with different values`;
      throw badInput("BrokenFile", message, "Keep one of the two.");
    }
    seen.set(name, value);
  }
  for (const part of span.parts) assertRepeatsAgree(part, file);
}

/**
 * YAML would read a comment in JSON as part of the value before it. Where the rest is JSON, the
 * comments become spaces. Otherwise it is not clear what was meant.
 */
function withoutJsonComments({ location, text }: TextFile): string {
  if (!/\/[/*]/.test(text) || !/^(\s|#.*\n|---)*[[{/]/.test(text)) return text;
  const errors: ParseError[] = [];
  parseTree(text, errors, { allowTrailingComma: true });
  if (errors.length === 0) return stripComments(text, " ");
  const bare = text.replace(/"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|(?<=^|\s)#.*/gm, (quoted) =>
    "x".repeat(quoted.length),
  );
  const comment = bare.search(/(?<=\s)\/[/*]/);
  if (comment < 0) return text;
  const message = `${location}:${lineAt(text, comment)}: a // or /* comment in a file that is not otherwise valid JSON`;
  throw badInput(
    "BrokenFile",
    message,
    "Remove the comment, or put all keys and text in double quotes.",
  );
}

/**
 * What pasting brings along, which the parser's message would not name. The last one fits any text.
 */
const LIKELY_CAUSES: [RegExp, string][] = [
  [/^```/m, "Remove the ``` lines of the Markdown fence."],
  [/(^|:) *\u00A0/m, "Replace the no-break spaces, which look like spaces, with plain ones."],
  [/^\s*\/[/*]/m, "Remove the // or /* comment: YAML's comments start with #."],
  [
    /^/,
    "Check the indentation and brackets there and on the line before. Put a value that starts with a symbol in quotes.",
  ],
];

export function parseYaml(file: TextFile): Span {
  return parse({ ...file, text: withoutJsonComments(file) }, false);
}

function parse(file: TextFile, allowsRepeats: boolean): Span {
  const { location, text } = file;
  const top: Span = { value: undefined, start: 0, end: 0, parts: [] };
  const open = [top];
  let values = 0;
  const listener = (event: "open" | "close", { position, result, line }: State): void => {
    if (event === "close") return void Object.assign(open.pop()!, { value: result, end: position });
    if (open.length > LIMITS.nesting)
      throw badInput(
        "TooLarge",
        `${location}:${line + 1}: nested more than ${LIMITS.nesting} deep`,
        "Flatten it.",
      );
    if (++values > LIMITS.values)
      throw badInput(
        "TooLarge",
        `${location}: more than ${LIMITS.values} values`,
        "Split the file.",
      );
    if (open.length === 1 && top.parts.length > 0 && /^\s*[^\s#]/m.test(text.slice(position))) {
      throw badInput(
        "BrokenFile",
        `${location}:${line + 1}: a second document starts here`,
        "Keep one document in a file.",
      );
    }
    const span: Span = { value: undefined, start: position, end: position, parts: [] };
    open.at(-1)!.parts.push(span);
    open.push(span);
  };
  try {
    const limits = { maxDepth: LIMITS.nesting + 1, maxTotalMergeKeys: LIMITS.values };
    loadAll(text, null, { schema, listener, json: allowsRepeats, ...limits });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const { line = 0 } = (error.mark as YAMLException["mark"] | undefined) ?? {};
    const place = `${location}:${Math.min(line + 1, text.trimEnd().split("\n").length)}`;
    if (error.reason === "duplicated mapping key") return parse(file, true);
    // Only the parser's own words: the text that it would quote may be a secret.
    const seen = text.split("\n", line + 1).join("\n");
    const hint = LIKELY_CAUSES.find(([sign]) => sign.test(seen))?.[1] ?? "";
    throw badInput(
      "BrokenFile",
      `${place}: not valid YAML or JSON: ${error.reason.replace(/(: | ["!]).*$/s, "")}`,
      hint,
    );
  }
  if (allowsRepeats) assertRepeatsAgree(top, file);
  return top.parts[0] ?? top;
}
