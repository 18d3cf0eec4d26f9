import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

export interface Ran {
  code: number;
  stdout: string;
  stderr: string;
}

/** A temporary project folder, in which the built CLI runs with this environment. */
export function createProject(env: Record<string, string | undefined>) {
  const dir = mkdtempSync(join(tmpdir(), "stackhand site "));
  const children = new Set<ChildProcess>();
  const project = {
    dir,

    /** Writes files into the project folder. What is not text is written as JSON. */
    write(files: Record<string, unknown>): void {
      for (const [name, content] of Object.entries(files)) {
        mkdirSync(dirname(join(dir, name)), { recursive: true });
        writeFileSync(
          join(dir, name),
          typeof content === "string" ? content : JSON.stringify(content, undefined, 1),
        );
      }
    },

    read: (name: string): string => readFileSync(join(dir, name), "utf8"),

    edit(name: string, before: string, after: string): void {
      if (!project.read(name).includes(before)) throw new Error(`${name} has no ${before}`);
      project.write({ [name]: project.read(name).replace(before, after) });
    },

    /** Runs the built CLI in the project folder. `onOutput` sees both streams as they come. */
    async cli(
      args: string[],
      onOutput?: (text: string, child: ChildProcess) => void,
    ): Promise<Ran> {
      const child = spawn(process.execPath, [CLI, ...args], {
        cwd: dir,
        env,
        timeout: 120_000,
        stdio: ["ignore", "pipe", "pipe"],
      });
      const ran = { stdout: "", stderr: "" };
      children.add(child);
      for (const stream of ["stdout", "stderr"] as const) {
        child[stream].setEncoding("utf8").on("data", (text: string) => {
          ran[stream] += text;
          onOutput?.(text, child);
        });
      }
      const [code] = (await once(child, "close")) as [number];
      children.delete(child);
      return { ...ran, code };
    },

    /** Runs a command with --json, and gives its document with `code`, `stdout` and `stderr`. */
    async json(...args: string[]) {
      const ran = await project.cli([...args, "--json"]);
      return { ...JSON.parse(ran.stdout), ...ran };
    },

    remove(): void {
      for (const child of children) child.kill("SIGKILL");
      rmSync(dir, { recursive: true, force: true });
    },
  };
  return project;
}
