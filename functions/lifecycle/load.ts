import pLimit from "p-limit";
import { badInput, StackhandError } from "../../core/errors.ts";
import type { Reader } from "../../core/kind.ts";
import { parseManifest, type Entry, type Environment } from "../../core/manifest/parse.ts";
import type { Files, TextFile } from "../../core/ports.ts";
import { linksIn } from "../../core/references.ts";
import type { Declared } from "../../core/request.ts";
import { kindOf } from "./kinds.ts";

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
  const reader: Reader = {
    at: (...path) => entry.at(...path),
    sharedParameters: entry.sharedParameters,
    async read(location, beside) {
      try {
        return await files.read(location, beside ?? manifest);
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
  return { ...loaded, key: entry.key, at: entry.at() };
}

export async function loadManifest(location: string, files: Files, environment: Environment): Promise<Declared[]> {
  const pinned = pinFiles(files);
  const file = await pinned.read(location);
  const limit = pLimit(PARALLEL_READS);
  const loads = parseManifest(file, environment).map((entry) => limit(() => loadResource(entry, pinned, file.location)));
  // The first problem in the file, not the first to be found.
  return (await Promise.allSettled(loads)).map((load) => {
    if (load.status === "rejected") throw load.reason;
    return load.value;
  });
}
