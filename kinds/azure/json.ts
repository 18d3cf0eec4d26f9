import { parse, printParseErrorCode, visit } from "jsonc-parser";
import { badInput } from "../../core/errors.ts";
import type { TextFile } from "../../core/ports.ts";

const COMMENT_OR_STRING = /\/\/[^\n]*|\/\*[\s\S]*?\*\/|"[^"\\]*(?:\\[\s\S][^"\\]*)*"/g;

/** ARM lets a string span lines, and JSON does not. The breaks are repeated after the string, so later lines keep their numbers. */
function closeStrings(text: string): string {
  return text.replace(COMMENT_OR_STRING, (token) => {
    if (!token.startsWith('"')) return token;
    return token.replace(/[\n\r\t]/g, (blank) => JSON.stringify(blank).slice(1, -1)) + token.replace(/[^\n]/g, "");
  });
}

/** Reads JSON as Azure's own tools do. A message never quotes the text, which may hold a secret. */
export function parseArmJson(file: TextFile, code: string, { uniqueKeys = false } = {}): unknown {
  const text = closeStrings(file.text);
  const options = { allowTrailingComma: true };
  const refuse = (line: number, problem: string, hint: string): never => {
    throw badInput(code, `${file.location}:${line + 1}: ${problem}`, hint);
  };
  const keys: Set<string>[] = [];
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
      onObjectBegin: () => void keys.push(new Set()),
      onObjectEnd: () => void keys.pop(),
      onObjectProperty(key, _offset, _length, line) {
        if (uniqueKeys && keys.at(-1)!.has(key)) refuse(line, `${key} is given twice`, "Remove one of the two.");
        keys.at(-1)!.add(key);
      },
      onLiteralValue(value: unknown, _offset, _length, line) {
        if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return;
        refuse(line, "this number is too large to send without rounding it", "Write it as text, and convert it with int().");
      },
    },
    options,
  );
  return parse(text, [], options);
}
