import {
  applyEdits,
  getNodeValue,
  parse,
  parseTree,
  printParseErrorCode,
  visit,
  type Edit,
  type JSONVisitor,
  type Node,
  type ParseOptions,
} from "jsonc-parser";
import { canonical } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import { isBicep } from "../../core/files/bicep.ts";
import type { TextFile } from "../../core/files/text.ts";

const COMMENT_OR_STRING = /\/\/[^\n]*|\/\*[\s\S]*?\*\/|"[^"\\]*(?:\\[\s\S][^"\\]*)*"/g;

const UNBOUNDED = "\0unbounded";

function isTooLarge(value: unknown): boolean {
  return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

/**
 * ARM lets a string span lines, and JSON does not. The breaks are repeated after the string, so
 * later lines keep their numbers.
 */
function closeStrings(text: string): string {
  return text.replace(COMMENT_OR_STRING, (token) => {
    if (!token.startsWith('"')) return token;
    return (
      token.replace(/[\n\r\t]/g, (blank) => JSON.stringify(blank).slice(1, -1)) +
      token.replace(/[^\n]/g, "")
    );
  });
}

/** The first key that repeats an earlier one of its map with another value. */
function firstClash(node: Node | undefined): Node | undefined {
  const values = new Map<unknown, string>();
  for (const child of node?.children ?? []) {
    const [key, value] = child.type === "property" ? child.children! : [undefined, child];
    if (key) {
      const text = canonical(getNodeValue(value!));
      if ((values.get(key.value) ?? text) !== text) return key;
      values.set(key.value, text);
    }
    const inner = firstClash(value);
    if (inner) return inner;
  }
  return undefined;
}

/**
 * JavaScript would round a template's 64-bit number. An expression carries it whole, and a bound
 * that far out holds back nothing that we can send.
 */
function withExactNumbers(text: string, options: ParseOptions): string {
  const edits: Edit[] = [];
  const onLiteralValue: JSONVisitor["onLiteralValue"] = (
    value,
    offset,
    length,
    _line,
    _column,
    pathOf,
  ) => {
    if (!isTooLarge(value) || pathOf().includes("allowedValues")) return;
    const digits = text.slice(offset, offset + length);
    const path = pathOf().join("/");
    const isBound =
      /(^|\/)(parameters|definitions|outputs)\/.+\/(min|max)Value$/i.test(path) &&
      !/\/(default)?value\//i.test(path);
    edits.push({
      offset,
      length,
      content: JSON.stringify(isBound ? UNBOUNDED : `[json('${digits}')]`),
    });
  };
  visit(text, { onLiteralValue }, options);
  return applyEdits(text, edits);
}

/** Reads JSON as Azure's own tools do. A message never quotes the text, which may hold a secret. */
export function parseArmJson(file: TextFile, code: string, { isTemplate = false } = {}): unknown {
  const options = { allowTrailingComma: true };
  const closed = closeStrings(file.text);
  const text = isTemplate && /\d{16}/.test(closed) ? withExactNumbers(closed, options) : closed;
  const refuse = (line: number, problem: string, hint: string): never => {
    // A line of the compiler's JSON is none of the file's.
    const place = isBicep(file.location) ? file.location : `${file.location}:${line + 1}`;
    throw badInput(code, `${place}: ${problem}`, hint);
  };
  visit(
    text,
    {
      onError(error, _offset, _length, line) {
        const problem = printParseErrorCode(error).replace(/\B[A-Z]/g, " $&");
        refuse(
          line,
          `not valid JSON: ${problem.toLowerCase()}`,
          "Correct the file. Comments and multi-line strings are allowed.",
        );
      },
      onLiteralValue(value: unknown, _offset, _length, line, _column, pathOf) {
        if (!isTooLarge(value)) return;
        const number = isBicep(file.location)
          ? `a number in ${pathOf().slice(0, 2).join(".")}`
          : "this number";
        refuse(
          line,
          `${number} is too large to send without rounding it`,
          "Write it as text, and convert it with int().",
        );
      },
    },
    options,
  );
  const clash = isTemplate ? undefined : firstClash(parseTree(text, [], options));
  if (clash) {
    const line = text.slice(0, clash.offset).split("\n").length - 1;
    refuse(
      line,
      `${String(clash.value)} is given twice, with different values`,
      "Remove one of the two.",
    );
  }
  const parsed: unknown = parse(text, [], options);
  if (text === closed) return parsed;
  return JSON.parse(JSON.stringify(parsed), (_, item: unknown) =>
    item === UNBOUNDED ? undefined : item,
  );
}
