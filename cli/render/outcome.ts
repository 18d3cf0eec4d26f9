import { EXIT, type RunResult } from "../../core/results/results.ts";
import type { CommonFlags } from "../command.ts";
import type { Host } from "../host.ts";
import { approving, type Asked } from "./approving.ts";
import { renderRun } from "./run.ts";
import { printJson, printLines, styleFor } from "./style.ts";

/**
 * Prints what a command with no run of its own has done, as JSON or as lines, and returns its exit
 * code.
 */
export function printOutcome(
  facts: object,
  lines: string[],
  { json }: CommonFlags,
  { stdout, env }: Host,
): number {
  const style = styleFor(stdout, env);
  const safe = lines.map((line) => style(line));
  if (json) printJson({ ok: true, ...facts }, stdout);
  else printLines(safe, stdout);
  return EXIT.done;
}

export function printRun(
  result: RunResult,
  flags: Asked,
  host: Host,
  approveWith = approving("apply", flags, result),
): void {
  if (flags.json) printJson(result, host.stdout);
  else printLines(renderRun(result, styleFor(host.stdout, host.env), approveWith), host.stdout);
}
