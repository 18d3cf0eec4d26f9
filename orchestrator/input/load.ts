import pLimit from "p-limit";
import { badInput, isBadInput, StackhandError } from "../../core/basics/errors.ts";
import { asTextFile, type TextFile } from "../../core/files/text.ts";
import { parseManifest, type Entry } from "../../core/manifest/parse.ts";
import { referencesIn, suppliersIn } from "../../core/manifest/references.ts";
import {
  isAbsent,
  isSensitive,
  type Declared,
  type Loaded,
  type Place,
} from "../../core/manifest/resource.ts";
import { notSet, type Environment } from "../../core/manifest/variables.ts";
import { buildGraph, findCycle } from "../../core/policy/graph.ts";
import { usesNeeding } from "../../core/policy/unset-variables.ts";
import type { Reader } from "../../core/ports/kind.ts";
import type { Files } from "../../core/ports/ports.ts";
import { descriptorOf, kindOf, KINDS } from "../../kinds/registry.ts";

const PARALLEL_READS = 16;

type ReadText = (location: string, beside?: string) => Promise<TextFile>;

/** Reads each file once, so that all resources of a run see the same version of it. */
export function textReader(files: Files): ReadText {
  const seen = new Map<string, Promise<TextFile>>();
  return (location, beside) => {
    const key = JSON.stringify([location, beside]);
    if (!seen.has(key)) seen.set(key, files.read(location, beside).then(asTextFile));
    return seen.get(key)!;
  };
}

/** Reads a resource's files, and checks all that can be checked without the cloud. */
export async function loadResource(
  entry: Entry,
  readText: ReadText,
  manifest?: string,
): Promise<Declared> {
  const locations = new Set(manifest === undefined ? [] : [manifest]);
  const reader: Reader = {
    at: (...path) => entry.at(...path),
    isDefault: (field, name) => entry.isDefault(field, name),
    async read(location, beside) {
      try {
        const file = await readText(location, beside ?? manifest);
        locations.add(file.location);
        return file;
      } catch (error) {
        if (!(error instanceof StackhandError) || error.failure.code !== "NoSuchFile") throw error;
        const field = Object.entries(entry.spec).find(([, value]) => value === location)?.[0];
        throw badInput(
          "NoSuchFile",
          `${beside ?? entry.at(...(field ? [field] : []))}: ${error.message}`,
          error.failure.hint,
        );
      }
    },
  };
  const loaded = await (await kindOf(entry.spec.kind)).load(entry.spec, reader);
  if (!isAbsent(loaded)) assertSecretsSafe(loaded, entry);
  return { ...loaded, key: entry.key, at: entry.at(), files: [...locations] };
}

function assertSecretsSafe(loaded: Loaded, entry: Entry): void {
  const exposed = referencesIn(loaded.spec).find(
    ({ source, path }) => source === "$secret" && !isSensitive(loaded, path),
  );
  if (exposed) {
    const message = `${entry.at(...exposed.path)}: ${exposed.path.join(".")} takes a $secret, but anyone could read it back`;
    throw badInput(
      "SecretNotAllowed",
      message,
      "Declare the parameter NoEcho (in Azure, securestring) in the template.",
    );
  }
  const empty = entry.emptyVariables.find(
    ({ path }) => isSensitive(loaded, path) && !loaded.fromFile?.includes(String(path[1])),
  );
  if (empty) {
    const message = `${entry.at(...empty.path)}: the variable ${empty.name} is empty, and would erase the secret ${empty.path[1]}`;
    throw badInput(
      "EnvNotSet",
      message,
      'CI gives empty text for a secret that it lacks. Set it, or write "" if that is meant.',
    );
  }
}

/** Reads as much of a resource as its unset variables allow, and notes what they rule out. */
async function loadDespiteUnset(
  entry: Entry,
  readText: ReadText,
  manifest: string,
): Promise<Declared> {
  const { spec } = entry;
  const whole = await loadResource(entry, readText, manifest).catch((error: unknown) => {
    if (!isBadInput(error)) throw error;
  });
  const resource = whole ?? (await loadOutline(entry, readText, manifest));
  const unused = [...(resource.unusedDefaults ?? []), ...(resource.fromFile ?? [])];
  const needed = entry.unsetVariables.filter(
    ({ path: [field, name] }) => field !== "parameters" || !unused.includes(String(name)),
  );
  if (needed.length === 0) return loadResource(entry, readText, manifest);
  const unset: Declared["unset"] = {};
  for (const { name, path } of needed) {
    const uses = usesNeeding(String(path[0]), descriptorOf(spec).scopeFields, whole !== undefined);
    for (const use of uses) unset[use] ??= notSet(entry.at(...path), name).failure;
  }
  return { ...resource, unset, outputNames: unset.read ? undefined : resource.outputNames };
}

/** What a kind makes of a resource that is absent: enough to find it, order it and delete it. */
async function loadOutline(entry: Entry, readText: ReadText, manifest: string): Promise<Declared> {
  const { state, parameters, dependsOn = [] } = entry.spec;
  const spec = {
    ...entry.spec,
    ...(parameters && { parameters: {} }),
    state: "absent" as const,
    dependsOn: [...dependsOn, ...suppliersIn(entry.spec)],
  };
  const outline = await loadResource({ ...entry, spec }, readText, manifest);
  return { ...outline, spec: { ...outline.spec, state }, unusedDefaults: undefined };
}

export async function loadManifest(
  location: string,
  files: Files,
  environment: Environment,
): Promise<Declared[]> {
  const readText = textReader(files);
  const file = await readText(location);
  const limit = pLimit(PARALLEL_READS);
  const entries = parseManifest(file, environment, KINDS);
  const loads = entries.map((entry) => {
    const load = entry.unsetVariables.length > 0 ? loadDespiteUnset : loadResource;
    return limit(() => load(entry, readText, file.location));
  });
  // The first problem in the file, not the first to be found.
  const resources = (await Promise.allSettled(loads)).map((load) => {
    if (load.status === "rejected") throw load.reason;
    return load.value;
  });
  assertDefaultsUsed(entries, resources);
  return resources;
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
  const [failure = findCycle(waitsFor, resources)?.failure] = twins.values();
  if (failure) throw new StackhandError(failure);
}
