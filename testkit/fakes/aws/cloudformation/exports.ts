import { isUnknown } from "./intrinsics.ts";
import type { Output, Stack } from "./model.ts";
import type { State } from "./state.ts";

/** Why the stack may not have these outputs, if another stack stands in the way. */
export function exportConflict(
  state: State,
  stack: Stack,
  outputs: Output[],
  verb: "Update" | "Delete",
): string | undefined {
  for (const { exportName: name, value } of stack.outputList) {
    const users = [...(state.importers.get(name ?? "") ?? [])].map((user) => user.name).join(", ");
    const next = outputs.find(({ exportName }) => exportName === name);
    if (!users || (next && (next.value === value || isUnknown(next.value)))) continue;
    return `${verb} canceled. Cannot ${next ? "update" : "delete"} export ${name} as it is in use by ${users}.`;
  }
  for (const { exportName: name } of outputs) {
    const owner = state.exports.get(name ?? "")?.stack;
    if (owner && owner !== stack)
      return `Export with name ${name} is already exported by stack ${owner.name}`;
  }
  return undefined;
}

export function setOutputs(state: State, stack: Stack, outputs: Output[]): void {
  for (const { exportName } of stack.outputList) if (exportName) state.exports.delete(exportName);
  for (const { exportName, value } of outputs)
    if (exportName) state.exports.set(exportName, { value, stack });
  stack.outputList = outputs;
}

export function setImports(state: State, stack: Stack, names: Iterable<string>): void {
  for (const name of stack.imports) state.importers.get(name)?.delete(stack);
  stack.imports = new Set(names);
  for (const name of stack.imports)
    state.importers.set(name, (state.importers.get(name) ?? new Set()).add(stack));
}
