import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { fileURLToPath } from "node:url";

/** The folders that each folder may import, besides itself. */
const MAY_IMPORT: Record<string, string[]> = {
  core: [],
  kinds: ["core"],
  functions: ["core", "kinds", "events"],
  statemachines: ["core"],
  events: ["core"],
  infra: ["core", "events", "statemachines"],
  embedded: ["core", "kinds", "functions", "statemachines"],
  cli: ["core", "kinds", "functions", "statemachines", "events", "embedded", "package.json"],
};

/** The only packages that `core` may use: none of them does I/O. */
const PURE = /^(zod|js-yaml|jsonc-parser|fastest-levenshtein|@exodus\/bytes\/.*|node:crypto)$/;

/** How a source file breaks the import rule. `file` is a path from the project's root. */
export function violationsIn(file: string, source: string): string[] {
  const [folder = "", kind] = file.split("/");
  const specifiers = [...source.matchAll(/(?:\bfrom|\bimport\(?)\s*"([^"\s]+)"/g)].map(([, specifier = ""]) => specifier);
  const broken = specifiers.filter((specifier) => {
    if (!specifier.startsWith(".")) return folder === "core" && !PURE.test(specifier);
    const [target = "", targetKind] = posix.join(posix.dirname(file), specifier).split("/");
    if (target === folder) return folder === "kinds" && targetKind !== kind;
    if (target === "infra" && folder === "cli") return !/^cli\/commands\/install\b/.test(file);
    return !MAY_IMPORT[folder]?.includes(target);
  });
  const impure = folder === "core" && /\b(Date\.now|new Date\(\)|Math\.random|process\.env|setTimeout)/.test(source);
  return [
    ...broken.map((specifier) => `${file} may not import ${specifier}`),
    ...(impure ? [`${file} reads the clock or the environment`] : []),
  ];
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const files = Object.keys(MAY_IMPORT).flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => `${folder}/${name.replaceAll("\\", "/")}`),
  );
  const sources = files.filter((file) => file.endsWith(".ts"));
  const violations = sources.flatMap((file) => violationsIn(file, readFileSync(file, "utf8")));
  console.log(violations.join("\n") || `${sources.length} files keep the import rule.`);
  process.exitCode = violations.length > 0 ? 1 : 0;
}
