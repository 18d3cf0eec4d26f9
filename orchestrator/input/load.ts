import pLimit from "p-limit";
import { badInput, StackhandError } from "../../core/basics/errors.ts";
import type { Reader } from "../../core/ports/kind.ts";
import { parseManifest, type Entry, type Environment } from "../../core/manifest/parse.ts";
import type { Files, TextFile } from "../../core/ports/ports.ts";
import { linksIn } from "../../core/manifest/references.ts";
import type { Declared } from "../../core/runs/request.ts";
import { kindOf } from "../../kinds/registry.ts";

const PARALLEL_READS = 16;

/** Reads each file once, so that all resources of a run see the same version of it. */
export function pinFiles(files: Files): Files & { seen: Map<string, Promise<TextFile>> } {
  const seen = new Map<string, Promise<TextFile>>();
  return {
    seen,
    read(location, beside) {
      const key = JSON.stringify([location, beside]);
      if (!seen.has(key)) seen.set(key, files.read(location, beside));
      return seen.get(key)!;
    },
  };
}

/** Reads a resource's files, and checks all that can be checked without the cloud. */
export async function loadResource(entry: Entry, files: Files, manifest?: string): Promise<Declared> {
  const locations = new Set(manifest === undefined ? [] : [manifest]);
  const reader: Reader = {
    at: (...path) => entry.at(...path),
    isDefault: (field, name) => entry.isDefault(field, name),
    async read(location, beside) {
      try {
        const file = await files.read(location, beside ?? manifest);
        locations.add(file.location);
        return file;
      } catch (error) {
        if (!(error instanceof StackhandError) || error.failure.code !== "NoSuchFile") throw error;
        const field = Object.entries(entry.spec).find(([, value]) => value === location)?.[0];
        throw badInput("NoSuchFile", `${beside ?? entry.at(...(field ? [field] : []))}: ${error.message}`, error.failure.hint);
      }
    },
  };
  const loaded = await (await kindOf(entry.spec.kind)).load(entry.spec, reader);
  const exposed = linksIn(loaded.spec).find(
    ({ source, path }) => source === "$secret" && !loaded.sensitive?.includes(String(path[1])),
  );
  if (exposed && loaded.spec.state !== "absent") {
    const message = `${entry.at(...exposed.path)}: ${exposed.path.join(".")} takes a $secret, but anyone could read it back`;
    throw badInput("SecretNotAllowed", message, "Declare the parameter NoEcho (in Azure, securestring) in the template.");
  }
  const takesSecret = (name: string): boolean => loaded.sensitive?.includes(name) === true && !loaded.fromFile?.includes(name);
  const empty = entry.emptyVariables.find(({ path }) => path[0] === "parameters" && takesSecret(String(path[1])));
  if (empty && loaded.spec.state !== "absent") {
    const message = `${entry.at(...empty.path)}: the variable ${empty.name} is empty, and would erase the secret ${empty.path[1]}`;
    throw badInput("EnvNotSet", message, 'CI gives empty text for a secret that it lacks. Set it, or write "" if that is meant.');
  }
  return { ...loaded, key: entry.key, at: entry.at(), files: [...locations] };
}

export async function loadManifest(location: string, files: Files, environment: Environment): Promise<Declared[]> {
  const pinned = pinFiles(files);
  const file = await pinned.read(location);
  const limit = pLimit(PARALLEL_READS);
  const entries = parseManifest(file, environment);
  const loads = entries.map((entry) => limit(() => loadResource(entry, pinned, file.location)));
  // The first problem in the file, not the first to be found.
  const resources = (await Promise.allSettled(loads)).map((load) => {
    if (load.status === "rejected") throw load.reason;
    return load.value;
  });
  assertDefaultsUsed(entries, resources);
  return resources;
}

/** A parameter in `defaults` goes only to the templates that declare it. If none does, it is misspelt. */
function assertDefaultsUsed(entries: Entry[], resources: Declared[]): void {
  const takers = resources.filter(
    ({ spec, unusedDefaults }) => "parameters" in spec && (unusedDefaults || spec.state !== "absent"),
  );
  const [first] = takers;
  const stray = first?.unusedDefaults?.find((name) => takers.every(({ unusedDefaults }) => unusedDefaults?.includes(name)));
  if (stray === undefined) return;
  const at = entries[resources.indexOf(first!)]?.at("parameters", stray);
  const hint = "Correct its spelling, or remove it from `defaults`.";
  throw badInput("UnknownParameter", `${at}: no template has the parameter "${stray}"`, hint);
}
