import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";

export interface Figures {
  wallSeconds: number;
  cpuSeconds?: number;
  megabytes?: number;
  calls?: number;
  note?: string;
}

export interface Command {
  args: string[];
  cwd: string;
  env: Record<string, string | undefined>;
  /** A run that ends otherwise is no measurement. */
  exitCode?: number;
}

/**
 * Runs the built CLI as a process of its own, so that the fakes' work is not in its CPU time or
 * memory.
 */
export async function measureCli({
  args,
  cwd,
  env,
  exitCode = 0,
}: Command): Promise<Figures & { stdout: string }> {
  const began = performance.now();
  const argv = ["--require", resolve("bench/usage.cjs"), resolve("dist/cli.js"), ...args];
  const child = spawn(process.execPath, argv, {
    cwd,
    env,
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  const [stdout = "", stderr = "", usage = ""] = await Promise.all(
    [1, 2, 3].map((pipe) => text(child.stdio[pipe] as Readable)),
  );
  if (child.exitCode === null) await once(child, "exit");
  const wallSeconds = (performance.now() - began) / 1000;
  if (child.exitCode !== exitCode)
    throw new Error(
      `${args.join(" ")} exited with ${child.exitCode}:\n${stderr.slice(-600)}${stdout.slice(-1200)}`,
    );
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(usage) as NodeJS.ResourceUsage;
  return {
    wallSeconds,
    cpuSeconds: (userCPUTime + systemCPUTime) / 1e6,
    megabytes: maxRSS / 1024,
    stdout,
  };
}

export function printHeading(title: string): void {
  console.log(
    `\n### ${title}\n\n| What | Size | Wall, s | CPU, s | Peak MB | Calls | |\n|---|---|---|---|---|---|---|`,
  );
}

export function printRow(
  what: string,
  size: number | string,
  { wallSeconds, cpuSeconds, megabytes, calls, note = "" }: Figures,
): void {
  const cells = [
    what,
    size,
    wallSeconds.toFixed(2),
    cpuSeconds?.toFixed(2) ?? "",
    megabytes?.toFixed(0) ?? "",
    calls ?? "",
    note,
  ];
  console.log(`| ${cells.join(" | ")} |`);
}

export function median<Sample extends Figures>(samples: Sample[]): Sample {
  return samples.toSorted((a, b) => a.wallSeconds - b.wallSeconds)[samples.length >> 1]!;
}
