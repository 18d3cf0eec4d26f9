import "../test/support/loopback-only.ts";
import { parseArgs } from "node:util";
import { benchCommands, benchHelp } from "./embedded.ts";
import { printHeading } from "./measure.ts";

const { values, positionals } = parseArgs({
  options: { sizes: { type: "string", default: "1,200,2000" } },
  allowPositionals: true,
});
const sizes = values.sizes.split(",").map(Number);
const wanted = (part: string): boolean => positionals.length === 0 || positionals.includes(part);

for (const kind of ["stack", "vpc", "azure"] as const) {
  if (!wanted(kind)) continue;
  printHeading(`Embedded: ${kind}`);
  if (kind === "stack") await benchHelp();
  for (const size of sizes) await benchCommands(kind, size);
}
