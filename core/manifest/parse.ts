import * as z from "zod";
import { isMap } from "../digest.ts";
import { readDocument, type Dialect, type Path } from "../document.ts";
import { badInput } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import type { TextFile } from "../ports.ts";
import { parseWith } from "./issues.ts";
import { SCHEMAS, type KindName, type Spec } from "./schema.ts";
import { suggest } from "./spellings.ts";

type Fields = Record<string, unknown>;

export interface Entry {
  key: string;
  spec: Spec;
  at(...path: Path): string;
  sharedParameters: string[];
}

/** The environment that `$env` reads, or undefined where it is refused. */
export type Environment = Record<string, string | undefined> | undefined;

const KINDS = Object.keys(SCHEMAS) as KindName[];
const ALL_FIELDS = [...new Set(Object.values(SCHEMAS).flatMap((schema) => Object.keys(schema.shape)))];
export const DOCUMENTS = new Set<unknown>(["templateBody", "stackPolicy", "stackPolicyDuringUpdate"]);
export const MERGED_MAPS = ["tags", "parameters"];
export const KEY_PATTERN = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_-]*$/u;

const manifestSchema = z.strictObject({
  $schema: z.string().optional(),
  defaults: z.record(z.string(), z.unknown()).nullish(),
  resources: z.record(z.string(), z.record(z.string(), z.unknown())),
});

function dialect(fieldsOf: (path: Path) => Path): Dialect {
  return {
    typed: (path) => fieldsOf(path).length === 2 && fieldsOf(path)[0] === "parameters",
    embedded: (path) => fieldsOf(path).length === 1 && DOCUMENTS.has(path.at(-1)),
  };
}

export function parseManifest(file: TextFile, environment: Environment): Entry[] {
  const document = readDocument(
    file,
    dialect((path) => path.slice(path[0] === "defaults" ? 1 : 2)),
  );
  if (document.value === null) {
    throw badInput(
      "EmptyFile",
      `${file.location}: the manifest is empty`,
      "Declare something under `resources`. Nothing was deleted.",
    );
  }
  if (isMap(document.value) && "Resources" in document.value && !("resources" in document.value)) {
    const hint = "Name it in a manifest: resources: { app: { kind: stack, template: FILE } }. A manifest's keys are lower case.";
    throw badInput("NotAManifest", `${document.at(["Resources"])}: this looks like a template, not a manifest`, hint);
  }
  const at = (path: Path): string => document.at(path);
  const manifest = parseWith(manifestSchema, withEnvironment(document.value, [], environment, at), at);
  const defaults = manifest.defaults ?? {};
  const stray = Object.keys(defaults).find((field) => !ALL_FIELDS.includes(field));
  if (stray !== undefined)
    throw badInput("UnknownKey", `${at(["defaults", stray])}: unknown key "${stray}"`, suggest(stray, ALL_FIELDS));
  const resources = Object.entries(manifest.resources);
  if (resources.length > LIMITS.resources) {
    throw badInput("TooLarge", `${at(["resources"])}: more than ${LIMITS.resources} resources`, "Split the manifest.");
  }
  return resources.map(([key, own]) => {
    if (!KEY_PATTERN.test(key)) {
      const hint = "Use letters, digits, - and _ in a key, and give the name in the cloud as `name`.";
      throw badInput("BadKey", `${at(["resources", key])}: "${key}" cannot be a resource's key`, hint);
    }
    const inherits = ([field = "", name]: Path): boolean =>
      field in defaults && (!(field in own) || (name !== undefined && isMap(own[field]) && !(name in own[field])));
    return entry(key, own, defaults, (path) => at(inherits(path) ? ["defaults", ...path] : ["resources", key, ...path]));
  });
}

/** Reads the input of a `deploy` execution: one resource, with its name. */
export function parseResource(input: unknown): Entry {
  const at = (): string => "input";
  const { value } = readDocument(
    { location: "input", text: JSON.stringify(input) },
    dialect((path) => path),
  );
  const own = parseWith(z.looseObject({ name: z.string() }), withEnvironment(value, [], undefined, at), at);
  return entry(own.name, own, {}, at);
}

function entry(key: string, own: Fields, defaults: Fields, at: (path: Path) => string): Entry {
  const { kind } = own.kind === undefined ? defaults : own;
  if (!KINDS.includes(kind as KindName)) {
    const hint = typeof kind === "string" ? suggest(kind, KINDS) : "Add kind: stack, kind: vpc or kind: azure.";
    throw badInput("UnknownKind", `${at(["kind"])}: ${key} needs a kind: ${KINDS.join(", ")}`, hint);
  }
  const schema = SCHEMAS[kind as KindName];
  const shared = Object.fromEntries(Object.entries(defaults).filter(([field]) => field in schema.shape));
  if (Array.isArray(shared.dependsOn)) shared.dependsOn = shared.dependsOn.filter((other) => other !== key);
  const fields: Fields = { name: key, ...shared, ...own };
  for (const map of MERGED_MAPS) {
    // A map whose lines are all commented out is an omitted map.
    fields[map] = isMap(own[map]) && isMap(shared[map]) ? { ...shared[map], ...own[map] } : (own[map] ?? shared[map]);
    if (fields[map] === undefined || fields[map] === null) delete fields[map];
  }
  const ownParameters = isMap(own.parameters) ? own.parameters : {};
  return {
    key,
    spec: parseWith(schema, fields, at) as Spec,
    at: (...path) => at(path),
    sharedParameters: Object.keys(shared.parameters ?? {}).filter((name) => !Object.hasOwn(ownParameters, name)),
  };
}

function withEnvironment(value: unknown, path: Path, environment: Environment, at: (path: Path) => string): unknown {
  const inside = (item: unknown, part: string | number): unknown => withEnvironment(item, [...path, part], environment, at);
  if (Array.isArray(value)) return value.map(inside);
  if (!isMap(value)) return value;
  if (typeof value.$env !== "string" || Object.keys(value).length > 1) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inside(item, key)]));
  }
  if (!environment) throw badInput("EnvNotAllowed", `${at(path)}: $env works only in an embedded run`, "Use $ssm or $secret.");
  const found = Object.hasOwn(environment, value.$env) ? environment[value.$env] : undefined;
  if (found === undefined)
    throw badInput("EnvNotSet", `${at(path)}: the variable ${value.$env} is not set`, "Set it and run again.");
  return found;
}
