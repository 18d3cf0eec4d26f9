import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { MACHINES } from "../statemachines/index.ts";
import type { Definition, State } from "../statemachines/language.ts";

export const PAGE = "docs/architecture.md";

const idOf = (name: string): string => name.replace("?", "_");

function arrowsOf(state: State): [arrow: string, target: string][] {
  if (state.Type === "Pass" || state.Type === "Fail") return [];
  if (state.Type === "Wait") return [["-->", state.Next]];
  if (state.Type === "Choice")
    return [...state.Choices, { Next: state.Default }].map(({ Next }) => ["-->", Next]);
  const faults = (state.Catch ?? [])
    .filter(({ Next }) => Next !== state.Next)
    .map(({ Next }): [string, string] => ["-.->", Next]);
  return [["-->", state.Next], ...faults];
}

function diagramOf({ StartAt, States }: Definition): string {
  const lines = Object.entries(States).flatMap(([name, state]) => {
    const node = state.Type === "Choice" ? `${idOf(name)}{"${name}"}` : name;
    return arrowsOf(state).map(
      ([arrow, target], index) => `${index === 0 ? node : idOf(name)} ${arrow} ${idOf(target)}`,
    );
  });
  return [
    "```mermaid",
    "flowchart LR",
    ...[`start((start)) --> ${StartAt}`, ...lines].map((line) => `  ${line}`),
    "```",
  ].join("\n");
}

/** The page with each machine's diagram drawn afresh between its marks. */
export function withDiagrams(page: string): string {
  return Object.entries(MACHINES).reduce((text, [name, definition]) => {
    const marks = new RegExp(`(<!-- ${name} -->)[^]*(<!-- /${name} -->)`);
    if (!marks.test(text)) throw new Error(`${PAGE} has no marks for ${name}`);
    return text.replace(marks, `$1\n${diagramOf(definition)}\n$2`);
  }, page);
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  writeFileSync(PAGE, withDiagrams(readFileSync(PAGE, "utf8")));
