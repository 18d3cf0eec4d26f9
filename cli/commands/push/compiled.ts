import { join, relative } from "node:path";
import { sourcesOf } from "../../../adapters/local/bicep-sources.ts";
import { bicepCompiler } from "../../../adapters/local/bicep.ts";
import { badInput } from "../../../core/basics/errors.ts";
import { isBicep } from "../../../core/files/bicep.ts";
import type { Host } from "../../host.ts";

/**
 * An installation has no compiler, so a Bicep file that a manifest names is uploaded as its JSON,
 * under its own name. Whatever else uploads the source then replaces that, and nothing stale is
 * left to be deployed.
 */
export class Compiled {
  readonly #results = new Map<string, Uint8Array>();
  readonly #compile: (path: string) => Promise<Uint8Array>;
  readonly #cwd: string;

  constructor(root: string, host: Host) {
    this.#compile = bicepCompiler(join(root, ".stackhand"), host);
    this.#cwd = host.cwd;
  }

  /** For a file that a manifest names. Undefined if it is not Bicep. */
  async add(path: string): Promise<Uint8Array | undefined> {
    if (!isBicep(path)) return undefined;
    if (sourcesOf(path).readsEnvironment) {
      throw badInput(
        "InvalidBicep",
        `${relative(this.#cwd, path)} reads environment variables, whose values would be stored in the bucket`,
        "Give those parameters in the manifest, with $ssm or $secret.",
      );
    }
    this.#results.set(path, await this.#compile(path));
    return this.get(path);
  }

  get(path: string): Uint8Array | undefined {
    return this.#results.get(path);
  }
}
