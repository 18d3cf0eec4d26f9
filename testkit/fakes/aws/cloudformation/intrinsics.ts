import { invalid } from "./errors.ts";
import type { Definition, Output, Spec, Stack, Values } from "./model.ts";
import type { State } from "./state.ts";
import { creationOrder, dependencies, isList, isRecord } from "./template.ts";

/** Stands for a value that exists only once a change has been carried out. */
export const UNKNOWN = "{{changeSet:KNOWN_AFTER_APPLY}}";

const UNTAGGABLE =
  /^Custom::|::(CustomResource|WaitCondition|WaitConditionHandle|Metadata|Permission|Route|\w*Policy)$/;

/** What Ref and GetAtt can see of a resource. */
export interface Referent {
  physicalId: string;
  properties: Record<string, unknown>;
  child?: { outputs: Values };
  /** A change set does not work out the attributes of a resource that it modifies. */
  modified?: boolean;
}

export function text(value: unknown): string {
  if (Array.isArray(value)) return value.map(text).join(",");
  return isRecord(value) ? JSON.stringify(value) : `${(value as string | undefined) ?? ""}`;
}

export function isUnknown(value: unknown): boolean {
  return text(value).includes(UNKNOWN);
}

function select(index: number, items: unknown[]): unknown {
  if (index < items.length) return items[index];
  throw invalid(`Template error: Fn::Select  cannot select nonexistent value at index ${index}`);
}

/** Evaluates one definition against a set of resources, real or predicted. */
export class Evaluator {
  /** The exports that were read. */
  readonly imports = new Set<string>();
  readonly #state: State;
  readonly #stack: Stack;
  readonly #definition: Definition;
  readonly #resources: Record<string, Referent>;

  constructor(
    state: State,
    stack: Stack,
    definition: Definition,
    resources: Record<string, Referent>,
  ) {
    this.#state = state;
    this.#stack = stack;
    this.#definition = definition;
    this.#resources = resources;
  }

  /** The resources whose condition holds, each after those that it depends on. */
  logicalIds(): string[] {
    const { template } = this.#definition;
    return creationOrder(template).filter((id) => this.#holds(template.Resources[id]!.Condition));
  }

  spec(logicalId: string): Spec {
    const { template, tags } = this.#definition;
    const declared = template.Resources[logicalId]!;
    const metadata = this.#value(declared.Metadata ?? {}) as Spec["metadata"];
    return {
      logicalId,
      type: declared.Type,
      properties: this.#value(declared.Properties ?? {}) as Spec["properties"],
      metadata,
      deletionPolicy: text(this.#value(declared.DeletionPolicy) ?? "Delete"),
      updateReplacePolicy: text(this.#value(declared.UpdateReplacePolicy) ?? "Delete"),
      dependsOn: dependencies(template, logicalId),
      stackTags: UNTAGGABLE.test(declared.Type) ? {} : tags,
      script: { ...(metadata.Fake as object | undefined) },
    };
  }

  outputs(): Output[] {
    return Object.entries(this.#definition.template.Outputs ?? {})
      .filter(([, output]) => this.#holds(output.Condition))
      .map(([key, { Value, Description, Export }]) => ({
        key,
        value: text(this.#value(Value)),
        description: Description,
        exportName: Export && text(this.#value(Export.Name)),
      }));
  }

  #holds(condition: string | undefined): boolean {
    if (condition === undefined) return true;
    const expression = this.#definition.template.Conditions?.[condition];
    if (expression === undefined)
      throw invalid(`Template format error: Unresolved dependencies [${condition}].`);
    return this.#test(expression);
  }

  #test(expression: unknown): boolean {
    if (isRecord(expression) && typeof expression.Condition === "string")
      return this.#holds(expression.Condition);
    return text(this.#value(expression)) === "true";
  }

  #value(node: unknown): unknown {
    if (typeof node === "string") return this.#dynamicReferences(node);
    if (Array.isArray(node))
      return node.map((item) => this.#value(item)).filter((item) => item !== undefined);
    if (!isRecord(node)) return node;
    const entries = Object.entries(node);
    if (entries.length === 1 && /^(Ref$|Fn::)/.test(entries[0]![0]))
      return this.#call(...entries[0]!);
    return Object.fromEntries(
      entries
        .map(([key, item]) => [key, this.#value(item)])
        .filter(([, item]) => item !== undefined),
    );
  }

  #call(name: string, argument: unknown): unknown {
    const list: unknown[] = Array.isArray(argument) ? argument : [argument];
    const at = (index: number) => this.#value(list[index]);
    const items = (index: number) => [at(index)].flat();
    switch (name) {
      case "Ref":
        return this.#ref(text(argument));
      case "Fn::GetAtt":
        return this.#attribute(
          items(0)
            .concat(list.length > 1 ? items(1) : [])
            .join("."),
        );
      case "Fn::Sub":
        return this.#substitute(text(list[0]), (at(1) ?? {}) as Record<string, unknown>);
      case "Fn::Join":
        return this.#dynamicReferences(
          items(1)
            .map(text)
            .join(text(at(0))),
        );
      case "Fn::Split":
        return text(at(1)).split(text(at(0)));
      case "Fn::Select":
        return isUnknown(at(1)) ? UNKNOWN : select(Number(at(0)), items(1));
      case "Fn::If":
        return at(this.#holds(text(list[0])) ? 1 : 2);
      case "Fn::Equals":
        return text(at(0)) === text(at(1));
      case "Fn::Not":
        return !this.#test(list[0]);
      case "Fn::And":
        return list.every((item) => this.#test(item));
      case "Fn::Or":
        return list.some((item) => this.#test(item));
      case "Fn::Base64":
        return isUnknown(at(0)) ? UNKNOWN : Buffer.from(text(at(0))).toString("base64");
      case "Fn::GetAZs":
        return ["a", "b", "c"].map((zone) => this.#state.world.region + zone);
      case "Fn::FindInMap":
        return this.#mapping(text(at(0)), text(at(1)), text(at(2)));
      case "Fn::ImportValue":
        return this.#import(text(at(0)));
      default:
        return { [name]: this.#value(argument) };
    }
  }

  #ref(name: string): unknown {
    const { template, parameters, resolved, notificationArns } = this.#definition;
    const declaration = template.Parameters?.[name];
    if (declaration) {
      const value = resolved[name] ?? this.#dynamicReferences(parameters[name]!);
      return isList(declaration) ? value.split(",").map((item) => item.trim()) : value;
    }
    if (!name.startsWith("AWS::")) return this.#resource(name).physicalId;
    const pseudo: Record<string, unknown> = {
      "AWS::AccountId": this.#state.world.account,
      "AWS::Region": this.#state.world.region,
      "AWS::StackName": this.#stack.name,
      "AWS::StackId": this.#stack.id,
      "AWS::Partition": "aws",
      "AWS::URLSuffix": "amazonaws.com",
      "AWS::NotificationARNs": notificationArns,
    };
    return pseudo[name];
  }

  #resource(name: string): Referent {
    const resource = this.#resources[name];
    if (resource) return resource;
    throw invalid(
      `Template format error: Unresolved resource dependencies [${name}] in the Resources block of the template`,
    );
  }

  #attribute(path: string): unknown {
    const [name = "", ...rest] = path.split(".");
    const attribute = rest.join(".");
    const { physicalId, properties, child, modified } = this.#resource(name);
    if (modified) return UNKNOWN;
    if (child && rest[0] === "Outputs") {
      const value = child.outputs[rest[1] ?? ""];
      if (value === undefined)
        throw invalid(`Output '${rest[1]}' not found in stack '${physicalId}'`);
      return value;
    }
    if (physicalId === UNKNOWN) return UNKNOWN;
    const { region, account } = this.#state.world;
    return (
      properties[attribute] ??
      (attribute === "Arn"
        ? `arn:aws:fake:${region}:${account}:${physicalId}`
        : `${physicalId}.${attribute}`)
    );
  }

  #substitute(pattern: string, variables: Record<string, unknown>): string {
    const substituted = pattern.replace(/\$\{([^}]+)\}/g, (_, name: string) => {
      if (name.startsWith("!")) return `\${${name.slice(1)}}`;
      return text(
        variables[name] ?? (name.includes(".") ? this.#attribute(name) : this.#ref(name)),
      );
    });
    return this.#dynamicReferences(substituted);
  }

  #mapping(map: string, outer: string, inner: string): unknown {
    const value = this.#definition.template.Mappings?.[map]?.[outer]?.[inner];
    if (value === undefined)
      throw invalid(`Template error: Unable to get mapping for ${map}::${outer}::${inner}`);
    return value;
  }

  #import(name: string): string {
    if (isUnknown(name)) return UNKNOWN;
    const exported = this.#state.exports.get(name);
    if (!exported) throw invalid(`No export named ${name} found`);
    this.imports.add(name);
    return exported.value;
  }

  /** Only plain SSM references are read. The secret kinds are compared as they are written. */
  #dynamicReferences(value: string): string {
    return value.replace(/\{\{resolve:ssm:([^{}]+)\}\}/g, (_, name: string) => {
      const found = this.#state.world.ssm.get(name, this.#state.world);
      if (found === undefined) throw invalid(`Parameters: [ssm:${name}] cannot be found.`);
      return found;
    });
  }
}
