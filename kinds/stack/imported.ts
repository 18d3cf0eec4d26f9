import { badInput } from "../../core/basics/errors.ts";
import { asTextFile } from "../../core/files/text.ts";
import type { Declared } from "../../core/manifest/resource.ts";
import { buildGraph, findCycle } from "../../core/policy/graph.ts";
import type { Reader } from "../../core/ports/kind.ts";
import { load } from "./load.ts";
import type { StackSpec } from "./schema.ts";

// An imported stack as it is written, and as the reader will understand it.

export interface ImportedStack {
  name: string;
  /** The manifest's fields, apart from those that name files. */
  fields: Omit<StackSpec, "kind">;
  template: string;
  /** The parameters' values, apart from the NoEcho ones, whose names are in `kept`. */
  values: Record<string, string>;
  kept: string[];
  policy?: string;
  /** What a person should look at. */
  notes: string[];
  /** Those that a `$output` can read. */
  outputs: Record<string, string>;
  /** The names of the stacks whose exports it imports, as the account shows them. */
  exporters: string[];
  /** The names of the stacks that the reader puts before it, from the templates alone. */
  inferred: string[];
  /** As the reader loads it, with every parameter as text. */
  declared: Declared;
}

export interface LeftOut {
  name: string;
  reason: string;
  /** It could not be read, so the import is not complete. */
  unread?: boolean;
}

type Written = Pick<ImportedStack, "name" | "fields" | "template" | "values" | "kept" | "policy">;

/** In the AWS CLI's form, in which no parameter's name can be taken for a section. */
export function parametersText({
  values,
  kept,
}: Pick<ImportedStack, "values" | "kept">): string | undefined {
  const list = [...Object.keys(values), ...kept]
    .toSorted()
    .map((ParameterKey) =>
      kept.includes(ParameterKey)
        ? { ParameterKey, UsePreviousValue: true }
        : { ParameterKey, ParameterValue: values[ParameterKey] },
    );
  if (list.length === 0) return undefined;
  // The reader takes a bare replacement character for a damaged file.
  return `${JSON.stringify(list, undefined, 2).replaceAll("\uFFFD", "\\uFFFD")}\n`;
}

/**
 * Loads the stack as `plan` will, because one stack that cannot be loaded would stop the whole
 * manifest.
 */
export async function readBack(
  written: Written,
): Promise<Declared & Awaited<ReturnType<typeof load>>> {
  const { name, fields, template, policy } = written;
  const parameters = parametersText(written);
  const files = new Map(Object.entries({ template, parameters, policy }));
  const refuse = (location: string): Promise<never> =>
    Promise.reject(
      badInput("NoSuchFile", `its template names the file ${location}`, "Declare it by hand."),
    );
  const reader: Reader = {
    at: () => name,
    isDefault: () => false,
    readWithDigest: refuse,
    measure: refuse,
    async read(location) {
      const text = files.get(location);
      if (text === undefined) return refuse(location);
      return asTextFile({ location, bytes: Buffer.from(text) });
    },
  };
  const paths = {
    template: "template",
    parametersFile: parameters && "parameters",
    stackPolicy: policy && "policy",
  };
  const loaded = await load({ ...fields, ...paths, kind: "stack", name }, reader);
  return { ...loaded, key: name, at: name };
}

export function inferredAmong(declared: Declared[]): Map<string, string[]> {
  const { waitsFor } = buildGraph(declared, []);
  return new Map(
    declared.map(({ key }, index) => [key, waitsFor[index]!.map((other) => declared[other]!.key)]),
  );
}

/**
 * For each stack's name, those that the reader still puts before it once `replaced` parameters are
 * references. It cannot work out an export's name that is built from one of those.
 */
export async function inferredWithout(
  stacks: ImportedStack[],
  replaced: (stack: ImportedStack) => string[],
): Promise<Map<string, string[]>> {
  const declared = await Promise.all(
    stacks.map(async (stack) => {
      const names = replaced(stack);
      if (names.length === 0) return stack.declared;
      // Any reference hides the value, and this kind adds no dependency of its own.
      const parameters = Object.fromEntries(names.map((name) => [name, { $ssm: name }]));
      return readBack({ ...stack, fields: { ...stack.fields, parameters } });
    }),
  );
  return inferredAmong(declared);
}

/** Updates can leave stacks importing each other's exports, which no order of work satisfies. */
export function circularAmong(found: Pick<ImportedStack, "name" | "declared">[]): LeftOut[] {
  const declared = found.map((stack) => stack.declared);
  const cycle = findCycle(buildGraph(declared, []).waitsFor, declared);
  const reason = `Its imports lead into a circle: ${cycle?.failure.message}`;
  return cycle?.stuck.map((index) => ({ name: found[index]!.name, reason })) ?? [];
}
