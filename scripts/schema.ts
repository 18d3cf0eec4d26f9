import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import * as z from "zod";
import { TRUTHS } from "../core/manifest/fields.ts";
import { KEY_PATTERN, MERGED_MAPS } from "../core/manifest/parse.ts";
import type { KindDescriptor } from "../core/ports/kind.ts";
import { DECLARABLE } from "../kinds/registry.ts";

type Schema = z.core.JSONSchema.JSONSchema;
type Fields = Record<string, Schema>;

const ref = (name: string): Schema => ({ $ref: `#/definitions/${name}` });
const onlyKeys = (properties: Fields): Schema => ({
  type: "object",
  properties,
  additionalProperties: false,
});
// oxlint-disable-next-line unicorn/no-thenable -- JSON Schema's own keyword
const when = (condition: Schema, then: Schema): Schema => ({ if: condition, then });
const having = (key: string, value: Schema = {}): Schema => ({
  type: "object",
  required: [key],
  properties: { [key]: value },
});
const eachResource = (rule: Schema): Schema => ({
  properties: { resources: { type: "object", additionalProperties: rule } },
});
const anyCase = (word: string): string =>
  word.replace(/./g, (letter) => `[${letter}${letter.toUpperCase()}]`);

/**
 * The zod schemas see each scalar as its source text, with `$env` replaced. An editor sees what
 * YAML makes of it.
 */
function otherSpellings({
  type,
  pattern,
  enum: choices,
  const: constant,
}: Schema): Schema[] | undefined {
  if (type === "boolean")
    return [{ type: "string", pattern: `^(${Object.keys(TRUTHS).map(anyCase).join("|")})$` }];
  if (type === "integer") return [{ type: "string", pattern: "^\\d+$" }];
  if (type !== "string") return undefined;
  const takes = (text: string): boolean =>
    !choices && !constant && new RegExp(pattern ?? "", "u").test(text);
  return [
    ...(takes("111122223333") ? [{ type: "number" } as const] : []),
    ...(takes("true") ? [{ type: "boolean" } as const] : []),
  ];
}

function asWritten(schema: Schema): Schema {
  const { description, ...bare } = schema;
  const others = otherSpellings(schema);
  if (others) return { description, anyOf: [bare, ...others, ref("env"), ref("file")] };
  const inside = (part: unknown): never =>
    (typeof part === "object" ? asWritten(part as Schema) : part) as never;
  return {
    ...schema,
    // zod folds a union of bare types into one list.
    ...(Array.isArray(schema.type) && {
      type: undefined,
      anyOf: schema.type.map((type) => asWritten({ type })),
    }),
    ...(schema.anyOf && { anyOf: schema.anyOf.map(asWritten) }),
    properties:
      schema.properties &&
      Object.fromEntries(
        Object.entries(schema.properties).map(([key, part]) => [key, inside(part)]),
      ),
    additionalProperties: inside(schema.additionalProperties),
    items: inside(schema.items),
  };
}

function fieldsOf({
  schema,
  documentFields = [],
}: Pick<KindDescriptor, "schema" | "documentFields">): Fields {
  const fields = Object.entries(
    asWritten(z.toJSONSchema(schema, { target: "draft-7" })).properties as Fields,
  );
  const widened = fields.map(([name, { description, ...field }]): [string, Schema] => {
    if (documentFields.includes(name))
      return [name, { description, anyOf: [field, { type: "object" }] }];
    // A map whose lines are all commented out is null.
    return [
      name,
      {
        description,
        ...(MERGED_MAPS.includes(name) ? { anyOf: [field, { type: "null" }] } : field),
      },
    ];
  });
  return Object.fromEntries(widened);
}

const EXPANDING: Fields = {
  variables: { description: "Values for ${var.NAME}" },
  environments: {
    description: "The environments, in the order in which a change goes through them",
    type: "object",
  },
  include: {
    description: "Files with further resources",
    type: "array",
    items: { type: "string" },
  },
};

/** The manifest as JSON Schema, in the draft that editors know best. */
export function manifestJsonSchema(): Schema {
  const kinds = Object.entries(DECLARABLE).map(([kind, descriptor]) => {
    const { required = [], neededUnless = {} } = z.toJSONSchema(descriptor.schema);
    // Each field that must be given, with the field that can stand in for it.
    const needed = [
      ...required.filter((name) => name !== "kind").map((name) => [name]),
      ...Object.entries(neededUnless as Record<string, string>),
    ];
    return { kind, fields: fieldsOf(descriptor), needed };
  });
  const names = [...new Set(kinds.flatMap(({ fields }) => Object.keys(fields)))];
  const ofAnyKind = names.map((name): [string, Schema] => {
    const owners = kinds.filter(({ fields }) => name in fields);
    const anyOf = owners.map(({ kind }) => ref(`${kind}/properties/${name}`));
    return [name, { description: owners[0]?.fields[name]?.description, anyOf }];
  });
  // Conditions rather than a union, so that an editor offers and faults only the fields of the
  // resource's own kind.
  const rules = kinds.flatMap(({ kind, needed }) => {
    const isKind = having("kind", { const: kind });
    const forEach = (rule: Schema): Schema[] => [
      eachResource(when(isKind, rule)),
      when(having("defaults", isKind), eachResource(when({ not: having("kind") }, rule))),
    ];
    const unlessShared = (choices: string[]): Schema => {
      const given = { type: "object", anyOf: choices.map((name) => having(name)) } as const;
      return when({ not: having("defaults", given) }, { allOf: forEach(given) });
    };
    return [...forEach(ref(kind)), ...needed.map(unlessShared)];
  });
  const kindOnly: Schema = { type: "object", properties: { kind: ref("anyKind/properties/kind") } };
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Stackhand manifest",
    // A placeholder may stand in any text, and an environment may give any field.
    if: { type: "object", anyOf: Object.keys(EXPANDING).map((section) => having(section)) },
    // oxlint-disable-next-line unicorn/no-thenable -- JSON Schema's own keyword
    then: onlyKeys({
      ...EXPANDING,
      $schema: { type: "string" },
      defaults: {},
      resources: { type: "object" },
    }),
    else: {
      ...onlyKeys({
        $schema: { type: "string" },
        defaults: {
          description: "Fields for every resource whose kind has them",
          anyOf: [ref("anyKind"), { type: "null" }],
        },
        resources: {
          description: "The stacks, VPCs and Azure deployments, by key",
          type: "object",
          propertyNames: { pattern: KEY_PATTERN.source },
          additionalProperties: {
            allOf: [kindOnly, when(having("kind", ref("env")), ref("anyKind"))],
          },
        },
      }),
      required: ["resources"],
      allOf: [
        ...rules,
        when({ not: having("defaults", having("kind")) }, eachResource(having("kind"))),
        when(having("defaults", having("kind", ref("env"))), eachResource(ref("anyKind"))),
      ],
    },
    definitions: {
      env: {
        ...onlyKeys({
          $env: { type: "string", description: "An environment variable. Only in an embedded run" },
        }),
        required: ["$env"],
      },
      file: {
        ...onlyKeys({ $file: { type: "string", description: "A file, whose text is the value" } }),
        required: ["$file"],
      },
      anyKind: onlyKeys(Object.fromEntries(ofAnyKind)),
      ...Object.fromEntries(kinds.map(({ kind, fields }) => [kind, onlyKeys(fields)])),
    },
  };
}

export async function writeSchema(path = "dist/stackhand.schema.json"): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, `${JSON.stringify(manifestJsonSchema(), undefined, 1)}\n`);
}
