import { own } from "../../core/basics/digest.ts";
import { isAmong, isKeep } from "../../core/policy/ownership.ts";
import { clientOf } from "./api.ts";
import { tagsFor } from "./desired.ts";
import {
  encodeMarks,
  markOfValue,
  PATCH_MARKS,
  readMarkedKeys,
  userTagsOf,
  type Section,
} from "./marks.ts";
import { mergeParameters, type MergedParameters } from "./parameters.ts";
import { holdsParameters } from "./statuses.ts";
import type { Template } from "./template.ts";
import type { Carryover, Deployed, StackReading } from "./types.ts";

// What an update keeps of the deployed parameters and tags, and what it undoes because the manifest
// has stopped declaring it.

type Keys = Record<Section, string[]>;
type Values = Record<Section, Record<string, string>>;

const SECTIONS = ["parameters", "tags"] as const;

export interface Merge {
  parameters: MergedParameters;
  carryover: Carryover;
  warnings: string[];
}

function valuesOf(stack: Deployed): Values {
  return { parameters: stack.parameters, tags: userTagsOf(stack) };
}

/**
 * Of `values`, those that the manifest sets. One that it has set before, and now keeps, stays its
 * own.
 */
function manifestsValues({ spec, source }: StackReading, values: Values, marked: Keys): Values {
  const sets = (section: Section, key: string, value: string): boolean => {
    const given = own<unknown>(spec[section], key);
    const declared = section === "parameters" ? source.parameters[key] : undefined;
    // A value at the default follows the default anyway, and a mark would let a secret be guessed.
    if (declared?.noEcho || declared?.default === value) return false;
    const keeps = isKeep(given) || (section === "parameters" && given === undefined);
    return keeps ? marked[section].includes(key) : given !== undefined && given !== null;
  };
  const pick = (section: Section): Record<string, string> =>
    Object.fromEntries(
      Object.entries(values[section]).filter(([key, value]) => sets(section, key, value)),
    );
  return { parameters: pick("parameters"), tags: pick("tags") };
}

function markedByLedger({ marks }: StackReading, stack: Deployed): Keys {
  const values = valuesOf(stack);
  const marked = (section: Section): string[] =>
    Object.keys(values[section]).filter((key) =>
      isAmong(markOfValue(section, key, values[section][key]!), marks),
    );
  return { parameters: marked("parameters"), tags: marked("tags") };
}

/** The marks for the ledger, of a stack that is as declared. */
export function ledgerMarksOf(context: StackReading, stack: Deployed): string[] {
  const ours = manifestsValues(context, valuesOf(stack), markedByLedger(context, stack));
  return SECTIONS.flatMap((section) =>
    Object.entries(ours[section]).map(([key, value]) => markOfValue(section, key, value)),
  );
}

function mergeWith(
  context: StackReading,
  stack: Deployed | undefined,
  before: Template | undefined,
  marked: Keys,
): Merge {
  const parameters = mergeParameters(context, stack, before, marked.parameters);
  const undoneTags = marked.tags.filter((key) => own(context.spec.tags, key) === undefined);
  const planned = Object.entries(parameters.planned).map(
    ([name, { value }]) => [name, String(value)] as const,
  );
  const values = {
    parameters: Object.fromEntries(planned),
    tags: tagsFor(context, stack, undoneTags),
  };
  const keys = { parameters: Object.keys(values.parameters), tags: Object.keys(values.tags) };
  const marks = context.patch
    ? PATCH_MARKS
    : encodeMarks(manifestsValues(context, values, marked), keys);
  return { parameters, carryover: { kept: parameters.kept, undoneTags, marks }, warnings: [] };
}

/** For a stack that holds no values yet. */
export function mergeForCreate(context: StackReading, shell?: Deployed): Merge {
  return mergeWith(context, shell, undefined, { parameters: [], tags: [] });
}

/**
 * Reads the stack's events only if it has a value that the manifest does not give, and which could
 * be undone.
 */
export async function mergeForUpdate(
  context: StackReading,
  stack: Deployed,
  before: Template | undefined,
): Promise<Merge> {
  const plain = mergeWith(context, stack, before, { parameters: [], tags: [] });
  const { spec, source, patch } = context;
  const open: Keys = {
    parameters: plain.parameters.kept.filter((name) => !source.parameters[name]?.noEcho),
    tags: Object.keys(userTagsOf(stack)).filter(
      (key) => own(spec.tags, key) === undefined || isKeep(own(spec.tags, key)),
    ),
  };
  if (patch || !holdsParameters(stack.status) || open.parameters.length + open.tags.length === 0)
    return plain;
  const [inCloud, inLedger] = [
    await readMarkedKeys(clientOf(context), stack),
    markedByLedger(context, stack),
  ];
  const marked = (section: Section): string[] => [
    ...new Set([...(inCloud[section] ?? []), ...inLedger[section]]),
  ];
  const unclear = SECTIONS.filter(
    (section) => !inCloud[section] && open[section].length > 0 && context.marks.length === 0,
  );
  const warnings = unclear.map(
    (section) =>
      `It is not known who set the ${section} ${open[section].join(", ")}, so they stay. Give null to undo one.`,
  );
  return {
    ...mergeWith(context, stack, before, {
      parameters: marked("parameters"),
      tags: marked("tags"),
    }),
    warnings,
  };
}
