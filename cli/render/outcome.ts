import { EXIT } from "../../core/results/results.ts";
import type { CommonFlags, Host } from "../host.ts";
import { printJson, printLines, styleFor } from "./style.ts";

/** Prints what a command with no run of its own has done, as JSON or as lines, and returns its exit code. */
export function printOutcome(facts: object, lines: string[], { json }: CommonFlags, { stdout, env }: Host): number {
  const style = styleFor(stdout, env);
  const safe = lines.map((line) => style(line));
  if (json) printJson({ ok: true, ...facts }, stdout);
  else printLines(safe, stdout);
  return EXIT.done;
}
