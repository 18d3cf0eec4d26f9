import type { Failure } from "../../core/basics/errors.ts";
import { EXIT } from "../../core/results/results.ts";
import type { CommonFlags } from "../command.ts";
import type { Host } from "../host.ts";
import { printJson, printLines, styleFor, type Style } from "./style.ts";

export function renderFailure(
  { message, lines: parts = [message], hint, causes = [] }: Failure,
  style: Style,
): string[] {
  // The message already has the first cause, and usually that is all there is.
  const others = causes.filter(({ reason }, index) => index > 0 || !message.includes(reason));
  const lines = others.map(
    ({ path, type, reason }) =>
      `  ${style(path, "bold")} ${style(`(${type})`, "dim")} ${style(reason)}`,
  );
  return [...parts.map((line) => style(line, "red")), ...lines, style(hint)];
}

/** Prints why a command could not run at all, and returns its exit code. */
export function printFailure(failure: Failure, { json }: CommonFlags, host: Host): number {
  if (json) printJson({ ok: false, resources: {}, error: failure }, host.stdout);
  const style = styleFor(host.stderr, host.env);
  const [first, ...rest] = renderFailure(failure, style);
  const interrupted = failure.code === "Interrupted";
  printLines(
    [
      interrupted ? style(failure.message) : `${style("error:", "bold")} ${first}`,
      ...rest.map((line) => `  ${line}`),
    ],
    host.stderr,
  );
  return interrupted ? 130 : failure.nature === "input" ? EXIT.badInput : EXIT.failed;
}
