import type { Parameter } from "@aws-sdk/client-cloudformation";
import { own } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import { truthOf } from "../../core/manifest/fields.ts";
import { asText } from "../../core/manifest/references.ts";
import type { PlannedParameter } from "../../core/results/results.ts";
import { MASK } from "../../core/secrets/redact.ts";
import { holdsParameters } from "./statuses.ts";
import { isListType, mangled, type Template } from "./template.ts";
import type { Deployed, StackReading, StackSource } from "./types.ts";

interface Declaration {
  spec: { name: string; parameters?: Record<string, unknown> };
  source: StackSource;
  at: string;
}

export interface MergedParameters {
  /** Those that keep their deployed values. */
  kept: string[];
  /** What each will be, masked if it is NoEcho. */
  planned: Record<string, PlannedParameter>;
  /** A NoEcho value is sent or reset, so the comparison cannot show whether it changes. */
  hasHiddenValues: boolean;
}

function deployedValues(stack: Deployed | undefined): Map<string, string> {
  return new Map(stack && holdsParameters(stack.status) ? Object.entries(stack.parameters) : []);
}

export function assertComplete(
  { spec, source, at }: Declaration,
  stack: Deployed | undefined,
): void {
  const deployed = deployedValues(stack);
  const omitted = Object.entries(source.parameters).filter(
    ([name]) => own(spec.parameters, name) === undefined,
  );
  const missing = omitted
    .filter(([name, declared]) => declared.default === undefined && !deployed.has(name))
    .map(([name]) => name);
  if (missing.length > 0) {
    const message = `${at}: ${spec.name} needs a value for the parameter${missing.length > 1 ? "s" : ""} ${missing.join(", ")}`;
    throw badInput(
      "MissingParameter",
      message,
      "Add it under `parameters`, or to the parameter file.",
    );
  }
  const exposed = omitted.find(([name, { noEcho }]) => !noEcho && deployed.get(name) === MASK)?.[0];
  if (exposed) {
    const message = `${at}: ${exposed} is no longer NoEcho, so keeping its value would show the secret`;
    throw badInput("SecretNotAllowed", message, "Make it NoEcho again, or give it a new value.");
  }
}

/**
 * Whether two values of a parameter are one to CloudFormation, which drops the spaces around a
 * list's commas.
 */
export function isSameValue(
  template: Template | undefined,
  name: string,
  one: string,
  other: string,
): boolean {
  const items = (value: string): string => value.replace(/\s*,\s*/g, ",").trim();
  return one === other || (isListType(template, name) && items(one) === items(other));
}

/** CloudFormation's own YAML reader may respell a bare default, such as `True` or `1.0`. */
function standsAtDefault(template: Template | undefined, name: string, value: string): boolean {
  const declared = template?.parameters[name]?.default;
  if (declared === undefined) return false;
  const respelt = /^(true|false)$/.test(value)
    ? String(truthOf(declared))
    : /^-?\d+\.\d+$/.test(declared)
      ? String(Number(declared))
      : declared;
  return isSameValue(template, name, value, declared) || value === respelt;
}

/**
 * An omitted parameter keeps a value that someone else set. It follows the default if it still
 * stands at the old one, or if it is among `undone`: the manifest set it, and no longer names it.
 */
export function mergeParameters(
  context: StackReading,
  stack: Deployed | undefined,
  before: Template | undefined,
  undone: string[] = [],
): MergedParameters {
  assertComplete(context, stack);
  const { spec, source, origins } = context;
  const deployed = deployedValues(stack);
  const merged: MergedParameters = { kept: [], planned: {}, hasHiddenValues: false };
  for (const [name, declared] of Object.entries(source.parameters)) {
    const given = own(spec.parameters, name);
    const current = deployed.get(name);
    const oldDefault = before?.parameters[name]?.default;
    const sameDefault = mangled(declared.default ?? "") === oldDefault;
    // While the default reads the same through GetTemplate, a value that merely looks like it is
    // one that someone set.
    const atDefault =
      current !== undefined &&
      standsAtDefault(before, name, sameDefault ? current : mangled(current));
    const canFollow =
      declared.default !== undefined && !declared.noEcho && !source.keep.includes(name);
    const follows = canFollow && (atDefault || undone.includes(name));
    let planned: PlannedParameter = {
      value: atDefault && sameDefault ? current : declared.default,
      from: "template default",
    };
    if (given !== undefined && given !== null)
      planned = { value: asText(given), from: own(origins, name) ?? "manifest" };
    else if (given === undefined && current !== undefined && !follows) {
      planned = { value: current, from: "deployed value" };
      merged.kept.push(name);
    }
    if (current !== undefined && isSameValue(before, name, String(planned.value), current))
      planned.value = current;
    merged.hasHiddenValues ||= declared.noEcho && given !== undefined;
    merged.planned[name] = declared.noEcho ? { ...planned, value: MASK } : planned;
  }
  return merged;
}

export function parameterList({ spec, at }: StackReading, kept: string[] = []): Parameter[] {
  const given = Object.entries(spec.parameters ?? {}).flatMap(([ParameterKey, value]) => {
    if (value === MASK)
      throw badInput(
        "MaskedValue",
        `${at}: ${ParameterKey} is ${MASK}, which is a mask`,
        "Store the real value.",
      );
    return value === null ? [] : [{ ParameterKey, ParameterValue: asText(value) }];
  });
  return [...given, ...kept.map((ParameterKey) => ({ ParameterKey, UsePreviousValue: true }))];
}
