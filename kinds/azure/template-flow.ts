import { canonical, isMap } from "../../core/basics/digest.ts";
import { parseExpression, type Expression } from "./expression.ts";
import { DEPLOYMENT_TYPE, field, same } from "./ids.ts";
import { isText, PURE } from "./pure-functions.ts";
import { declarationsOf, isExpression, isSecureType, section, securePathsOf } from "./template.ts";
import {
  COPY_INDEX,
  derived,
  isKnownMap,
  isSecret,
  member,
  SECRET,
  secretsIn,
  Unknown,
  type Json,
  type Target,
} from "./unknown.ts";

// Follows values through a template, as far as that can be done without Azure. What cannot be
// worked out is an `Unknown`, which remembers where a secret stands inside it.

/** A reference can lead to another, so the template is read again until nothing new turns up. */
const MAX_ROUNDS = 20;
/** A resource as its template writes it. One in a copy loop stands for all of its copies. */
export interface Written {
  type: string;
  name: unknown;
  /**
   * With its expressions worked out. A deployment's `properties` hold its outputs, as `reference`
   * gives them.
   */
  body: Json;
  /** It is in a nested deployment. */
  nested: boolean;
  /** The other group that it is deployed into. */
  group?: unknown;
  /** The other subscription that it is deployed into. */
  subscription?: unknown;
  /** It, or a deployment around it, has a copy loop. */
  looped: boolean;
  /** Its `condition`, or that of a deployment around it, is false. */
  skipped: boolean;
  /** It is a deployment whose template could not be read, and whether that is given a secret. */
  unread?: { takesSecret: boolean };
}

export interface Flow {
  parameters: Json;
  resources: Written[];
  outputs: Json;
}

/** A nested deployment as Azure recorded it, which is the only way to read a linked template. */
export interface NestedRecord {
  name: string;
  linked: boolean;
  template?: Json;
  children: NestedRecord[];
}

interface Scope {
  parameters(name: unknown): unknown;
  variables(name: unknown): unknown;
  /** The resource that has this symbolic name, in language version 2. */
  symbol(name: string): Target | undefined;
  /** The resources of the whole deployment, as the round before found them. */
  earlier: Written[];
}

interface Setting extends Pick<
  Written,
  "nested" | "group" | "subscription" | "looped" | "skipped"
> {
  scope: Scope;
  records: NestedRecord[];
  /** Collects the resources of this round. */
  found: Written[];
}

/** These hand on their arguments' parts where they are, so the parts beside a secret stay plain. */
const KEEPS_PARTS = new Set([
  "union",
  "concat",
  "coalesce",
  "first",
  "last",
  "skip",
  "take",
  "flatten",
  "shallowmerge",
]);

function call(name: string, args: unknown[], scope: Scope): unknown {
  if (name === "parameters" || name === "variables") return scope[name](args[0]);
  if (name === "copyindex" && args.every((arg) => typeof arg === "string")) return COPY_INDEX;
  const known = PURE.get(name)?.(args);
  if (known !== undefined) return known;
  const origin = [name, args];
  // listKeys, listSecrets and the like exist to return secrets.
  if (/^list\w*$/.test(name)) return new Unknown(origin, [""]);
  if (name === "reference" || name === "references") return reference(origin, args, scope);
  if (name === "tryget") return args.slice(1).reduce(member, args[0]);
  if (name === "if") return new Unknown(origin, secretsIn(args.slice(1)));
  if (KEEPS_PARTS.has(name)) return new Unknown(origin, secretsIn(args));
  const result = derived(origin, args);
  // This is how one copy of a resource is named, as in `format('disks[{0}]', copyIndex())`.
  if (name === "format")
    result.target = typeof args[0] === "string" ? scope.symbol(args[0]) : undefined;
  const at = args.findLastIndex(
    (arg) => typeof arg === "string" && /^\w+\.[\w.]+\/[\w/]+$/.test(arg),
  );
  if (name.endsWith("resourceid") && at >= 0)
    result.target = { type: String(args[at]), name: joinNames(args.slice(at + 1)) };
  return result;
}

function joinNames(names: unknown[]): unknown {
  if (names.length === 1) return names[0];
  return names.every(isText) ? names.join("/") : derived(names, names);
}

/**
 * A resource shows the secrets that were written into it, under the same keys. What its provider
 * adds is plain.
 */
function reference(origin: unknown, [target, ...rest]: unknown[], scope: Scope): unknown {
  const found =
    typeof target === "string"
      ? scope.symbol(target)
      : target instanceof Unknown
        ? target.target
        : undefined;
  const { type, name } = found ?? { name: target };
  const pool = scope.earlier.filter(
    (resource) => type === undefined || same(resource.type, type.replace(/\/$/, "")),
  );
  const isNamed = (resource: Written): boolean =>
    typeof name === "string" && typeof resource.name === "string"
      ? `/${name}`.toLowerCase().endsWith(`/${resource.name}`.toLowerCase())
      : canonical(resource.name) === canonical(name);
  const named = pool.filter(isNamed);
  const possible =
    named.length > 0
      ? named
      : pool.filter((other) => typeof name !== "string" || typeof other.name !== "string");
  // Addresses and ids are made from a resource's name.
  if (isSecret([target, name, named.map((resource) => resource.name)]))
    return new Unknown(origin, [""]);
  const whole = new Unknown(origin, secretsIn(possible.map(({ body }) => body)), true);
  return rest.some((arg) => typeof arg === "string" && same(arg, "full"))
    ? whole
    : member(whole, "properties");
}

function compute(expression: Expression, scope: Scope): unknown {
  if (expression.kind === "literal") return expression.value;
  if (expression.kind === "member")
    return member(compute(expression.of, scope), compute(expression.key, scope));
  const args = expression.args.map((arg) => compute(arg, scope));
  return call(expression.name, args, scope);
}

/** The entries of a map, with each of its `copy` loops as the list that it makes. */
function entriesOf(map: Json): [string, unknown][] {
  return Object.entries(map).flatMap(([key, value]): [string, unknown][] => {
    if (!same(key, "copy") || !Array.isArray(value)) return [[key, value]];
    return value.filter(isMap).map((loop) => [String(field(loop, "name")), new Loop(loop)]);
  });
}

class Loop {
  readonly definition: Json;

  constructor(definition: Json) {
    this.definition = definition;
  }
}

function evaluate(value: unknown, scope: Scope): unknown {
  if (value instanceof Loop) {
    const loop = evaluate(value.definition, scope);
    return new Unknown(loop, secretsIn(member(loop, "input")));
  }
  if (Array.isArray(value)) return value.map((item) => evaluate(item, scope));
  if (isMap(value)) {
    const entries = entriesOf(value).map(
      ([key, item]) => [evaluate(key, scope), evaluate(item, scope)] as const,
    );
    const isNamed = ([key]: (typeof entries)[number]): boolean => typeof key === "string";
    // A secret under a computed key could be found under any.
    if (isSecret(entries.filter((entry) => !isNamed(entry)))) return derived(entries, entries);
    return Object.fromEntries(
      entries.map(([key, item]) => [typeof key === "string" ? key : canonical(key), item]),
    );
  }
  if (typeof value !== "string") return value;
  if (!isExpression(value)) return value.replace(/^\[(?=\[[\s\S]*\]$)/, "");
  const expression = parseExpression(value.slice(1, -1));
  return expression ? compute(expression, scope) : new Unknown(value, [""]);
}

/**
 * Looks names up without case, and works each value out once. A computed name may be any of them.
 */
function lookUp(definitions: [string, () => unknown][]): (name: unknown) => unknown {
  const makers = new Map(definitions.map(([name, make]) => [name.toLowerCase(), make]));
  const values = new Map<string, unknown>();
  const valueOf = (name: string): unknown => {
    if (!values.has(name)) {
      // Set first, so that a definition that leads back to itself ends.
      values.set(name, new Unknown(name));
      if (makers.has(name)) values.set(name, makers.get(name)!());
    }
    return values.get(name);
  };
  return (name) =>
    typeof name === "string"
      ? valueOf(name.toLowerCase())
      : new Unknown(name, secretsIn([...makers.keys()].map(valueOf)));
}

function scopeOf(template: Json, given: (name: string) => unknown, earlier: Written[]): Scope {
  const parameters = declarationsOf(template).map(
    ({ name, secure, defaultValue }): [string, () => unknown] => [
      name,
      () => {
        const fallback = evaluate(defaultValue, scope);
        if (secure)
          return new Unknown(
            name,
            [...securePathsOf(template, name), ...secretsIn([given(name), fallback])],
            true,
          );
        // Azure repeats a default that is made from a secret as if it had been given, so the two
        // cannot be told apart.
        return isSecret(fallback) ? SECRET : (given(name) ?? fallback ?? new Unknown(name));
      },
    ],
  );
  const variables = entriesOf(section(template, "variables"));
  const scope: Scope = {
    parameters: lookUp(parameters),
    variables: lookUp(variables.map(([name, value]) => [name, () => evaluate(value, scope)])),
    symbol(name) {
      const resource = field(section(template, "resources"), name.replace(/\[.*\]$/, ""));
      if (!isMap(resource)) return undefined;
      return {
        type: String(field(resource, "type")),
        name: evaluate(field(resource, "name"), scope),
      };
    },
    earlier,
  };
  return scope;
}

/** Adds a template's resources to those found, and returns its outputs. */
function readTemplate(template: Json, setting: Setting): Json {
  readResources(template, template, setting);
  const outputs = Object.entries(section(template, "outputs")).map(([name, output]) => {
    if (!isMap(output) || isSecureType(field(output, "type"))) return [name, SECRET];
    const loop = field(output, "copy");
    return [name, evaluate(isMap(loop) ? new Loop(loop) : field(output, "value"), setting.scope)];
  });
  return Object.fromEntries(outputs) as Json;
}

const NOT_SENT = /^(resources|dependsOn|comments|metadata)$/i;

function readResources(holder: Json, template: Json, setting: Setting, parent?: Written): void {
  const listed = field(holder, "resources");
  for (const definition of Object.values(typeof listed === "object" ? (listed ?? {}) : {})) {
    if (!isMap(definition) || definition.existing === true) continue;
    const written = String(evaluate(field(definition, "type"), setting.scope));
    const isDeployment = same(written, DEPLOYMENT_TYPE);
    const sent = Object.entries(definition).filter(
      ([key]) => !NOT_SENT.test(key) && !(isDeployment && same(key, "properties")),
    );
    const body: Json = Object.fromEntries(
      sent.map(([key, value]) => [key, evaluate(value, setting.scope)]),
    );
    const relative = parent !== undefined && !written.includes(".");
    const resource: Written = {
      type: relative ? `${parent.type}/${written}` : written,
      name: joinNames([...(relative ? [parent.name] : []), field(body, "name")]),
      body,
      nested: setting.nested,
      group: field(body, "resourceGroup") ?? setting.group,
      subscription: field(body, "subscriptionId") ?? setting.subscription,
      looped: setting.looped || field(body, "copy") !== undefined,
      skipped: setting.skipped || field(body, "condition") === false,
    };
    setting.found.push(resource);
    if (isDeployment)
      readDeployment(resource, section(definition, "properties"), template, setting);
    readResources(definition, template, setting, resource);
  }
}

function readDeployment(resource: Written, properties: Json, parent: Json, outer: Setting): void {
  const { name, group, subscription, looped, skipped } = resource;
  const passed = evaluate(field(properties, "parameters") ?? {}, outer.scope);
  const given = (parameter: string): unknown => {
    const entry = member(passed, parameter);
    if (entry === null)
      return field(properties, "parametersLink") ? new Unknown(parameter) : undefined;
    return isKnownMap(entry) && field(entry, "reference") ? SECRET : member(entry, "value");
  };
  const inline = field(properties, "template");
  const records = outer.records.filter(
    (record) => typeof name !== "string" || same(record.name, name),
  );
  const setting = {
    ...outer,
    nested: true,
    group,
    subscription,
    looped,
    skipped,
    records: records.flatMap(({ children }) => children),
  };
  const templates = isMap(inline)
    ? [inline]
    : records.filter(({ linked }) => linked).map(({ template }) => template);
  if (templates.length === 0 || templates.includes(undefined)) {
    const inputs = isKnownMap(passed) ? Object.keys(passed).map(given) : passed;
    const takesSecret = isSecret(inputs) || field(properties, "parametersLink") !== undefined;
    const link = evaluate(field(properties, "templateLink"), outer.scope);
    resource.unread = { takesSecret };
    resource.body.properties = { outputs: new Unknown([link, passed], takesSecret ? [""] : []) };
    return;
  }
  const chosen = field(section(properties, "expressionEvaluationOptions"), "scope");
  const isOuter =
    isMap(inline) &&
    (typeof chosen === "string" ? same(chosen, "outer") : !field(parent, "languageVersion"));
  const outputs = templates.map((template) => {
    const scope = isOuter ? outer.scope : scopeOf(template!, given, outer.scope.earlier);
    const values = Object.entries(readTemplate(template!, { ...setting, scope }));
    return Object.fromEntries(values.map(([output, value]) => [output, { value }]));
  });
  resource.body.properties = { outputs: new Unknown(name, secretsIn(outputs)) };
}

/** Works a template out for these values. A parameter that is not among them takes its default. */
export function follow(template: Json, values: Json, records: NestedRecord[] = []): Flow {
  const secretsOf = (resources: Written[]): string =>
    resources.flatMap(({ body }) => secretsIn(body)).join(" ");
  let earlier: Written[] = [];
  for (let round = 1; ; round++) {
    const scope = scopeOf(template, (name) => field(values, name), earlier);
    const found: Written[] = [];
    const outputs = readTemplate(template, {
      scope,
      records,
      found,
      nested: false,
      looped: false,
      skipped: false,
    });
    if (round === MAX_ROUNDS || secretsOf(found) === secretsOf(earlier)) {
      const parameters = declarationsOf(template).map(({ name }) => [name, scope.parameters(name)]);
      return { parameters: Object.fromEntries(parameters) as Json, resources: found, outputs };
    }
    earlier = found;
  }
}
