import { EXIT, type RunResult } from "../../core/results/results.ts";
import type { CommonFlags } from "../command.ts";
import type { Host } from "../host.ts";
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

/** Without --remote the same command would run here, with other rights and another ledger. */
export function approval(
  command: string,
  { remote, installation, env, all }: CommonFlags,
  flag = "--approve",
): string {
  const where = remote ? ` --remote${installation ? ` --installation ${installation}` : ""}` : "";
  const which = env === undefined ? (all ? " --all" : "") : ` --env ${env}`;
  return `stackhand ${command}${which}${where} ${flag}`;
}

export function printRun(
  result: RunResult,
  flags: CommonFlags,
  host: Host,
  approveWith = approval("apply", flags),
): void {
  if (flags.json) printJson(result, host.stdout);
  else printLines(renderRun(result, styleFor(host.stdout, host.env), approveWith), host.stdout);
}
