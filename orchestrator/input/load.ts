import pLimit from "p-limit";
import { badInput, StackhandError } from "../../core/basics/errors.ts";
import { asTextFile, type TextFile } from "../../core/files/text.ts";
import { parseManifest, type Entry, type Environment } from "../../core/manifest/parse.ts";
import { referencesIn } from "../../core/manifest/references.ts";
import {
  isAbsent,
  isSensitive,
  type Declared,
  type Loaded,
  type Place,
} from "../../core/manifest/resource.ts";
import { buildGraph, findCycle } from "../../core/policy/graph.ts";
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

export async function loadManifest(
  location: string,
  files: Files,
  environment: Environment,
): Promise<Declared[]> {
  const readText = textReader(files);
  const file = await readText(location);
  const limit = pLimit(PARALLEL_READS);
  const entries = parseManifest(file, environment, KINDS);
  const loads = entries.map((entry) => limit(() => loadResource(entry, readText, file.location)));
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
  const places = resources.map(({ spec }): Place => {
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
