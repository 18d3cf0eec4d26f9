import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { fileURLToPath } from "node:url";

/** What each folder may import, besides itself. */
const MAY_IMPORT: Record<string, RegExp> = {
  core: /^$/,
  kinds: /^core\//,
  orchestrator: /^(core|kinds)\//,
  // The interpreter runs the state machines.
  adapters: /^(core|events|statemachines)\//,
  functions: /^(core|events|orchestrator|adapters)\//,
  statemachines: /^core\//,
  events: /^core\//,
  infra: /^(core|events|statemachines)\/|^kinds\/\w+\/rights\.ts$/,
  cli: /^(core|kinds|orchestrator|adapters|functions|statemachines|events)\/|^package\.json$/,
  testkit: /^(?!test\/)/,
  demo: /^(?!test\/)/,
  bench: /^(?!test\/)/,
  scripts: /^(?!test\/)/,
};

/** The rooms of `orchestrator/`. Each may import only those before it. */
const ROOMS = ["input", "resource", "deploy", "rollout", "bucket"];

/** The only packages that `core` may use: none of them does I/O. */
const PURE = /^(zod|js-yaml|jsonc-parser|fastest-levenshtein|@exodus\/bytes\/.*|node:crypto)$/;

/**
 * Packages by their names, and files by their paths from the project's root. Type-only and lazy
 * imports count.
 */
function importsOf(file: string, source: string): { packages: string[]; files: string[] } {
  const specifiers = [...source.matchAll(/(?:\bfrom|\bimport\(?)\s*"([^"\s]+)"/g)].map(
    ([, specifier = ""]) => specifier,
  );
  const files = specifiers
    .filter((specifier) => specifier.startsWith("."))
    .map((path) => posix.join(posix.dirname(file), path));
  return { packages: specifiers.filter((specifier) => !specifier.startsWith(".")), files };
}

function mayImport(file: string, target: string): boolean {
  const [folder = "", room = ""] = file.split("/");
  const [targetFolder, targetRoom = ""] = target.split("/");
  if (folder === "cli" && targetFolder === "infra") return /^cli\/commands\/install\b/.test(file);
  if (folder !== targetFolder) return MAY_IMPORT[folder]?.test(target) === true;
  if (folder === "kinds") return room === targetRoom || room === "registry.ts";
  return folder !== "orchestrator" || ROOMS.indexOf(targetRoom) <= ROOMS.indexOf(room);
}

/** How a source file breaks the import rule. `file` is a path from the project's root. */
export function violationsIn(file: string, source: string): string[] {
  const { packages, files } = importsOf(file, source);
  const isCore = file.startsWith("core/");
  const forbidden = [
    ...packages.filter((name) => isCore && !PURE.test(name)),
    ...files.filter((target) => !mayImport(file, target)),
  ];
  const isImpure =
    isCore && /\b(Date\.now|new Date\(\)|Math\.random|process\.env|setTimeout)/.test(source);
  return [
    ...forbidden.map((name) => `${file} may not import ${name}`),
    ...(isImpure ? [`${file} reads the clock or the environment`] : []),
  ];
}

/** Each circle of imports among the sources, which are given by their paths. */
export function circlesIn(sources: Map<string, string>): string[] {
  const circles: string[] = [];
  const visited = new Set<string>();
  const visit = (file: string, trail: string[]): void => {
    if (trail.includes(file))
      circles.push([...trail.slice(trail.indexOf(file)), file].join(" -> "));
    if (visited.has(file)) return;
    visited.add(file);
    for (const target of importsOf(file, sources.get(file) ?? "").files)
      visit(target, [...trail, file]);
  };
  for (const file of sources.keys()) visit(file, []);
  return circles;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const files = Object.keys(MAY_IMPORT).flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: "utf8" }).map(
      (name) => `${folder}/${name.replaceAll("\\", "/")}`,
    ),
  );
  const sources = new Map(
    files.filter((file) => file.endsWith(".ts")).map((file) => [file, readFileSync(file, "utf8")]),
  );
  const violations = [
    ...[...sources].flatMap(([file, source]) => violationsIn(file, source)),
    ...circlesIn(sources),
  ];
  console.log(violations.join("\n") || `${sources.size} files keep the import rule.`);
  process.exitCode = violations.length > 0 ? 1 : 0;
}
