import { isMap } from "../../core/basics/digest.ts";
import { badInput, locatedAt } from "../../core/basics/errors.ts";
import type { Document, Path } from "../../core/files/document.ts";
import { assertNamesUsable, limitFields, matches } from "../../core/manifest/environments.ts";
import { parseWith } from "../../core/manifest/issues.ts";
import { includedSchema, manifestSchema, readManifestDocument } from "../../core/manifest/parse.ts";
import { suggest } from "../../core/manifest/spellings.ts";
import { DECLARABLE } from "../../kinds/registry.ts";
import type { SharedReads } from "./shared-reads.ts";

type Fields = Record<string, unknown>;

/** A resource as it is written, before it is copied to any target. */
export interface Written {
  key: string;
  fields: Fields;
  /** The file that it is in. */
  file: string;
  at: (path: Path) => string;
  environments?: string[];
  regions?: string[];
}

/** A manifest with what it includes. */
export interface Outline {
  location: string;
  at: (path: Path) => string;
  defaults: Fields;
  /** Undefined in a manifest that takes no placeholders. */
  variables?: Fields;
  environments: Record<string, Fields>;
  resources: Written[];
}

export function needsExpanding({ value }: Document): boolean {
  return (
    isMap(value) && ["variables", "environments", "include"].some((section) => section in value)
  );
}

function writtenIn(
  resources: Record<string, Fields>,
  { at }: Document,
  file: string,
  names: string[],
): Written[] {
  return Object.entries(resources).map(([key, given]) => {
    const { environments: _environments, regions: _regions, ...fields } = given;
    const limits = parseWith(limitFields, given, (path) => at(["resources", key, ...path]));
    const stray = limits.environments?.find(
      (name) =>
        !names.some((other) => name === other || matches(name, other) || matches(other, name)),
    );
    if (stray !== undefined) {
      const message = `${at(["resources", key, "environments"])}: there is no environment "${stray}"`;
      throw badInput("UnknownEnvironment", message, suggest(stray, names));
    }
    return { key, fields, file, at, ...limits };
  });
}

export async function outlineOf(
  document: Document,
  location: string,
  reads: SharedReads,
): Promise<Outline> {
  const { at } = document;
  const given = document.value as Fields;
  const {
    defaults,
    variables,
    environments,
    include = [],
    resources,
  } = parseWith(manifestSchema, { ...(given.include ? { resources: {} } : {}), ...given }, at);
  const names = Object.keys(environments ?? {});
  assertNamesUsable(names, at);
  const included = include.map(async (path, index) => {
    const file = await locatedAt(at(["include", index]), reads.text(path, location));
    const part = readManifestDocument(file, DECLARABLE);
    return writtenIn(
      parseWith(includedSchema, part.value, part.at).resources,
      part,
      file.location,
      names,
    );
  });
  const all = [
    ...writtenIn(resources, document, location, names),
    ...(await Promise.all(included)).flat(),
  ];
  const first = new Map<string, Written>();
  for (const resource of all) {
    const { key } = resource;
    const other = first.get(key)?.at(["resources", key]);
    if (other)
      throw badInput(
        "DeclaredTwice",
        `${resource.at(["resources", key])}: the key ${key} is also at ${other}`,
        "Rename one of them.",
      );
    first.set(key, resource);
  }
  return {
    location,
    at,
    defaults: defaults ?? {},
    variables:
      variables === undefined && environments === undefined ? undefined : (variables ?? {}),
    environments: Object.fromEntries(names.map((name) => [name, environments?.[name] ?? {}])),
    resources: all,
  };
}
