import { execFile } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const SOURCES = [
  "core",
  "kinds",
  "orchestrator",
  "adapters",
  "functions",
  "statemachines",
  "events",
  "infra",
  "cli",
  "scripts",
];

const changedAt = (path: string): number =>
  statSync(join(ROOT, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** These tests run the built CLI and bundles, which must not be older than the source. */
export async function buildOnce(): Promise<void> {
  const sources = SOURCES.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((file) => join(folder, String(file))),
  );
  const built = Math.min(...["dist/cli.js", "dist/functions.zip", "dist/cdk.js"].map(changedAt));
  if (sources.some((path) => changedAt(path) > built))
    await promisify(execFile)(process.execPath, ["--import", "tsx", "scripts/build.ts", "--keep"], {
      cwd: ROOT,
    });
}
