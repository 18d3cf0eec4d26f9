import { isMap } from "../basics/digest.ts";
import { badInput, type StackhandError } from "../basics/errors.ts";
import type { Path } from "../files/document.ts";

/** The environment that `$env` reads, or undefined where it is refused. */
export type Environment = Record<string, string | undefined> | undefined;

export interface Variable {
  name: string;
  path: Path;
}

export interface Substitution {
  environment: Environment;
  at: (path: Path) => string;
  /** The text of each file that a `$file` names. */
  files?: Pick<Map<string, string>, "get">;
  /** Collects the variables and files that give no text, each named with its sort. */
  empty: Variable[];
  /** Collects the variables that are not set. A stand-in takes the place of each. */
  unset: Variable[];
}

export function notSet(at: string, name: string): StackhandError {
  return badInput("EnvNotSet", `${at}: the variable ${name} is not set`, "Set it and run again.");
}

/** Whether a path of the manifest says what the resources are, or how they depend on each other. */
function shapesTheRun(path: Path): boolean {
  const [field] = path.slice(path[0] === "defaults" ? 1 : 2);
  return (
    field === undefined || field === "kind" || field === "dependsOn" || path.at(-1) === "$output"
  );
}

function fileNamedBy(value: Record<string, unknown>): string | undefined {
  return typeof value.$file === "string" && Object.keys(value).length === 1
    ? value.$file
    : undefined;
}

/** Each `{ $file: PATH }` of a document, as the path of the file and the place where it stands. */
export function filesNamedIn(value: unknown, path: Path = []): [string, Path][] {
  const file = isMap(value) ? fileNamedBy(value) : undefined;
  if (file !== undefined) return [[file, path]];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) => filesNamedIn(item, [...path, key]));
}

/** Copies a document, with each `$env` and `$file` replaced. */
export function withEnvironment(value: unknown, path: Path, substitution: Substitution): unknown {
  const inside = (item: unknown, part: string | number): unknown =>
    withEnvironment(item, [...path, part], substitution);
  if (Array.isArray(value)) return value.map(inside);
  if (!isMap(value)) return value;
  const file = fileNamedBy(value);
  const text = file === undefined ? undefined : substitution.files?.get(file);
  if (text?.trim() === "") substitution.empty.push({ name: `the file ${file}`, path });
  if (text !== undefined) return text;
  const name = value.$env;
  if (typeof name !== "string" || Object.keys(value).length > 1) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inside(item, key)]));
  }
  const { environment, at, empty, unset } = substitution;
  if (!environment)
    throw badInput(
      "EnvNotAllowed",
      `${at(path)}: $env works only in an embedded run`,
      "Use $ssm or $secret.",
    );
  const found = Object.hasOwn(environment, name) ? environment[name] : undefined;
  if (found === undefined) {
    if (shapesTheRun(path)) throw notSet(at(path), name);
    unset.push({ name, path });
    // One variable gives one text, so an export and an import that are named by it still meet.
    return `unset-${name.replaceAll(/\W/g, "_")}`;
  }
  if (found.trim() === "") empty.push({ name: `the variable ${name}`, path });
  return found;
}
