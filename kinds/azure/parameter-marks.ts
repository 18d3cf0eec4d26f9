import type { DeploymentExtended } from "@azure/arm-resources";
import { digest } from "../../core/basics/digest.ts";
import { isKeep, markOf } from "../../core/policy/ownership.ts";
import type { AzureReading } from "./context.ts";
import { echoesOf, marksIn, marksToTags, TAG } from "./deployment.ts";
import { field } from "./ids.ts";

// Azure repeats a parameter in the same way whether it was a default, a manifest's or someone
// else's. Tags on the record say which.

function givenMark(name: string): string {
  return digest(name.toLowerCase(), 8);
}

export function givenTags(names: string[]): Record<string, string> {
  return names.length > 0
    ? marksToTags(TAG.given, names.map(givenMark))
    : { [`${TAG.given}0`]: "none" };
}

/** Undefined when the last deployment was not ours, and so does not say. */
export function wasGiven(name: string, last: DeploymentExtended | undefined): boolean | undefined {
  return last?.tags?.[`${TAG.given}0`] === undefined
    ? undefined
    : marksIn(last, TAG.given).includes(givenMark(name));
}

export function valueMark(name: string, value: unknown): string {
  return markOf("parameter", name.toLowerCase(), value);
}

/**
 * For a value that may be a secret. Only a record can hold it, since a record's tags go with its
 * values.
 */
export function nameMark(name: string): string {
  return markOf("hidden parameter", name.toLowerCase(), null);
}

/** Marks all of a record's values, which came from the manifest's `parametersLink`. */
export const LINK_MARK = markOf("parametersLink", "", null);

/** Whether a manifest set the value that the last deployment had. */
export function wasDeclared(
  name: string,
  last: DeploymentExtended | undefined,
  ledger: string[],
): boolean {
  const value: unknown = field(echoesOf(last), name)?.value;
  if (value === undefined || wasGiven(name, last) === false) return false;
  const marks = [...marksIn(last, TAG.declared), ...ledger];
  return [valueMark(name, value), nameMark(name), LINK_MARK].some((mark) => marks.includes(mark));
}

/**
 * The ledger's marks for a deployment that is as declared. They go by what Azure repeats, since a
 * sweep resolves no parameter.
 */
export function parameterMarks(
  { spec, source, marks }: AzureReading,
  deployment: DeploymentExtended,
): string[] {
  const hidden = new Set(
    [...source.sensitive, ...source.vaulted].map((name) => name.toLowerCase()),
  );
  return Object.entries(echoesOf(deployment)).flatMap(([name, { value }]) => {
    if (value === undefined || hidden.has(name.toLowerCase()) || spec.parametersLink) return [];
    const given = field(spec.parameters, name);
    const isOurs =
      given === undefined || isKeep(given) ? wasDeclared(name, deployment, marks) : given !== null;
    return isOurs ? [valueMark(name, value)] : [];
  });
}
