import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { withBicepCompiled } from "../adapters/local/bicep.ts";
import { localFiles } from "../adapters/local/files.ts";
import { isUrl } from "../core/files/s3-url.ts";
import type { Declared } from "../core/manifest/resource.ts";
import type { Aws } from "../core/ports/ports.ts";
import { checkTogether, loadManifest } from "../orchestrator/input/load.ts";
import type { CommonFlags } from "./command.ts";
import { embeddedRunner } from "./engines/embedded-runner.ts";
import type { Listener, Runner } from "./engines/runner.ts";
import type { Host } from "./host.ts";

export const MANIFEST_NAMES = ["stackhand.yaml", "stackhand.yml", "stackhand.json"];

/** The manifest that an argument means: the file itself, or the usual one in a folder. */
export function manifestPath(given: string | undefined, { cwd }: Host): string {
  const found = MANIFEST_NAMES.map((name) => join(given ?? ".", name)).find((path) =>
    existsSync(resolve(cwd, path)),
  );
  return found ?? given ?? MANIFEST_NAMES[0]!;
}

/** The folder of the local ledger. */
export function homeOf(manifest: string, { cwd }: Host): string {
  return resolve(cwd, isUrl(manifest) ? "." : dirname(manifest), ".stackhand");
}

export async function readManifest(
  path: string,
  aws: Aws,
  flags: CommonFlags,
  host: Host,
): Promise<Declared[]> {
  const resources = await loadManifest(
    path,
    withBicepCompiled(localFiles(host.cwd, aws), homeOf(path, host), host),
    flags.remote ? undefined : host.env,
  );
  checkTogether(resources);
  return resources;
}

export async function openRunner(
  home: string,
  writes: boolean,
  aws: Aws,
  flags: CommonFlags,
  host: Host,
  listener: Listener,
): Promise<Runner> {
  if (!flags.remote) return embeddedRunner(home, writes, aws, host, listener);
  return (await import("./engines/remote-runner.ts")).remoteRunner(aws, flags, host, listener);
}
