import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { dirname, join, relative, resolve, sep } from "node:path";
import { promisify } from "node:util";
import pLimit from "p-limit";
import { digest } from "../../core/basics/digest.ts";
import { badInput, combined } from "../../core/basics/errors.ts";
import { isBicep } from "../../core/files/bicep.ts";
import { isUrl } from "../../core/files/s3-url.ts";
import type { Files } from "../../core/ports/ports.ts";
import { secureTextsIn, withoutValues } from "./bicep-secrets.ts";
import { sourcesOf } from "./bicep-sources.ts";

interface Surroundings {
  cwd: string;
  env: Record<string, string | undefined>;
  interrupt: AbortSignal;
}

export interface Compilation {
  bytes: Uint8Array;
  /** What it gives to secure parameters. */
  secureTexts: string[];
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
  const isParameters = /\.bicepparam$/i;
  const { loadsHidden } = sourcesOf(path);
  const safe = (file: string, text: string): string =>
    loadsHidden || isParameters.test(file) ? withoutValues(text) : text;
  const [first, ...others] = [...said.matchAll(DIAGNOSTIC)].map(
    ([, file = "", line, text = ""]) => {
      const problem = safe(file, text.trim());
      const hint = text.startsWith("BCP258")
        ? "Assign each one there. For one that the manifest gives, any valid value will do: the manifest's wins."
        : "Correct the file.";
      return badInput("InvalidBicep", `${shown(file)}:${line}: ${problem}`, hint).failure;
    },
  );
  if (first) return combined([first, ...others]);
  const reason = safe(path, said.trim().split("\n")[0]!);
  return badInput(
    "BicepFailed",
    `${shown(path)}: the compiler failed: ${reason}`,
    `Check that it runs by itself. ${HOW_TO_GET}`,
  );
}

function compilationOf(output: string, isTemplate: boolean): Compilation {
  const parsed = JSON.parse(output) as { parametersJson: string; templateJson?: string | null };
  if (isTemplate) return { bytes: Buffer.from(output), secureTexts: secureTextsIn(parsed) };
  const { parametersJson, templateJson } = parsed;
  return {
    bytes: Buffer.from(parametersJson),
    secureTexts: secureTextsIn(JSON.parse(templateJson ?? "null"), JSON.parse(parametersJson)),
  };
}

async function runCompiler(path: string, around: Surroundings): Promise<Compilation> {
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
      return compilationOf(json, args.includes("build"));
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
    const cached = JSON.parse(readFileSync(entry, "utf8")) as { sources: string; plain?: string };
    return cached.sources === sources ? cached.plain : undefined;
  } catch {
    return undefined;
  }
}

/** Without `plain`, it only drops what was kept before. */
function writeCached(entry: string, sources: string | undefined, plain: string | undefined): void {
  try {
    if (plain === undefined) return rmSync(entry, { force: true });
    const draft = `${entry}.${randomUUID()}`;
    mkdirSync(dirname(entry), { recursive: true });
    writeFileSync(draft, JSON.stringify({ sources, plain }), { mode: 0o600 });
    renameSync(draft, entry);
  } catch {
    // A checkout that cannot be written to only costs the next run a compilation.
  }
}

/**
 * Gives the JSON of a Bicep file or parameter file, by the user's own compiler. Each file's latest
 * result is kept under `home`, until its sources change, unless it may hold a secret.
 */
export function bicepCompiler(
  home: string,
  around: Surroundings,
): (path: string) => Promise<Compilation> {
  const limit = pLimit(availableParallelism());
  const results = new Map<string, Promise<Compilation>>();
  const compile = async (path: string): Promise<Compilation> => {
    const entry = join(home, "bicep", `${digest(relative(home, path))}.json`);
    const { digest: sources, empty, loadsHidden } = sourcesOf(path);
    // The compiler would make a template of it, and one that drops every resource.
    if (empty[0])
      throw badInput(
        "EmptyFile",
        `${relative(around.cwd, empty[0])} is empty`,
        "Restore the file. If it is meant to declare nothing, say so in a comment.",
      );
    const cached = sources && readCached(entry, sources);
    if (cached) return { bytes: Buffer.from(cached), secureTexts: [] };
    const result = await runCompiler(path, around);
    const isPlain = !loadsHidden && result.secureTexts.length === 0;
    // A file that was saved meanwhile may or may not be in the result.
    const keeps = isPlain && sources !== undefined && sources === sourcesOf(path).digest;
    writeCached(entry, sources, keeps ? Buffer.from(result.bytes).toString() : undefined);
    return result;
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
      return { ...file, bytes: (await compile(resolve(around.cwd, file.location))).bytes };
    },
  };
}
