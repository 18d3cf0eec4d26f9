import { badInput, Problems } from "../../core/basics/errors.ts";
import { LIMITS } from "../../core/basics/limits.ts";
import {
  environmentNamed,
  isPreview,
  type NamedEnvironment,
} from "../../core/manifest/environments.ts";
import type { Entry } from "../../core/manifest/parse.ts";
import { suggest } from "../../core/manifest/spellings.ts";
import { KINDS } from "../../kinds/registry.ts";
import { copiesOf, type Copies } from "./copies.ts";
import { settingOf, type Cloud, type Reading } from "./targets.ts";

/** Which environments a run is about. With neither, it is all but the previews. */
export interface Choice {
  env?: string;
  all?: boolean;
  /** A run that changes something must say which. */
  changes?: boolean;
  variables?: Record<string, string>;
}

export function assertChoiceFits(
  { env, all, changes, variables = {} }: Choice,
  environments: string[],
  declared: string[],
): void {
  if (env !== undefined && all)
    throw badInput("BadValue", "Both --env and --all are given", "Keep one of the two.");
  if (env !== undefined) environmentNamed(env, environments);
  if (changes && environments.length > 0 && env === undefined && !all)
    throw badInput(
      "NoEnvironment",
      "The manifest has environments, and none is chosen",
      `Give --all, or --env with one of: ${environments.join(", ")}.`,
    );
  const stray = Object.keys(variables).find((name) => !declared.includes(name));
  if (stray !== undefined)
    throw badInput(
      "UnknownVariable",
      `--var names "${stray}", which the manifest does not declare`,
      suggest(stray, declared),
    );
}

/** Turns a manifest with variables, environments or included files into plain entries. */
export async function expand(
  reading: Reading,
  choice: Choice,
  problems: Problems,
): Promise<Copies> {
  const { environments, variables, resources } = reading.outline;
  const names = Object.keys(environments);
  const sections = [
    variables,
    ...Object.values(environments).map((environment) => environment.variables),
  ];
  assertChoiceFits(
    choice,
    names,
    sections.flatMap((section) => Object.keys(Object(section) as object)),
  );
  const standing = names
    .filter((name) => !isPreview(name))
    .map((name) => ({ name, declaredAs: name }));
  const chosen = choice.env === undefined ? standing : [environmentNamed(choice.env, names)];
  const settings = await problems.settle(
    (names.length > 0 ? chosen : [undefined]).map((named) => settingOf(named, reading)),
  );
  if (
    settings.reduce((sum, { targets }) => sum + targets.length, 0) * resources.length >
    LIMITS.copies
  )
    throw badInput(
      "TooLarge",
      `${reading.outline.at(["environments"])}: the resources times the targets are more than ${LIMITS.copies}`,
      "Split the manifest.",
    );
  const copies = await problems.settle(
    settings.map((setting) => copiesOf(setting, reading, problems)),
  );
  const entries = copies.flatMap((one) => one.entries);
  if (names.length > 0) {
    // Another name for each preview shows whether two previews would meet.
    const previews = names
      .filter(isPreview)
      .map((declaredAs) => ({ name: declaredAs.replaceAll("*", "other"), declaredAs }));
    const others = [...standing, ...previews].filter(
      ({ name }) => !chosen.some((one) => one.name === name),
    );
    await findShared(entries, await entriesOfOthers(others, reading), reading.cloud, problems);
  }
  return { entries, locations: copies.flatMap(({ locations }) => locations) };
}

/**
 * What is wrong with an environment that was not asked for, such as a variable that is not set,
 * stops nothing.
 */
async function entriesOfOthers(others: NamedEnvironment[], reading: Reading): Promise<Entry[]> {
  const named = [...JSON.stringify(reading.outline).matchAll(/"\$env":"([^"]*)"/g)].map(
    ([, name = ""]) => name,
  );
  const standIns = named.map(
    (name) => [name, reading.environment?.[name] || "000000000000"] as const,
  );
  const environment = reading.environment && Object.fromEntries(standIns);
  const cloud: Cloud = {
    region: (scope) => reading.cloud.region(scope),
    account: (scope) => reading.cloud.account(scope),
    accountsIn: (unit) => reading.cloud.accountsIn(unit).catch(() => []),
  };
  const lenient = { ...reading, environment, cloud };
  const copies = others.map(
    async (other) =>
      (await copiesOf(await settingOf(other, lenient), lenient, new Problems())).entries,
  );
  return (await new Problems().settle(copies)).flat();
}

async function addressOf({ spec }: Entry, cloud: Cloud): Promise<string> {
  const fields = new Map<string, unknown>(Object.entries(spec));
  const { scopeFields = ["assumeRole", "assembly", "stacks"] } = KINDS[spec.kind] ?? {};
  const rest = scopeFields
    .filter((field) => field !== "assumeRole" && field !== "region")
    .map((field) => fields.get(field));
  if (!scopeFields.includes("assumeRole"))
    return JSON.stringify([spec.kind, rest, spec.name]).toLowerCase();
  return JSON.stringify([
    spec.kind,
    rest,
    spec.account ?? (await cloud.account(spec)),
    await cloud.region(spec),
    spec.name,
  ]);
}

async function findShared(
  chosen: Entry[],
  others: Entry[],
  cloud: Cloud,
  problems: Problems,
): Promise<void> {
  const owners = new Map<string, Entry>();
  const asked = new Set(chosen);
  for (const entry of [...chosen, ...others].filter(({ spec }) => !spec.external)) {
    const address = await addressOf(entry, cloud);
    const owner = owners.get(address);
    if (!owner && asked.has(entry)) owners.set(address, entry);
    if (!owner || owner.stage?.environment === entry.stage?.environment) continue;
    const message = `${entry.at()}: the environments ${owner.stage?.environment} and ${entry.stage?.environment} would share the ${entry.spec.kind} "${entry.spec.name}"`;
    problems.add(
      badInput(
        "DeclaredTwice",
        message,
        "Put ${environment} into its name, or limit it with `environments`.",
      ),
    );
  }
}
