import { isMap } from "../../core/basics/digest.ts";
import { MASK } from "../../core/secrets/redact.ts";

// The compiler puts whatever a file reads into its result, and into its errors.

/** These errors quote only names and syntax. */
const QUOTES_NO_VALUE = /^BCP(007|009|018|028|057|082|258|259):/;
/** How an error may go on after its code, before any value. */
const BEFORE_VALUE = [
  /^Failed to evaluate \w+ "\w+": (Environment variable "\w+" does not exist[^"']*$)?/,
  /^Expected a value of type "\w+" but the provided value is of type /,
  /^[^"'\d]*/,
];

/**
 * Cuts an error off where a value may begin. The compiler names a value by a type that is the value
 * itself, with its quotes unescaped, so where it ends cannot be told.
 */
export function withoutValues(error: string): string {
  if (QUOTES_NO_VALUE.test(error)) return error;
  const code = /^[\w-]+: /.exec(error)?.[0] ?? "";
  const text = error.slice(code.length);
  const safe = BEFORE_VALUE.map((pattern) => pattern.exec(text)?.[0]).find(Boolean) ?? "";
  return safe === text ? error : code + safe + MASK;
}

function mapAt(parent: unknown, key: string): Record<string, unknown> {
  return isMap(parent) && isMap(parent[key]) ? parent[key] : {};
}

function nodesIn(node: unknown): unknown[] {
  const parts = typeof node === "object" && node !== null ? Object.values(node) : [];
  return [node, ...parts.flatMap(nodesIn)];
}

function hasSecurePart(type: unknown, template: unknown, seen = new Set<string>()): boolean {
  return nodesIn(type).some((node) => {
    if (!isMap(node)) return false;
    if (typeof node.type === "string" && /^secure/i.test(node.type)) return true;
    const name = typeof node.$ref === "string" ? node.$ref.split("/")[2] : undefined;
    if (name === undefined || seen.has(name)) return false;
    return hasSecurePart(mapAt(template, "definitions")[name], template, seen.add(name));
  });
}

/** The compiler moves a loaded file into a variable. Any other expression is no secret itself. */
function written(value: unknown, template: unknown): string[] {
  return nodesIn(value).flatMap((node) => {
    if (typeof node !== "string") return [];
    if (!/^\[[\w.]+\(/.test(node)) return [node];
    const names = [...node.matchAll(/variables\('([^']*)'\)/g)];
    return names.flatMap(([, name = ""]) => written(mapAt(template, "variables")[name], template));
  });
}

/** The defaults of a template's secure parameters, and what it gives those of its modules. */
function secureIn(template: unknown): unknown[] {
  const defaults = Object.values(mapAt(template, "parameters"))
    .filter((declaration) => hasSecurePart(declaration, template))
    .flatMap((declaration) => written(isMap(declaration) && declaration.defaultValue, template));
  const resources: unknown[] = Object.values((isMap(template) && template.resources) || {});
  const nested = resources.flatMap((resource) => {
    const properties = mapAt(resource, "properties");
    const inner = properties.template;
    return inner ? [...written(secureGiven(properties, inner), template), ...secureIn(inner)] : [];
  });
  return [...defaults, ...nested];
}

/** Without the template, any parameter may be secure. */
function secureGiven(holder: unknown, template: unknown): unknown[] {
  return Object.entries(mapAt(holder, "parameters"))
    .filter(([name]) => !template || hasSecurePart(mapAt(template, "parameters")[name], template))
    .map(([, entry]) => (isMap(entry) ? entry.value : entry));
}

/** The texts that a compiled template, or a parameter file for it, gives to secure parameters. */
export function secureTextsIn(template: unknown, parameterFile?: unknown): string[] {
  const values = parameterFile ? secureGiven(parameterFile, template) : secureIn(template);
  return nodesIn(values).filter((node): node is string => typeof node === "string" && node !== "");
}
