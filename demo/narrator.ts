import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { styleText } from "node:util";
import type { Site } from "../testkit/emulated/site.ts";

const FILES = fileURLToPath(new URL("files", import.meta.url));

/** Does each step of the demo in the open, in a copy of demo/files. */
export class Narrator {
  readonly #site: Site;

  constructor(site: Site) {
    this.#site = site;
    cpSync(FILES, site.dir, { recursive: true });
  }

  heading(text: string): void {
    console.log(`\n${styleText("bold", `== ${text}`)}`);
  }

  say(text: string): void {
    console.log(`\n${styleText("dim", `# ${text}`)}`);
  }

  /** Runs the CLI, checks its exit code, and returns what it printed. */
  async command(line: string, exitCode = 0): Promise<string> {
    console.log(styleText("cyan", `$ stackhand ${line}`));
    const { code, stdout } = await this.#site.cli(line.split(" "), (text) =>
      process.stdout.write(text),
    );
    assert.equal(code, exitCode, `stackhand ${line} exited with ${code}`);
    return stdout;
  }

  edit(file: string, before: string, after: string): void {
    this.#site.edit(file, before, after);
    console.log(`${file}: ${before} -> ${after}`);
  }
}
