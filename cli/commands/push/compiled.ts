import { join, relative } from "node:path";
import { sourcesOf } from "../../../adapters/local/bicep-sources.ts";
import { bicepCompiler, type Compilation } from "../../../adapters/local/bicep.ts";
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
  readonly #compile: (path: string) => Promise<Compilation>;
  readonly #cwd: string;

  constructor(root: string, host: Host) {
    this.#compile = bicepCompiler(join(root, ".stackhand"), host);
    this.#cwd = host.cwd;
  }

  /** For a file that a manifest names. Undefined if it is not Bicep. */
  async add(path: string): Promise<Uint8Array | undefined> {
    if (!isBicep(path)) return undefined;
    const refuse = (problem: string): Error =>
      badInput(
        "InvalidBicep",
        `${relative(this.#cwd, path)} ${problem} would be stored in the bucket`,
        "Give those values as parameters in the manifest, with $ssm or $secret.",
      );
    const { readsEnvironment, loadsFiles, loadsHidden, code } = sourcesOf(path);
    if (readsEnvironment) throw refuse("reads environment variables, whose values");
    if (loadsHidden) throw refuse("loads a dot file, whose content");
    const { bytes, secureTexts } = await this.#compile(path);
    // One that is written out, such as a placeholder, is in the source that is pushed anyway.
    if (loadsFiles && secureTexts.some((text) => !code.includes(`'${text}'`)))
      throw refuse("may load a secure parameter from a file, whose value");
    this.#results.set(path, bytes);
    return bytes;
  }

  get(path: string): Uint8Array | undefined {
    return this.#results.get(path);
  }
}
