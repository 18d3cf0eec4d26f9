import { isMap } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import { isBicep } from "../../core/files/bicep.ts";
import type { TextFile } from "../../core/files/text.ts";

// Bicep is compiled as it is read from the disk, and `push` uploads the JSON under the same name.

export function assertCompiled({ location, text }: TextFile, code: string): void {
  if (!isBicep(location) || text.trimStart().startsWith("{")) return;
  throw badInput(
    code,
    `${location}: Bicep is compiled only where it is on the local disk`,
    "Upload the folder with `stackhand push`, which compiles it, or name the JSON that `bicep build` writes.",
  );
}

/** Takes out the compiler's version, so that two machines give one revision and one plan id. */
export function dropGenerator(node: unknown): void {
  if (typeof node !== "object" || node === null) return;
  if (isMap(node) && "$schema" in node && isMap(node.metadata)) delete node.metadata["_generator"];
  for (const part of Object.values(node)) dropGenerator(part);
}
