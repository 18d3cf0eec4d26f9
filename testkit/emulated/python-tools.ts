import { execFile } from "node:child_process";
import { link, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const REQUIREMENTS = fileURLToPath(new URL("requirements.txt", import.meta.url));
const VENV = join(ROOT, ".venv");
const WINDOWS = process.platform === "win32";
const PYTHON = WINDOWS ? join(VENV, "Scripts", "python.exe") : join(VENV, "bin", "python");
/** Written last, so that an interrupted install is never taken for a finished one. */
const STAMP = join(VENV, "installed.txt");
/** Outside the environment, which is emptied while the lock is held. */
const LOCK = join(ROOT, "node_modules", ".python-tools.lock");
const PATIENCE_MS = 10 * 60_000;

/**
 * Makes `.venv` from the pinned requirements if it is missing or out of date, and returns the path
 * of its Python.
 */
export async function pythonTools(): Promise<string> {
  // The path is part of the stamp because a virtual environment breaks when its folder moves.
  const wanted = `${VENV}\n${await readFile(REQUIREMENTS, "utf8")}`;
  if ((await contents(STAMP)) === wanted) return PYTHON;
  await whileLocked(async () => {
    if ((await contents(STAMP)) === wanted) return;
    await rm(STAMP, { force: true });
    await run(process.env.PYTHON ?? (WINDOWS ? "python" : "python3"), [
      "-m",
      "venv",
      "--clear",
      VENV,
    ]);
    await run(PYTHON, [
      "-m",
      "pip",
      "install",
      "--quiet",
      "--disable-pip-version-check",
      "--requirement",
      REQUIREMENTS,
    ]);
    await writeFile(STAMP, wanted);
  });
  return PYTHON;
}

async function run(program: string, args: string[]): Promise<void> {
  try {
    await promisify(execFile)(program, args, { timeout: PATIENCE_MS });
  } catch (error) {
    const { message, stdout = "" } = error as Error & { stdout?: string };
    const needs =
      "The emulators need Python 3.10 or later with its venv module (set PYTHON to choose one), and access to PyPI.";
    throw new Error(`Could not make ${VENV}. ${needs}\n${message}${stdout}`, { cause: error });
  }
}

async function whileLocked(work: () => Promise<void>): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await claim(LOCK))) {
    if (Date.now() > deadline)
      throw new Error(`Another process holds ${LOCK}. Delete that file if no install is running.`);
    await clearDeadHolder();
    await sleep(200);
  }
  try {
    await work();
  } finally {
    await rm(LOCK, { force: true });
  }
}

/**
 * A hard link appears with its contents or not at all, so no one sees a lock without its holder.
 */
async function claim(path: string): Promise<boolean> {
  const draft = `${path}.${crypto.randomUUID()}`;
  await writeFile(draft, String(process.pid));
  try {
    await link(draft, path);
    return true;
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
    return false;
  } finally {
    await rm(draft);
  }
}

/**
 * One waiter at a time may clear it, or a slow one would remove the lock that a quick one has just
 * taken.
 */
async function clearDeadHolder(): Promise<void> {
  const holder = await contents(LOCK);
  const turn = `${LOCK}.after-${holder}`;
  if (!holder || isAlive(Number(holder)) || !(await claim(turn))) return;
  if ((await contents(LOCK)) === holder) await rm(LOCK, { force: true });
  await rm(turn);
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

async function contents(path: string): Promise<string | undefined> {
  try {
    return await readFile(path, "utf8");
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
    return undefined;
  }
}

function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}
