import { Document, isMap, isScalar, Scalar, visit } from "yaml";
import type { ImportedStack } from "../../../kinds/stack/import.ts";
import type { StackSpec } from "../../../kinds/stack/schema.ts";
import type { VpcSpec } from "../../../kinds/vpc/schema.ts";

export interface ImportedResource {
  key: string;
  spec: StackSpec | VpcSpec;
  notes: string[];
  /** Contents by path, from the manifest's folder. */
  files: Record<string, string>;
}

/** Windows has no files of these names, whatever their extension. */
const DEVICE = /^(con|prn|aux|nul|com\d|lpt\d)$/i;

/** The reader gives these keys a meaning of their own. A tag that is not written stays as it is. */
const UNWRITABLE_KEY = /^(<<|__proto__|\$(env|output|ssm|secret))$/;

/**
 * Gives each resource a key and files of its own, which differ in more than case: many disks do not
 * tell cases apart.
 */
export function layOut(stacks: ImportedStack[], vpcs: Record<string, VpcSpec>): ImportedResource[] {
  const wanted = new Set(
    [...stacks.map(({ name }) => name), ...Object.keys(vpcs)].map((name) => name.toLowerCase()),
  );
  const taken = new Set<string>();
  const keyFor = (name: string, kind: string): string => {
    const isFree = (key: string): boolean =>
      !taken.has(key.toLowerCase()) &&
      (key === name ? !DEVICE.test(key) : !wanted.has(key.toLowerCase()));
    let key = name;
    for (let attempt = 1; !isFree(key); attempt++)
      key = `${name}-${kind}${attempt > 1 ? `-${attempt}` : ""}`;
    taken.add(key.toLowerCase());
    return key;
  };
  const ofStacks = stacks.map((stack) => stackResource(keyFor(stack.name, "stack"), stack));
  const ofVpcs = Object.entries(vpcs).map(
    ([given, { kind, name = given, ...fields }]): ImportedResource => {
      const key = keyFor(given, kind);
      return {
        key,
        spec: { kind, name: name === key ? undefined : name, ...fields, region: undefined },
        notes: [],
        files: {},
      };
    },
  );
  return [...ofVpcs, ...ofStacks];
}

function stackResource(
  key: string,
  { name, fields, template, parameters, policy, notes }: ImportedStack,
): ImportedResource {
  const files: Record<string, string> = {};
  const file = (path: string, text: string | undefined): string | undefined => {
    if (text === undefined) return undefined;
    files[path] = text;
    return path;
  };
  const spec: StackSpec = {
    kind: "stack",
    name: name === key ? undefined : name,
    template: file(
      `templates/${key}.${template.trimStart().startsWith("{") ? "json" : "yaml"}`,
      template,
    ),
    parametersFile: file(`parameters/${key}.json`, parameters),
    stackPolicy: file(`policies/${key}.json`, policy),
    ...fields,
  };
  return { key, spec, notes, files };
}

/**
 * The manifest, with each resource's notes as comments. Any YAML reader finds the same text in its
 * values.
 */
export function manifestText(
  resources: ImportedResource[],
  defaults: { account: string; region: string },
): string {
  const specs = Object.fromEntries(resources.map(({ key, spec }) => [key, spec]));
  const document = new Document(
    { defaults, resources: specs },
    { compat: "yaml-1.1", aliasDuplicateObjects: false },
  );
  visit(document, {
    Pair: (_, { key }) =>
      isScalar(key) && UNWRITABLE_KEY.test(String(key.value)) ? visit.REMOVE : undefined,
    Scalar(_, node) {
      if (typeof node.value === "string" && /[^\w ./:@-]/.test(node.value))
        node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  const notes = new Map(resources.map((resource) => [resource.key, resource.notes]));
  const entries = document.get("resources");
  for (const { key } of isMap(entries) ? entries.items : []) {
    if (!isScalar(key)) continue;
    key.spaceBefore = key.value !== resources[0]?.key;
    key.commentBefore = (notes.get(String(key.value)) ?? []).map((note) => ` ${note}`).join("\n");
  }
  // The reader takes a bare replacement character for a damaged file.
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
    .replaceAll("\uFFFD", "\\uFFFD");
}
