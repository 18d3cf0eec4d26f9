import * as z from "zod";
import { badInput, Problems } from "../../core/basics/errors.ts";
import type { Path } from "../../core/files/document.ts";
import {
  defaultsWith,
  environmentFields,
  parseEnvironment,
  type EnvironmentFields,
  type NamedEnvironment,
} from "../../core/manifest/environments.ts";
import { parseWith } from "../../core/manifest/issues.ts";
import { withValues, type Values } from "../../core/manifest/placeholders.ts";
import {
  notSet,
  withEnvironment,
  type Environment,
  type Variable,
} from "../../core/manifest/variables.ts";
import type { Workstation } from "../../core/ports/kind.ts";
import type { Aws } from "../../core/ports/ports.ts";
import { readNamedFiles } from "./named-files.ts";
import type { Outline } from "./outline.ts";
import type { SharedReads } from "./shared-reads.ts";

type Fields = Record<string, unknown>;

export type Cloud = Pick<Aws, "region" | "account" | "accountsIn">;

/** What a manifest is read with. */
export interface Reading {
  outline: Outline;
  reads: SharedReads;
  cloud: Cloud;
  environment: Environment;
  workstation?: Workstation;
  /** From `--var`. */
  overrides: Record<string, string>;
}

/** One account and region of an environment. Either is undefined where the manifest names none. */
export interface Target {
  account?: string;
  region?: string;
}

/**
 * An environment with its own fields worked out. A manifest that has none is one without a name.
 */
export interface Setting {
  named?: NamedEnvironment;
  fields: EnvironmentFields;
  /** With the environment's own over them. */
  defaults: Fields;
  variables: Record<string, string>;
  /**
   * The variables whose values came from outside the manifest, and are not read for placeholders.
   */
  literal: string[];
  targets: Target[];
  /** The files that it has read. */
  locations: string[];
  /** The place of a path that starts at the environment, or else at `section` of the manifest. */
  at: (section: "defaults" | "variables", path: Path) => string;
}

const texts = z.record(z.string(), z.string());

/** With `$env` and `$file` replaced. One that gives no text could only do harm here. */
async function resolved(
  value: Fields,
  at: (path: Path) => string,
  { outline, reads, environment }: Reading,
): Promise<{ value: Fields; locations: string[] }> {
  const problems = new Problems();
  const { texts: files, locations } = await readNamedFiles(
    { value, at },
    () => outline.location,
    reads,
    problems,
  );
  problems.assertNone();
  const [empty, unset]: [Variable[], Variable[]] = [[], []];
  // These paths are as deep as those of a resource's fields.
  const filled = withEnvironment(value, ["", ""], {
    environment,
    files,
    empty,
    unset,
    at: (path) => at(path.slice(2)),
  });
  if (unset[0]) throw notSet(at(unset[0].path.slice(2)), unset[0].name);
  if (empty[0])
    throw badInput(
      "EnvNotSet",
      `${at(empty[0].path.slice(2))}: ${empty[0].name} is empty`,
      'Set it, or write "" if that is meant.',
    );
  return { value: filled as Fields, locations };
}

export async function settingOf(
  named: NamedEnvironment | undefined,
  reading: Reading,
): Promise<Setting> {
  const { outline, cloud, overrides } = reading;
  const given = named ? outline.environments[named.declaredAs]! : {};
  const inEnvironment = (path: Path): string =>
    outline.at(["environments", named?.declaredAs ?? "", ...path]);
  const at: Setting["at"] = (section, path) => {
    const [field = "", name] = path;
    const own = Object(section === "variables" ? given.variables : given) as Fields;
    const isOwn =
      field in own &&
      (name === undefined || typeof own[field] !== "object" || name in Object(own[field]));
    return isOwn
      ? inEnvironment(section === "variables" ? [section, ...path] : path)
      : outline.at([section, ...path]);
  };
  const written = {
    ...outline.variables,
    ...parseWith(z.record(z.string(), z.unknown()), given.variables ?? {}, () =>
      inEnvironment(["variables"]),
    ),
  };
  const shared = await resolved(
    { ...written, ...overrides },
    (path) => at("variables", path),
    reading,
  );
  const variables = parseWith(texts, shared.value, (path) => at("variables", path));
  const literal = Object.keys(variables).filter(
    (name) => name in overrides || typeof written[name] !== "string",
  );

  // What makes the targets cannot use a target's values. Alarms are filled in for each target.
  const values = valuesFor({ variables, literal, at }, named ? { environment: named.name } : {});
  const shaping = Object.keys(environmentFields.shape).filter(
    (field) => field in given && field !== "variables",
  );
  const filled = shaping.map((field) => [
    field,
    field === "alarms" ? given[field] : withValues(given[field], [field], values, inEnvironment),
  ]);
  const own = await resolved(Object.fromEntries(filled) as Fields, inEnvironment, reading);
  const fields = parseEnvironment(own.value, inEnvironment);

  const inUnits = await Promise.all(
    (fields.organizationalUnits ?? []).map((unit) => cloud.accountsIn(unit)),
  );
  const accounts = [...new Set([...(fields.accounts ?? []), ...inUnits.flat()])];
  if (fields.organizationalUnits && accounts.length === 0)
    throw badInput(
      "BadValue",
      `${inEnvironment(["organizationalUnits"])}: they hold no active account`,
      "Check the ids.",
    );
  const targets = (accounts.length > 0 ? accounts : [fields.account]).flatMap((account) =>
    [...new Set(fields.regions ?? [fields.region])].map((region) => ({ account, region })),
  );
  return {
    named,
    fields,
    variables,
    literal,
    targets,
    at,
    defaults: defaultsWith(outline.defaults, given),
    locations: [...shared.locations, ...own.locations],
  };
}

/**
 * The built-in values, and the variables. A variable may use a built-in one, and is worked out only
 * if it is used.
 */
export function valuesFor(
  { variables, literal, at }: Pick<Setting, "variables" | "literal" | "at">,
  builtIn: Values,
): Values {
  const values = { ...builtIn };
  for (const [name, text] of Object.entries(variables)) {
    const get = (): unknown =>
      literal.includes(name) ? text : withValues(text, [], builtIn, () => at("variables", [name]));
    Object.defineProperty(values, `var.${name}`, { enumerable: true, get });
  }
  return values;
}
