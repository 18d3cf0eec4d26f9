import {
  getNodeValue,
  parse,
  parseTree,
  printParseErrorCode,
  visit,
  type Node,
} from "jsonc-parser";
import { canonical } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import type { TextFile } from "../../core/files/text.ts";

const COMMENT_OR_STRING = /\/\/[^\n]*|\/\*[\s\S]*?\*\/|"[^"\\]*(?:\\[\s\S][^"\\]*)*"/g;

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

/** Reads JSON as Azure's own tools do. A message never quotes the text, which may hold a secret. */
export function parseArmJson(file: TextFile, code: string, { uniqueKeys = false } = {}): unknown {
  const text = closeStrings(file.text);
  const options = { allowTrailingComma: true };
  const refuse = (line: number, problem: string, hint: string): never => {
    throw badInput(code, `${file.location}:${line + 1}: ${problem}`, hint);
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
      onLiteralValue(value: unknown, _offset, _length, line) {
        if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return;
        refuse(
          line,
          "this number is too large to send without rounding it",
          "Write it as text, and convert it with int().",
        );
      },
    },
    options,
  );
  const clash = uniqueKeys ? firstClash(parseTree(text, [], options)) : undefined;
  if (clash) {
    const line = text.slice(0, clash.offset).split("\n").length - 1;
    refuse(
      line,
      `${String(clash.value)} is given twice, with different values`,
      "Remove one of the two.",
    );
  }
  return parse(text, [], options);
}
