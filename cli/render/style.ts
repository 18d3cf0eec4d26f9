import { styleText } from "node:util";
import { printable, withoutLogCommands } from "../../core/files/text.ts";
import type { Host, Output } from "../host.ts";

export type Colour = "green" | "yellow" | "red" | "dim" | "bold";

/** Makes any text safe to print, and colours it where the output takes colour. */
export type Style = (text: string, colour?: Colour) => string;

export function styleFor(output: Output, env: Host["env"]): Style {
  const coloured = output.isTTY === true && !env.NO_COLOR && env.TERM !== "dumb";
  return (text, colour) =>
    coloured && colour
      ? styleText(colour, printable(text), { validateStream: false })
      : printable(text);
}

export function printLines(lines: string[], output: Output): void {
  if (lines.length > 0) output.write(`${lines.join("\n")}\n`);
}

export function printJson(value: object, output: Output): void {
  output.write(`${withoutLogCommands(JSON.stringify(value, undefined, 2))}\n`);
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

export function shown(value: unknown): string {
  return typeof value === "string" && value !== "" ? value : JSON.stringify(value);
}

export function duration(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  return seconds < 60
    ? `${seconds}s`
    : `${Math.floor(seconds / 60)}m${String(seconds % 60).padStart(2, "0")}s`;
}

/** Lines up all columns but the last. */
export function table(rows: string[][]): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}
