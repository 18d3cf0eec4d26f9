import { Document, isMap, isPair, isScalar, Scalar, visit } from "yaml";
import { without } from "../../../core/basics/digest.ts";
import {
  inferredWithout,
  parametersText,
  type ImportedStack,
} from "../../../kinds/stack/imported.ts";
import type { StackSpec } from "../../../kinds/stack/schema.ts";
import type { ImportedVpcs } from "../../../kinds/vpc/import.ts";
import type { VpcSpec } from "../../../kinds/vpc/schema.ts";
import { linksOf, type Linkable, type Links } from "./links.ts";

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
export async function layOut(
  stacks: ImportedStack[],
  { vpcs, outputs }: ImportedVpcs,
): Promise<ImportedResource[]> {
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
  const keys = new Map(stacks.map(({ name }) => [name, keyFor(name, "stack")]));
  const ofVpcs = Object.entries(vpcs).map(
    ([given, { kind, name = given, ...fields }]): ImportedResource & Linkable => {
      const key = keyFor(given, kind);
      return {
        key,
        spec: { kind, name: name === key ? undefined : name, ...fields, region: undefined },
        notes: [],
        files: {},
        outputs: outputs[given] ?? {},
      };
    },
  );
  const links = linksOf([
    ...ofVpcs,
    ...stacks.map((stack) => ({ key: keys.get(stack.name)!, outputs: stack.outputs, stack })),
  ]);
  const linksFor = ({ name }: ImportedStack): Links => links.get(keys.get(name)!)!;
  const inferred = await inferredWithout(stacks, (stack) => Object.keys(linksFor(stack).outputs));
  const ofStacks = stacks.map((stack) => {
    const known = inferred.get(stack.name)!.map((name) => keys.get(name));
    const dependsOn = linksFor(stack).exporters.filter((key) => !known.includes(key));
    return stackResource(keys.get(stack.name)!, stack, {
      ...linksFor(stack),
      exporters: dependsOn,
    });
  });
  return [...ofVpcs, ...ofStacks];
}

function stackResource(
  key: string,
  { name, fields, template, values, kept, policy, notes }: ImportedStack,
  links: Links,
): ImportedResource {
  const references = Object.entries(links.outputs).map(
    ([parameter, $output]) => [parameter, { $output }] as const,
  );
  const parameters = parametersText({ values: without(values, Object.keys(links.outputs)), kept });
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
    parameters: references.length > 0 ? Object.fromEntries(references) : undefined,
    dependsOn: links.exporters.length > 0 ? links.exporters : undefined,
    stackPolicy: file(`policies/${key}.json`, policy),
    ...fields,
  };
  return { key, spec, notes: [...notes, ...links.notes], files };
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
    Pair(_, { key }, ancestors) {
      // Ours are at resources.KEY.parameters.NAME. Elsewhere such a key is someone's tag.
      const [, , field] = ancestors.filter(isPair);
      if (isScalar(field?.key) && field.key.value === "parameters") return undefined;
      return isScalar(key) && UNWRITABLE_KEY.test(String(key.value)) ? visit.REMOVE : undefined;
    },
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
