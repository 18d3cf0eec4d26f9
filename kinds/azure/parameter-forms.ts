import { isMap } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import { readDocument } from "../../core/files/document.ts";
import type { TextFile } from "../../core/files/text.ts";
import { assertCompiled } from "./compiled.ts";
import { field } from "./ids.ts";
import { parseArmJson } from "./json.ts";
import { section } from "./template.ts";

const CODE = "InvalidParametersFile";

export interface ParameterFile {
  entries: Record<string, unknown>;
  /** It is ARM's own format, in which every entry is wrapped. */
  wrapped: boolean;
}

/** As in the manifest, a bare value keeps its text until its declared type is known. */
function parseYaml(file: TextFile): unknown {
  return readDocument(file, { typed: (path) => path.length > 0 }).value;
}

export function parseParameterFile(file: TextFile): ParameterFile {
  assertCompiled(file, CODE);
  const content = /\.ya?ml$/i.test(file.location) ? parseYaml(file) : parseArmJson(file, CODE);
  const refuse = (problem: string): Error =>
    badInput(
      CODE,
      `${file.location}: ${problem}`,
      "Name an ARM parameter file, or a map from names to values.",
    );
  if (!isMap(content)) throw refuse("this is not a map of parameters");
  const inner = field(content, "parameters");
  const labelled =
    field(content, "$schema") !== undefined || field(content, "contentVersion") !== undefined;
  if (labelled && field(content, "resources") !== undefined)
    throw refuse("this is a template, not a parameter file");
  if (labelled && !isMap(inner)) throw refuse("the file has no `parameters` map");
  const enveloped =
    isMap(inner) && (labelled || (Object.keys(content).length === 1 && !("value" in inner)));
  return enveloped ? { entries: inner, wrapped: labelled } : { entries: content, wrapped: false };
}

/**
 * Tells a bare value from `{ value }` and `{ reference }`. Outside an ARM file, a map whose only
 * key is `value` is a wrapper, unless the parameter takes a map and the wrapper holds none.
 */
export function unwrap(
  entry: unknown,
  type: string | undefined,
  wrapped: boolean,
): { value: unknown; vaulted: boolean } {
  if (!isMap(entry)) return { value: entry, vaulted: false };
  const reference = section(entry, "reference");
  if (field(reference, "keyVault") !== undefined) return { value: reference, vaulted: true };
  const value = field(entry, "value");
  const alone = Object.keys(entry).every((key) => /^(value|metadata|type)$/i.test(key));
  const takesMap = type?.endsWith("object") === true;
  const bare = takesMap && (!isMap(value) || Object.keys(entry).length > 1);
  return {
    value: value !== undefined && (wrapped || (alone && !bare)) ? value : entry,
    vaulted: false,
  };
}
