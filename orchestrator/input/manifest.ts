import pLimit from "p-limit";
import { badInput, combined, locatedAt, Problems } from "../../core/basics/errors.ts";
import type { Document } from "../../core/files/document.ts";
import {
  parseManifest,
  plainEntry,
  readManifestDocument,
  type Entry,
} from "../../core/manifest/parse.ts";
import { suppliersIn } from "../../core/manifest/references.ts";
import { isAbsent, type Declared, type Place } from "../../core/manifest/resource.ts";
import { filesNamedIn, type Environment } from "../../core/manifest/variables.ts";
import { buildGraph, findCycle, isNamedBy } from "../../core/policy/graph.ts";
import type { Workstation } from "../../core/ports/kind.ts";
import type { Files } from "../../core/ports/ports.ts";
import { DECLARABLE, descriptorOf, GROUPS } from "../../kinds/registry.ts";
import { loadGroup } from "./groups.ts";
import { loadEntry } from "./load.ts";
import { SharedReads } from "./shared-reads.ts";

const PARALLEL_READS = 16;

/** What only the CLI has. */
export interface Local {
  environment?: Environment;
  workstation?: Workstation;
}

/** Reads a manifest and all that it names, and throws with every problem that it finds. */
export async function loadManifest(
  location: string,
  files: Files,
  { environment, workstation }: Local = {},
): Promise<Declared[]> {
  const reads = new SharedReads(files);
  const file = await reads.text(location);
  const document = readManifestDocument(file, DECLARABLE);
  const named = await readNamedFiles(document, file.location, reads);
  const texts = new Map(named.map(({ path, text }) => [path, text]));
  const problems = new Problems();
  const entries = parseManifest(document, { environment, files: texts }, DECLARABLE, problems);
  const limit = pLimit(PARALLEL_READS);
  const loads = entries.map((entry) =>
    limit(async () => {
      const isGroup = Object.hasOwn(GROUPS, entry.spec.kind);
      const resources = isGroup
        ? await loadGroup(entry, reads, file.location, workstation)
        : [await loadEntry(entry, reads, file.location)];
      return resources.map((resource) => ({ entry, resource }));
    }),
  );
  const loaded = (await problems.settle(loads)).flat();
  const keys = loaded.map(({ resource }) => resource.key);
  const resources = loaded.map(({ resource }) => ({
    ...withGroupsNamed(resource, keys),
    files: [...(resource.files ?? []), ...named.map((one) => one.location)],
  }));
  if (problems.any) {
    const declared = Object.keys((document.value as { resources: object }).resources);
    const broken = declared.filter((name) => !keys.some((key) => isNamedBy([name], key)));
    problems.attempt(() => checkTogether(withoutNeeding(resources, broken)));
  }
  problems.assertNone();
  assertDefaultsUsed(
    loaded.map(({ entry }) => entry),
    resources,
  );
  return resources;
}

async function readNamedFiles(
  document: Document,
  manifest: string,
  reads: SharedReads,
): Promise<{ path: string; location: string; text: string }[]> {
  const problems = new Problems();
  const reading = filesNamedIn(document.value).map(async ([path, place]) => ({
    ...(await locatedAt(document.at(place), reads.text(path, manifest))),
    path,
  }));
  const named = await problems.settle(reading);
  problems.assertNone();
  return named;
}

/** A `dependsOn` that names a group means all of its members. */
function withGroupsNamed(resource: Declared, keys: string[]): Declared {
  const { spec } = resource;
  if (!spec.dependsOn || !keys.some((key) => key.includes("/"))) return resource;
  const dependsOn = spec.dependsOn.flatMap((name) => {
    const members = keys.filter((key) => isNamedBy([name], key));
    return members.length > 0 ? members : name;
  });
  return { ...resource, spec: { ...spec, dependsOn } };
}

/** What needs a resource that could not be read would only repeat that problem. */
function withoutNeeding(resources: Declared[], broken: string[]): Declared[] {
  const needing = resources.filter(({ spec }) =>
    [...(spec.dependsOn ?? []), ...suppliersIn(spec)].some((key) => isNamedBy(broken, key)),
  );
  if (needing.length === 0) return resources;
  return withoutNeeding(
    resources.filter((resource) => !needing.includes(resource)),
    needing.map(({ key }) => key),
  );
}

/**
 * A parameter in `defaults` goes only to the templates that declare it. If none does, it is
 * misspelt.
 */
function assertDefaultsUsed(entries: Entry[], resources: Declared[]): void {
  const takers = resources.filter(
    (resource) => resource.spec.parameters && (resource.unusedDefaults || !isAbsent(resource)),
  );
  const [first] = takers;
  const stray = first?.unusedDefaults?.find((name) =>
    takers.every(({ unusedDefaults }) => unusedDefaults?.includes(name)),
  );
  if (stray === undefined) return;
  const at = entries[resources.indexOf(first!)]?.at("parameters", stray);
  const hint = "Correct its spelling, or remove it from `defaults`.";
  throw badInput("UnknownParameter", `${at}: no template has the parameter "${stray}"`, hint);
}

/**
 * Checks resources against each other by where they say that they live, which needs no credentials.
 */
export function checkTogether(resources: Declared[]): void {
  const places = resources.map(({ spec, unset }): Place | undefined => {
    if (unset?.locate) return undefined;
    const fields = new Map(Object.entries(spec));
    return {
      scope: JSON.stringify(descriptorOf(spec).scopeFields.map((field) => fields.get(field))),
      name: spec.name,
    };
  });
  const { waitsFor, twins } = buildGraph(resources, places);
  const [first, ...others] = [
    ...twins.values(),
    findCycle(waitsFor, resources)?.failure ?? [],
  ].flat();
  if (first) throw combined([first, ...others]);
}

/** Reads a cloud assembly in place of a manifest. Its stacks' keys are their ids. */
export function loadAssembly(
  folder: string,
  files: Files,
  workstation: Workstation,
): Promise<Declared[]> {
  const entry = plainEntry("", { kind: "cdk", name: "", assembly: folder }, folder);
  return loadGroup(entry, new SharedReads(files), undefined, workstation);
}
