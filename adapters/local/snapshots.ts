import { createWriteStream, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Artifact } from "../../core/files/artifacts.ts";
import { isUrl } from "../../core/files/s3-url.ts";
import { openPath } from "./artifacts.ts";

/** Copies of local code, so that the last environment of a long run gets what the first one got. */
export class Snapshots {
  readonly #cwd: string;
  readonly #folder = mkdtempSync(join(tmpdir(), "stackhand-code-"));
  readonly #taken = new Map<string, Promise<void>>();

  constructor(cwd: string) {
    this.#cwd = cwd;
  }

  /**
   * The CDK keeps its own assets under their hashes, and an asset manifest must stay beside them.
   */
  async take(artifact: Artifact): Promise<Artifact> {
    const { name, location, isNamedByAnother } = artifact;
    if (isNamedByAnother || isUrl(location) || location.endsWith(".assets.json")) return artifact;
    const copy = join(this.#folder, name);
    const write = async (): Promise<void> =>
      pipeline(await openPath(resolve(this.#cwd, location), artifact), createWriteStream(copy));
    if (!this.#taken.has(name)) this.#taken.set(name, write());
    await this.#taken.get(name);
    return { name, location: copy, needsZip: false, isNamedByAnother: true };
  }

  remove(): void {
    rmSync(this.#folder, { recursive: true, force: true });
  }
}
