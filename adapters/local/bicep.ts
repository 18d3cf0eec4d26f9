import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { dirname, join, relative, resolve, sep } from "node:path";
import { promisify } from "node:util";
import pLimit from "p-limit";
import { digest } from "../../core/basics/digest.ts";
import { badInput, combined } from "../../core/basics/errors.ts";
import { isBicep } from "../../core/files/bicep.ts";
import { isUrl } from "../../core/files/s3-url.ts";
import type { Files } from "../../core/ports/ports.ts";
import { MASK } from "../../core/secrets/redact.ts";
import { sourcesOf } from "./bicep-sources.ts";

interface Surroundings {
  cwd: string;
  env: Record<string, string | undefined>;
  interrupt: AbortSignal;
}

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;
const DIAGNOSTIC = /^(?:ERROR: |WARNING: )?(.+?)\((\d+),\d+\) : Error (.*)$/gm;
const HOW_TO_GET =
  "Run `az bicep install`, or put `bicep` on the PATH: https://aka.ms/bicep-install.";

/** The ways to run the compiler, in the order in which they are tried. */
function commandsFor(path: string, { env }: Surroundings): [program: string, args: string[]][] {
  const verb = /\.bicepparam$/i.test(path) ? "build-params" : "build";
  const home = env.HOME ?? env.USERPROFILE;
  const settings = env.AZURE_CONFIG_DIR ?? (home && join(home, ".azure"));
  // Starting the copy that `az` keeps is quicker than starting `az`, and needs no shell on Windows.
  const programs = ["bicep", ...(settings ? [join(settings, "bin", "bicep")] : [])];
  return [
    ...programs.map((program): [string, string[]] => [program, [verb, path, "--stdout"]]),
    ["az", ["bicep", verb, "--file", path, "--stdout"]],
  ];
}

function compileError(path: string, said: string, cwd: string): Error {
  const shown = (file: string): string => relative(cwd, file).replaceAll(sep, "/");
  const [first, ...others] = [...said.matchAll(DIAGNOSTIC)].map(
    ([, file = "", line, text = ""]) => {
      // The compiler names a value by its type, which is the value itself, and it may be a secret.
      const problem = /\.bicepparam$/i.test(file)
        ? text.replace(/(type )"'.*?'"(?=\.|$)/g, `$1${MASK}`)
        : text;
      const hint = text.startsWith("BCP258")
        ? "Assign each one there. For one that the manifest gives, any valid value will do: the manifest's wins."
        : "Correct the file.";
      return badInput("InvalidBicep", `${shown(file)}:${line}: ${problem.trim()}`, hint).failure;
    },
  );
  if (first) return combined([first, ...others]);
  const reason = said.trim().split("\n")[0];
  return badInput(
    "BicepFailed",
    `${shown(path)}: the compiler failed: ${reason}`,
    `Check that it runs by itself. ${HOW_TO_GET}`,
  );
}

async function runCompiler(path: string, around: Surroundings): Promise<string> {
  const { cwd, env, interrupt: signal } = around;
  for (const [program, args] of commandsFor(path, around)) {
    try {
      const { stdout } = await promisify(execFile)(program, args, {
        env,
        signal,
        maxBuffer: MAX_OUTPUT_BYTES,
      });
      // `az` may first say that it is installing the compiler.
      const json = stdout.slice(Math.max(0, stdout.search(/^\{/m)));
      return args.includes("build")
        ? json
        : (JSON.parse(json) as { parametersJson: string }).parametersJson;
    } catch (error) {
      const { code, stderr, name } = error as NodeJS.ErrnoException & { stderr?: string };
      if (code !== "ENOENT") throw compileError(path, stderr || String(code ?? name), cwd);
    }
  }
  throw badInput(
    "NoBicep",
    `${relative(cwd, path)} needs the Bicep compiler, and neither bicep nor az was found`,
    HOW_TO_GET,
  );
}

function readCached(entry: string, sources: string): string | undefined {
  try {
    const cached = JSON.parse(readFileSync(entry, "utf8")) as { sources: string; json: string };
    return cached.sources === sources ? cached.json : undefined;
  } catch {
    return undefined;
  }
}

function writeCached(entry: string, sources: string, json: string): void {
  try {
    const draft = `${entry}.${randomUUID()}`;
    mkdirSync(dirname(entry), { recursive: true });
    writeFileSync(draft, JSON.stringify({ sources, json }), { mode: 0o600 });
    renameSync(draft, entry);
  } catch {
    // A checkout that cannot be written to only costs the next run a compilation.
  }
}

/**
 * Gives the JSON of a Bicep file or parameter file, by the user's own compiler. Each file's latest
 * result is kept under `home`, until its sources change.
 */
export function bicepCompiler(
  home: string,
  around: Surroundings,
): (path: string) => Promise<Uint8Array> {
  const limit = pLimit(availableParallelism());
  const results = new Map<string, Promise<Uint8Array>>();
  const compile = async (path: string): Promise<Uint8Array> => {
    const entry = join(home, "bicep", `${digest(relative(home, path))}.json`);
    const { digest: sources, empty } = sourcesOf(path);
    // The compiler would make a template of it, and one that drops every resource.
    if (empty[0])
      throw badInput(
        "EmptyFile",
        `${relative(around.cwd, empty[0])} is empty`,
        "Restore the file. If it is meant to declare nothing, say so in a comment.",
      );
    const cached = sources && readCached(entry, sources);
    const json = cached ?? (await runCompiler(path, around));
    // A file that was saved meanwhile may or may not be in the result.
    if (sources && !cached && sources === sourcesOf(path).digest) writeCached(entry, sources, json);
    return Buffer.from(json);
  };
  return (path) => {
    if (!results.has(path)) results.set(path, limit(compile, path));
    return results.get(path)!;
  };
}

/** Local files, with each Bicep file read as its JSON. */
export function withBicepCompiled(files: Files, home: string, around: Surroundings): Files {
  const compile = bicepCompiler(home, around);
  return {
    ...files,
    async read(location, beside) {
      const file = await files.read(location, beside);
      if (!isBicep(file.location) || isUrl(file.location)) return file;
      return { ...file, bytes: await compile(resolve(around.cwd, file.location)) };
    },
  };
}
