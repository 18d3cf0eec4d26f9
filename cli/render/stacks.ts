import { stringify } from "yaml";
import type { Described } from "../../core/results/results.ts";
import { table, type Style } from "./style.ts";

const ALWAYS = ["description", "outputs", "parameters", "tags"];

/** A table of all stacks, or everything that was asked for as YAML. */
export function renderStacks(
  stacks: Record<string, Described>,
  asked: string | undefined,
  style: Style,
): string[] {
  const entries = Object.entries(stacks).toSorted(([a], [b]) => a.localeCompare(b));
  if (entries.length === 0)
    return [style(asked === undefined ? "There are no stacks." : `There is no stack ${asked}.`)];
  if (
    asked !== undefined ||
    entries.some(([, facts]) => Object.keys(facts).some((fact) => !ALWAYS.includes(fact)))
  ) {
    const text = stringify(Object.fromEntries(entries), { lineWidth: 0 });
    return text
      .trimEnd()
      .split("\n")
      .map((line) => style(line));
  }
  const rows = entries.map(([name, { description }]) => [
    name,
    description.StackStatus,
    description.LastUpdatedTime ?? description.CreationTime,
  ]);
  return table([
    ["STACK", "STATUS", "CHANGED"],
    ...rows.map((row) => row.map((cell) => style(cell))),
  ]);
}
