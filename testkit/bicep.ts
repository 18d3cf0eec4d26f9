import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const VERSION = "0.29.47";
const FOLDER = fileURLToPath(new URL(`../.tools/bicep-${VERSION}`, import.meta.url));
const INSTALLERS = ["micromamba", "mamba", "conda"];

function onPath(program: string): boolean {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return folders.some((folder) =>
    ["", ".exe"].some((end) => existsSync(join(folder, program + end))),
  );
}

/** It is renamed into place, so that no one sees half of it, and two installs do no harm. */
async function install(): Promise<void> {
  const installer = INSTALLERS.find(onPath);
  if (!installer)
    throw new Error(
      `The tests need \`bicep\` on the PATH, or one of ${INSTALLERS.join(", ")} to get it.`,
    );
  mkdirSync(dirname(FOLDER), { recursive: true });
  const draft = mkdtempSync(`${FOLDER}-`);
  try {
    const prefix = join(draft, "environment");
    const source = ["--override-channels", "--channel", "conda-forge", `bicep=${VERSION}`];
    await promisify(execFile)(installer, [
      "create",
      "--yes",
      "--quiet",
      "--prefix",
      prefix,
      ...source,
    ]);
    renameSync(prefix, FOLDER);
  } catch (error) {
    if (!existsSync(FOLDER)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/**
 * The settings under which `bicep` is a real compiler: the one on the PATH, or else conda-forge's,
 * which is installed into `.tools/` if it is missing.
 */
export async function bicepEnvironment(): Promise<Record<string, string | undefined>> {
  if (!existsSync(FOLDER) && onPath("bicep")) {
    const needed = Object.entries(process.env).filter(([name]) =>
      /^(PATH$|HOME$|DOTNET_|CONDA_)/.test(name),
    );
    return Object.fromEntries(needed);
  }
  if (!existsSync(FOLDER)) await install();
  return {
    PATH: `${join(FOLDER, "bin")}${delimiter}${process.env.PATH}`,
    CONDA_PREFIX: FOLDER,
    DOTNET_ROOT: join(FOLDER, "lib", "dotnet"),
    // The package was built for an older .NET than the one that comes with it.
    DOTNET_ROLL_FORWARD: "Major",
    DOTNET_CLI_TELEMETRY_OPTOUT: "1",
  };
}
