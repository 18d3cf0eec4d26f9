import * as z from "zod";
import { isMap } from "../basics/digest.ts";
import { badInput, combined, type StackhandError } from "../basics/errors.ts";
import type { Path } from "../files/document.ts";
import { suggest } from "./spellings.ts";

const SHAPES: Record<string, string> = {
  string: "text",
  array: "a list",
  object: "a map",
  record: "a map",
};

/**
 * Parses a value, or throws with the place and the fix of each problem. It never quotes a value,
 * which may be a secret.
 */
export function parseWith<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  at: (path: Path) => string,
): z.infer<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  // A misspelt key also makes the right one missing, and the misspelling is the cause.
  const { issues } = parsed.error;
  const strays = issues.flatMap((issue) =>
    issue.code === "unrecognized_keys" ? issue.keys.map((key) => ({ ...issue, keys: [key] })) : [],
  );
  const others = issues.filter(
    (issue) =>
      issue.code !== "unrecognized_keys" &&
      (strays.length === 0 || valueAt(value, issue.path as Path) !== undefined),
  );
  const [first, ...more] = [...strays, ...others].map(
    (issue) => explain(issue, schema, value, at).failure,
  );
  throw combined([first!, ...more]);
}

function valueAt(value: unknown, path: Path): unknown {
  return path.reduce((node, part) => (node as Record<string, unknown> | undefined)?.[part], value);
}

function explain(
  issue: z.core.$ZodIssue,
  schema: z.ZodType,
  value: unknown,
  at: (path: Path) => string,
): StackhandError {
  const path = issue.path as Path;
  const given = valueAt(value, path);
  if (issue.code === "unrecognized_keys") {
    const key = issue.keys[0] ?? "";
    const valid = keysAt(schema, path);
    const hint = suggest(
      key,
      valid.length > 0 ? valid : ["$output", "$ssm", "$secret", "$env", "$file", "$keep"],
    );
    return badInput("UnknownKey", `${at([...path, key])}: unknown key "${key}"`, hint);
  }
  const field = `${at(path)}: ${path.join(".") || "the input"}`;
  if (given === undefined) return badInput("BadValue", `${field} is missing`, "Add it.");
  if (given === null)
    return badInput(
      "BadValue",
      `${field} is empty`,
      "Give it a value ([] for an empty list), or leave it out.",
    );
  if (isMap(given) && "$secret" in given && path[0] !== "parameters") {
    return badInput(
      "SecretNotAllowed",
      `${field} would show the secret`,
      "Use $secret only for a NoEcho or secure parameter.",
    );
  }
  let problem = issue.message;
  if (issue.code === "invalid_value") problem = `must be one of: ${issue.values.join(", ")}`;
  if (issue.code === "invalid_type" && issue.expected in SHAPES)
    problem = `must be ${SHAPES[issue.expected]}`;
  return badInput(
    "BadValue",
    `${field} ${problem}`,
    "Correct the value. docs/manifest.md lists each field.",
  );
}

function keysAt(schema: unknown, path: Path): string[] {
  if (schema instanceof z.ZodOptional) return keysAt(schema.unwrap(), path);
  if (schema instanceof z.ZodArray) return keysAt(schema.element, path.slice(1));
  if (!(schema instanceof z.ZodObject)) return [];
  const [first, ...rest] = path;
  return first === undefined ? Object.keys(schema.shape) : keysAt(schema.shape[first], rest);
}
