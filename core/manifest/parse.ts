import * as z from "zod";
import { isMap } from "../basics/digest.ts";
import { badInput } from "../basics/errors.ts";
import { LIMITS } from "../basics/limits.ts";
import { readDocument, type Dialect, type Path } from "../files/document.ts";
import type { TextFile } from "../files/text.ts";
import type { KindDescriptor } from "../ports/kind.ts";
import { parseWith } from "./issues.ts";
import type { Spec } from "./resource.ts";
import { suggest } from "./spellings.ts";

type Fields = Record<string, unknown>;

export interface Entry {
  key: string;
  spec: Spec;
  at(...path: Path): string;
  /**
   * Whether a field, or one of the `parameters` or `tags`, comes from the manifest's `defaults`.
   */
  isDefault(field: string, name?: string): boolean;
  /** Where an `$env` gave no text, by the path inside the resource. */
  emptyVariables: Variable[];
}

export interface Variable {
  name: string;
  path: Path;
}

/** The environment that `$env` reads, or undefined where it is refused. */
export type Environment = Record<string, string | undefined> | undefined;

/** The descriptors, by the kind's name. */
type Kinds = Record<string, KindDescriptor>;

export const MERGED_MAPS = ["tags", "parameters"];
export const KEY_PATTERN = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_-]*$/u;

const manifestSchema = z.strictObject({
  $schema: z.string().optional(),
  defaults: z.record(z.string(), z.unknown()).nullish(),
  resources: z.record(z.string(), z.record(z.string(), z.unknown())),
});

function dialect(kinds: Kinds, fieldsOf: (path: Path) => Path): Dialect {
  const documents = new Set<unknown>(
    Object.values(kinds).flatMap(({ documentFields = [] }) => documentFields),
  );
  return {
    typed: (path) => fieldsOf(path).length === 2 && fieldsOf(path)[0] === "parameters",
    embedded: (path) => fieldsOf(path).length === 1 && documents.has(path.at(-1)),
  };
}

export function parseManifest(file: TextFile, environment: Environment, kinds: Kinds): Entry[] {
  const document = readDocument(
    file,
    dialect(kinds, (path) => path.slice(path[0] === "defaults" ? 1 : 2)),
  );
  if (document.value === null) {
    throw badInput(
      "EmptyFile",
      `${file.location}: the manifest is empty`,
      "Declare something under `resources`. Nothing was deleted.",
    );
  }
  if (isMap(document.value) && "Resources" in document.value && !("resources" in document.value)) {
    const hint =
      "Name it in a manifest: resources: { app: { kind: stack, template: FILE } }. A manifest's keys are lower case.";
    throw badInput(
      "NotAManifest",
      `${document.at(["Resources"])}: this looks like a template, not a manifest`,
      hint,
    );
  }
  const at = (path: Path): string => document.at(path);
  const empty: Variable[] = [];
  const manifest = parseWith(
    manifestSchema,
    withEnvironment(document.value, [], { environment, at, empty }),
    at,
  );
  const defaults = manifest.defaults ?? {};
  const known = [
    ...new Set(Object.values(kinds).flatMap(({ schema }) => Object.keys(schema.shape))),
  ];
  const stray = Object.keys(defaults).find((field) => !known.includes(field));
  if (stray !== undefined)
    throw badInput(
      "UnknownKey",
      `${at(["defaults", stray])}: unknown key "${stray}"`,
      suggest(stray, known),
    );
  const resources = Object.entries(manifest.resources);
  if (resources.length > LIMITS.resources) {
    throw badInput(
      "TooLarge",
      `${at(["resources"])}: more than ${LIMITS.resources} resources`,
      "Split the manifest.",
    );
  }
  return resources.map(([key, own]) => {
    if (!KEY_PATTERN.test(key)) {
      const hint =
        "Use letters, digits, - and _ in a key, and give the name in the cloud as `name`.";
      throw badInput(
        "BadKey",
        `${at(["resources", key])}: "${key}" cannot be a resource's key`,
        hint,
      );
    }
    const inherits = ([field = "", name]: Path): boolean => {
      if (!(field in defaults)) return false;
      const given = own[field];
      // A map whose lines are all commented out is an omitted map.
      if (given === undefined || (given === null && MERGED_MAPS.includes(String(field))))
        return true;
      return (
        name !== undefined &&
        isMap(given) &&
        !Object.hasOwn(given, name) &&
        name in Object(defaults[field])
      );
    };
    const placeOf = (path: Path): string =>
      at(inherits(path) ? ["defaults", ...path] : ["resources", key, ...path]);
    const emptyVariables = empty.flatMap(({ name, path: [section, ...rest] }): Variable[] => {
      if (section === "defaults") return inherits(rest) ? [{ name, path: rest }] : [];
      return rest[0] === key ? [{ name, path: rest.slice(1) }] : [];
    });
    return {
      key,
      spec: specOf(key, own, defaults, placeOf, kinds),
      at: (...path) => placeOf(path),
      isDefault: (field, name) => inherits(name === undefined ? [field] : [field, name]),
      emptyVariables,
    };
  });
}

/** Reads the input of a `deploy` execution: one resource, with its name. */
export function parseResource(input: unknown, kinds: Kinds): Entry {
  const at = (): string => "input";
  const { value } = readDocument(
    { location: "input", text: JSON.stringify(input) },
    dialect(kinds, (path) => path),
  );
  const fields = withEnvironment(value, [], { environment: undefined, at, empty: [] });
  const own = parseWith(z.looseObject({ name: z.string() }), fields, at);
  return {
    key: own.name,
    spec: specOf(own.name, own, {}, at, kinds),
    at,
    isDefault: () => false,
    emptyVariables: [],
  };
}

function specOf(
  key: string,
  own: Fields,
  defaults: Fields,
  at: (path: Path) => string,
  kinds: Kinds,
): Spec {
  const { kind } = own.kind === undefined ? defaults : own;
  const names = Object.keys(kinds);
  if (typeof kind !== "string" || !names.includes(kind)) {
    const hint =
      typeof kind === "string" ? suggest(kind, names) : `Add one, such as kind: ${names[0]}.`;
    throw badInput(
      "UnknownKind",
      `${at(["kind"])}: ${key} needs a kind: ${names.join(", ")}`,
      hint,
    );
  }
  const { schema } = kinds[kind]!;
  const shared = Object.fromEntries(
    Object.entries(defaults).filter(([field]) => field in schema.shape),
  );
  if (Array.isArray(shared.dependsOn))
    shared.dependsOn = shared.dependsOn.filter((other) => other !== key);
  const fields: Fields = { name: key, ...shared, ...own };
  for (const map of MERGED_MAPS) {
    fields[map] =
      isMap(own[map]) && isMap(shared[map])
        ? { ...shared[map], ...own[map] }
        : (own[map] ?? shared[map]);
    if (fields[map] === undefined || fields[map] === null) delete fields[map];
  }
  return parseWith(schema, fields, at) as Spec;
}

interface Substitution {
  environment: Environment;
  at: (path: Path) => string;
  /** Collects the variables that are set to nothing. */
  empty: Variable[];
}

function withEnvironment(value: unknown, path: Path, substitution: Substitution): unknown {
  const inside = (item: unknown, part: string | number): unknown =>
    withEnvironment(item, [...path, part], substitution);
  if (Array.isArray(value)) return value.map(inside);
  if (!isMap(value)) return value;
  if (typeof value.$env !== "string" || Object.keys(value).length > 1) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inside(item, key)]));
  }
  const { environment, at, empty } = substitution;
  if (!environment)
    throw badInput(
      "EnvNotAllowed",
      `${at(path)}: $env works only in an embedded run`,
      "Use $ssm or $secret.",
    );
  const found = Object.hasOwn(environment, value.$env) ? environment[value.$env] : undefined;
  if (found === undefined)
    throw badInput(
      "EnvNotSet",
      `${at(path)}: the variable ${value.$env} is not set`,
      "Set it and run again.",
    );
  if (found.trim() === "") empty.push({ name: value.$env, path });
  return found;
}
