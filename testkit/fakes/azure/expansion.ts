import type { Cloud } from "./cloud.ts";
import { evaluate, Unevaluated, type Functions } from "./expressions.ts";
import {
  ArmError,
  idOf,
  invalidTemplate,
  lower,
  nameOf,
  pick,
  scopeOf,
  type Json,
} from "./protocol.ts";

/** One resource of a template, after copy loops and conditions. */
export interface Item {
  id: string;
  definition: Json;
  functions: Functions;
  /** The names by which `dependsOn` may call it. */
  names: string[];
}

/** `reference` names a resource that this deployment has not reached yet. */
export class NotYet extends Error {}

const TYPES: Record<string, [echo: string, fits: (value: Json) => boolean]> = {
  string: ["String", (value) => typeof value === "string"],
  securestring: ["SecureString", (value) => typeof value === "string"],
  int: ["Int", Number.isInteger],
  bool: ["Bool", (value) => typeof value === "boolean"],
  array: ["Array", Array.isArray],
  object: ["Object", (value) => typeof value === "object" && !Array.isArray(value)],
  secureobject: ["SecureObject", (value) => typeof value === "object" && !Array.isArray(value)],
};

export const isNested = (item: Item): boolean =>
  lower(item.definition.type) === "microsoft.resources/deployments";

/**
 * Azure lowers a name's leading capitals, except one that starts the next word or ends the first:
 * `storagE_ID`.
 */
function recase(name: string): string {
  return name.replace(/^[A-Z]+(?=[A-Z]|$)|^[A-Z]/, lower);
}

function fetchLink(cloud: Cloud, link: Json): Json {
  if (link.relativePath) throw invalidTemplate("A relative path needs a linked parent");
  const address: string = link.uri ?? link.id;
  const content = cloud.links.get(address.split("?")[0]!);
  if (!content)
    throw new ArmError(
      400,
      "InvalidContentLink",
      `Unable to download deployment content from '${address}'.`,
    );
  return structuredClone(content);
}

/**
 * A template bound to its parameters and scope. In a preview, secure values and run-time state are
 * unknown.
 */
export class Expansion {
  readonly template: Json;
  readonly items: Item[];
  /** In a preview, the resources whose names cannot be worked out. */
  readonly unnamed: Json[] = [];
  readonly done = new Set<string>();
  readonly #cloud: Cloud;
  readonly #scopeId: string;
  readonly #given: Json;
  readonly #preview: boolean;
  readonly #functions: Functions;

  constructor(
    cloud: Cloud,
    scopeId: string,
    properties: Json,
    preview: boolean,
    outer?: Functions,
  ) {
    this.#cloud = cloud;
    this.#scopeId = scopeId;
    this.#preview = preview;
    this.template = properties.template ?? fetchLink(cloud, properties.templateLink);
    this.#given = properties.parametersLink
      ? fetchLink(cloud, properties.parametersLink).parameters
      : (properties.parameters ?? {});
    this.#functions = outer ?? this.#bind();
    this.#checkParameters();
    this.items = Object.entries<Json>(this.template.resources).flatMap(([symbol, definition]) =>
      this.#expand(definition, symbol),
    );
  }

  #type(declaration: Json): string {
    return lower(declaration.type ?? this.template.definitions[nameOf(declaration.$ref)].type);
  }

  #parameter(name: string): Json {
    const declaration = pick(this.template.parameters, name);
    if (!declaration) throw invalidTemplate(`The template parameter '${name}' is not found`);
    const given = pick(this.#given, name);
    if (given?.unknown) throw new Unevaluated();
    if (given?.reference) {
      const { keyVault, secretName, secretVersion } = given.reference;
      const value = this.#cloud.secrets
        .get(lower(`${keyVault.id}/secrets/${secretName}`))
        ?.at(Number(secretVersion ?? 0) - 1);
      if (value) return value;
      throw new ArmError(
        400,
        "KeyVaultParameterReferenceNotFound",
        `The secret '${secretName}' could not be found.`,
      );
    }
    if (given?.value !== undefined) return given.value;
    if (!given && "defaultValue" in declaration)
      return evaluate(declaration.defaultValue, this.#functions);
    if (!given && declaration.nullable) return null;
    throw invalidTemplate(`The value for the template parameter '${name}' is not provided`);
  }

  #checkParameters(): void {
    for (const name of Object.keys(this.#given)) {
      if (!pick(this.template.parameters, name))
        throw invalidTemplate(`The template parameter '${name}' is not valid`);
    }
    for (const [name, declaration] of Object.entries(this.template.parameters ?? {})) {
      const [type, fits] = TYPES[this.#type(declaration)]!;
      const value = this.#known(() => this.#parameter(name)) ?? null;
      if (value !== null && !fits(value))
        throw invalidTemplate(
          `The value for the template parameter '${name}' is not of type '${type}'`,
        );
    }
  }

  #known(compute: () => Json): Json {
    try {
      return compute();
    } catch (error) {
      if (error instanceof Unevaluated) return undefined;
      throw error;
    }
  }

  #runtime(compute: () => Json): Json {
    if (this.#preview) throw new Unevaluated();
    return compute();
  }

  #reference(target: string): Json {
    const item = this.items.find(({ names }) => names.includes(lower(target)));
    if (item && !this.done.has(item.id)) throw new NotYet();
    const id = item?.id ?? target;
    const found = this.#cloud.deployments.get(lower(id)) ?? this.#cloud.view(id);
    if (!found)
      throw new ArmError(404, "ResourceNotFound", `The Resource '${target}' was not found.`);
    return found.properties;
  }

  #bind(): Functions {
    const [, , subscriptionId = ""] = this.#scopeId.split("/");
    return {
      parameters: (name) => {
        const secure = this.#type(pick(this.template.parameters, name) ?? { type: "" }).startsWith(
          "secure",
        );
        return secure ? this.#runtime(() => this.#parameter(name)) : this.#parameter(name);
      },
      variables: (name) => evaluate(pick(this.template.variables, name), this.#functions),
      // A preview also looks into a group that the same template is about to make.
      resourcegroup: () =>
        this.#preview && !this.#cloud.groups.has(lower(this.#scopeId))
          ? { id: this.#scopeId, name: nameOf(this.#scopeId) }
          : this.#cloud.group(this.#scopeId),
      subscriptionresourceid: (type, name) => idOf(`/subscriptions/${subscriptionId}`, type, name),
      extensionresourceid: idOf,
      subscription: () => ({ id: `/subscriptions/${subscriptionId}`, subscriptionId }),
      resourceid: (...args: string[]) => {
        const at = args.findIndex((arg) => arg.includes("/"));
        const group =
          at > 0
            ? `/subscriptions/${at > 1 ? args[0] : subscriptionId}/resourceGroups/${args[at - 1]}`
            : this.#scopeId;
        return idOf(group, args[at]!, args.slice(at + 1).join("/"));
      },
      reference: (target) => this.#runtime(() => this.#reference(target)),
      listkeys: () => this.#runtime(() => ({ keys: [{ value: "fake-key" }] })),
      utcnow: () => this.#runtime(() => new Date(this.#cloud.now).toISOString()),
    };
  }

  /** Where a resource goes: another subscription or group, or the resource that it extends. */
  #placeOf(definition: Json, functions: Functions): string {
    const { subscriptionId, resourceGroup, scope } = definition;
    const [subscription, group, extended] = evaluate(
      [subscriptionId, resourceGroup, scope],
      functions,
    );
    if (extended)
      return extended.startsWith("/") ? extended : `${this.#scopeId}/providers/${extended}`;
    if (!subscription && !group) return this.#scopeId;
    const outer = `/subscriptions/${subscription ?? this.#scopeId.split("/")[2]}`;
    return group ? `${outer}/resourceGroups/${group}` : outer;
  }

  #expand(definition: Json, symbol: string, parent?: Json): Item[] {
    const count = definition.copy ? evaluate(definition.copy.count, this.#functions) : 1;
    return Array.from({ length: definition.existing ? 0 : count }).flatMap((_, index) => {
      const functions = {
        ...this.#functions,
        copyindex: (...args: Json[]) => index + (args.find(Number.isInteger) ?? 0),
      };
      if (evaluate(definition.condition, functions) === false) return [];
      const relative = parent && !definition.type.includes("/");
      const type = relative ? `${parent.type}/${definition.type}` : definition.type;
      const own = this.#known(() => evaluate(definition.name, functions));
      if (own === undefined) {
        this.unnamed.push(definition);
        return [];
      }
      const name = `${relative ? `${parent.name}/` : ""}${own}`;
      const id = idOf(this.#placeOf(definition, functions), type, name);
      const names = [id, name, symbol, `${type}/${name}`, definition.copy?.name ?? id].map(lower);
      const children = (definition.resources ?? []).flatMap((child: Json) =>
        this.#expand(child, id, { type, name }),
      );
      return [{ id, definition: { ...definition, type }, functions, names }, ...children];
    });
  }

  /** The resource as it is sent to its provider. */
  body({ definition, functions }: Item): Json {
    const {
      copy: _a,
      condition: _b,
      dependsOn: _c,
      resources: _d,
      comments: _e,
      name: _f,
      scope: _g,
      ...rest
    } = definition;
    return evaluate(rest, functions, this.#preview);
  }

  prerequisites({ definition, functions }: Item): Item[] {
    const wanted: string[] = evaluate(definition.dependsOn ?? [], functions).map(lower);
    return this.items.filter(({ names }) => names.some((name) => wanted.includes(name)));
  }

  /**
   * An inline nested template sees its parent's parameters, unless it asks for a scope of its own.
   */
  nested({ id, definition, functions }: Item): [Expansion, properties: Json] {
    const { template, parameters = {}, ...rest } = definition.properties;
    const given = Object.entries(parameters).map(([name, entry]) => [
      name,
      this.#known(() => evaluate(entry, functions)) ?? { unknown: true },
    ]);
    const properties = {
      ...evaluate(rest, functions),
      template,
      parameters: Object.fromEntries(given),
    };
    const outer =
      template && lower(rest.expressionEvaluationOptions?.scope ?? "outer") === "outer"
        ? functions
        : undefined;
    const scope = this.#preview ? scopeOf(id) : this.#cloud.scope(id);
    return [new Expansion(this.#cloud, scope, properties, this.#preview, outer), properties];
  }

  #echo(declarations: Json, valueOf: (name: string, declaration: Json) => Json): Json {
    const entries = Object.entries(declarations).map(([name, declaration]) => {
      const [type] = TYPES[this.#type(declaration)]!;
      return [
        recase(name),
        type.startsWith("Secure")
          ? { type }
          : { type, value: valueOf(name, declaration) ?? undefined },
      ];
    });
    return Object.fromEntries(entries);
  }

  parameters(): Json {
    const echoes = this.#echo(this.template.parameters ?? {}, (name) => this.#parameter(name));
    for (const [name, echo] of Object.entries<Json>(echoes)) {
      const { reference } = pick(this.#given, name) ?? {};
      if (reference) echoes[name] = { type: echo.type, reference };
    }
    return echoes;
  }

  outputs(): Json {
    return (
      this.template.outputs &&
      this.#echo(this.template.outputs, (_, { value }) => evaluate(value, this.#functions))
    );
  }
}
