import { isMap } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import { isBicep } from "../../core/files/bicep.ts";
import type { TextFile } from "../../core/files/text.ts";
import { assertCompiled, dropGenerator } from "./compiled.ts";
import { DEPLOYMENT_TYPE, field, same } from "./ids.ts";
import { parseArmJson } from "./json.ts";

type Json = Record<string, unknown>;

export interface Declaration {
  name: string;
  /** In lower case. Undefined where the template takes any type. */
  type: string | undefined;
  secure: boolean;
  required: boolean;
  defaultValue?: unknown;
  allowed?: unknown[];
}

const PARAMETER_TYPES = [
  "string",
  "securestring",
  "int",
  "bool",
  "array",
  "object",
  "secureobject",
];
const MAX_BYTES = 4 * 1024 * 1024;

export function section(parent: unknown, name: string): Json {
  const value = isMap(parent) ? field(parent, name) : undefined;
  return isMap(value) ? value : {};
}

export function isSecureType(type: unknown): boolean {
  return typeof type === "string" && /^secure(string|object)$/i.test(type);
}

export function isExpression(value: unknown): boolean {
  return typeof value === "string" && /^\[(?!\[)[\s\S]*\]$/.test(value);
}

/** Whether what-if left a value, or a part of it, as an expression. */
export function isUnevaluated(value: unknown): boolean {
  if (typeof value === "object" && value !== null) return Object.values(value).some(isUnevaluated);
  return isExpression(value) && /^\[\s*[\w.]+\s*\(/.test(String(value));
}

export function parseTemplate(file: TextFile): Json {
  const refuse = (problem: string, hint: string): Error =>
    badInput("InvalidTemplate", `${file.location}: ${problem}`, hint);
  assertCompiled(file, "InvalidTemplate");
  const template = parseArmJson(file, "InvalidTemplate", { isTemplate: true });
  if (isBicep(file.location)) dropGenerator(template);
  const resources = isMap(template) ? field(template, "resources") : undefined;
  if (!isMap(template) || (isMap(resources) && !field(template, "languageVersion"))) {
    throw refuse(
      "this is not an ARM template",
      "Name a JSON template whose `resources` is a list, or a map with `languageVersion`.",
    );
  }
  if (!Array.isArray(resources) && !isMap(resources)) {
    throw refuse(
      "the template has no `resources`",
      "Name an ARM template. A parameter file goes in `parametersFile`.",
    );
  }
  const odd = declarationsOf(template).find(
    ({ type }) => type !== undefined && !PARAMETER_TYPES.includes(type),
  );
  if (odd)
    throw refuse(
      `parameter ${odd.name} has the unknown type "${odd.type}"`,
      `Use one of ${PARAMETER_TYPES.join(", ")}.`,
    );
  return template;
}

export function assertSendable(template: Json, at: string): void {
  if (Buffer.byteLength(JSON.stringify(template)) <= MAX_BYTES) return;
  throw badInput(
    "InvalidTemplate",
    `${at}: the template is over Azure's limit of 4 MB`,
    "Split it into several resources, or link to templates by URL.",
  );
}

/** A declaration, followed by the definitions that its `$ref` leads through. */
function lineage(template: Json, declaration: Json, seen: Json[] = []): Json[] {
  if (seen.includes(declaration)) return seen;
  const name = declaration.$ref;
  if (typeof name !== "string") return [...seen, declaration];
  const target = name.split("/").slice(1).reduce(section, template);
  return lineage(template, target, [...seen, declaration]);
}

/**
 * The types that a type is made of, each with its key if it has one. A default or an allowed value
 * is data, whatever keys it has.
 */
function partsOf(type: Json): [key: string, part: unknown][] {
  const unnamed = [
    ...Object.values(section(section(type, "discriminator"), "mapping")),
    field(type, "items"),
    field(type, "prefixItems"),
  ];
  return [
    ...Object.entries(section(type, "properties")),
    ...unnamed.flat().map((part): [string, unknown] => ["", part]),
  ];
}

function holdsSecret(template: Json, node: unknown, seen = new Set<unknown>()): boolean {
  if (!isMap(node) || seen.has(node)) return false;
  seen.add(node);
  return lineage(template, node).some((step) => {
    const parts = [...partsOf(step).map(([, part]) => part), field(step, "additionalProperties")];
    return (
      isSecureType(field(step, "type")) || parts.some((part) => holdsSecret(template, part, seen))
    );
  });
}

/**
 * Where a parameter's type has secure parts, as keys in lower case, joined by dots. "" is the whole
 * value.
 */
export function securePathsOf(template: Json, parameter: string): string[] {
  const pathsIn = (node: unknown, outer: Json[]): string[] => {
    if (!isMap(node) || !holdsSecret(template, node)) return [];
    return lineage(template, node).flatMap((step) => {
      const isWhole =
        outer.includes(step) ||
        isSecureType(field(step, "type")) ||
        holdsSecret(template, field(step, "additionalProperties"));
      if (isWhole) return [""];
      return partsOf(step).flatMap(([key, part]) =>
        pathsIn(part, [...outer, step]).map((path) => joinPath(key, path)),
      );
    });
  };
  return pathsIn(section(section(template, "parameters"), parameter), []);
}

export function joinPath(parent: string, child: string): string {
  return [parent, child].filter(Boolean).join(".").toLowerCase();
}

export function declarationsOf(template: Json): Declaration[] {
  const parameters = section(template, "parameters");
  return Object.keys(parameters).map((name) => {
    const declaration = section(parameters, name);
    const steps = lineage(template, declaration);
    const first = (key: string): unknown =>
      steps.map((step) => field(step, key)).find((value) => value !== undefined);
    const [type, allowed, defaultValue] = [
      first("type"),
      first("allowedValues"),
      field(declaration, "defaultValue"),
    ];
    return {
      name,
      type: typeof type === "string" ? type.toLowerCase() : undefined,
      secure: holdsSecret(template, declaration),
      required: defaultValue === undefined && first("nullable") !== true,
      defaultValue,
      ...(Array.isArray(allowed) ? { allowed } : {}),
    };
  });
}

/**
 * The names of the outputs that are not secure, and of their parts, as the template spells them.
 */
export function plainOutputsOf(template: Json): string[] {
  const outputs = section(template, "outputs");
  return Object.keys(outputs).flatMap((name) => {
    const type = field(section(outputs, name), "type");
    return isSecureType(type)
      ? []
      : /^(string|int|bool)$/i.test(String(type))
        ? [name]
        : [name, `${name}.*`];
  });
}

/** The template's own resources, as written: a list, or a map in language version 2. */
export function resourcesOf(template: Json): Json[] {
  return Object.values((field(template, "resources") ?? []) as object).filter(
    (item) => isMap(item) && item.existing !== true,
  );
}

/** The `properties` of every nested deployment that is written in the template, at any depth. */
function nestedDeployments(template: Json): Json[] {
  return resourcesOf(template)
    .filter((resource) => same(String(field(resource, "type")), DEPLOYMENT_TYPE))
    .map((resource) => section(resource, "properties"))
    .flatMap((properties) => [properties, ...nestedDeployments(section(properties, "template"))]);
}

/**
 * Whether it links to a file that can change while the template does not. A URL with a commit hash
 * cannot.
 */
export function hasMovingLinks(template: Json): boolean {
  return nestedDeployments(template)
    .flatMap((properties) => [
      field(properties, "templateLink"),
      field(properties, "parametersLink"),
    ])
    .some((link) => isMap(link) && !/^https:.*\/[0-9a-f]{40}\//.test(String(link.uri)));
}

/** Whether it hands a nested deployment the newest version of a Key Vault secret. */
export function hasMovingSecrets(template: Json): boolean {
  return nestedDeployments(template)
    .flatMap((properties) => Object.values(section(properties, "parameters")))
    .map((parameter) => section(parameter, "reference"))
    .some((reference) => "keyVault" in reference && !reference.secretVersion);
}
