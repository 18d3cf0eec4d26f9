import { canonical, isMap } from "../../core/basics/digest.ts";
import { field } from "./ids.ts";
import { isUnevaluated } from "./template.ts";

// The means by which `retention.ts` says how much a resource keeps.

/**
 * How much the properties keep, in any one unit. Undefined when they do not say, and NaN when it
 * cannot be worked out.
 */
export type Measure = (properties: unknown) => number | undefined;
/** Whether going from the first properties to the second may discard data. */
export type Rule = (before: unknown, after: unknown) => boolean;

export const FOREVER = Infinity;
const DAYS: Record<string, number> = { Y: 365, M: 365 / 12, W: 7, D: 1 };
const DAYS_IN_TIME: Record<string, number> = { H: 1 / 24, M: 1 / 1440, S: 1 / 86_400 };
/** Service Bus writes "never" as the longest time that .NET has. */
const LONGEST_DAYS = 10_675_199;

/** An expression stands for all that is inside it. */
export function at(value: unknown, path: string): unknown {
  const step = (parent: unknown, key: string): unknown =>
    isMap(parent) ? field(parent, key) : isUnevaluated(parent) ? parent : undefined;
  return path.split(".").reduce(step, value) ?? undefined;
}

function daysIn(text: string, units: Record<string, number>): number {
  return [...text.matchAll(/([\d.]+)([A-Z])/g)].reduce(
    (sum, [, count, unit]) => sum + Number(count) * (units[unit!] ?? NaN),
    0,
  );
}

/** A number, a switch as 1 or 0, or one of Azure's ways to write a time, in days. */
export function amountOf(value: unknown): number {
  if (isMap(value))
    return (
      amountOf(at(value, "count")) *
      (DAYS[String(at(value, "durationType"))[0]!.toUpperCase()] ?? NaN)
    );
  const text = String(value as string).toUpperCase();
  if (/^(TRUE|ENABLED|ON|ALWAYSON)$/.test(text)) return 1;
  if (/^(FALSE|DISABLED|OFF)$/.test(text)) return 0;
  const [, date, time = ""] = /^P([\d.YMWD]*)(?:T(.*))?$/.exec(text) ?? [];
  if (date === undefined) return Number(/^CONTINUOUS(\d+)DAYS$/.exec(text)?.[1] ?? text);
  const days = daysIn(date, DAYS) + daysIn(time, DAYS_IN_TIME);
  return days >= LONGEST_DAYS ? FOREVER : days;
}

/**
 * `unset` is Azure's default, where that is known. `endless` lists the numbers that mean for ever.
 */
export function amount(path: string, unset?: number, endless: number[] = []): Measure {
  return (properties) => {
    const value = at(properties, path);
    if (value === undefined) return unset;
    return endless.includes(amountOf(value)) ? FOREVER : amountOf(value);
  };
}

/** For a setting that counts only while a switch is on. `off` is how much is kept otherwise. */
function whileOn(path: string, measure: Measure, off: number): Measure {
  return (properties) => {
    const on = amount(path, 0)(properties);
    return on === 0 ? off : on === 1 ? measure(properties) : NaN;
  };
}

export function lessOf(measure: Measure): Rule {
  return (before, after) => {
    const [was, will] = [measure(before), measure(after)];
    return (
      was !== undefined && will !== undefined && was !== 0 && will !== FOREVER && !(will >= was)
    );
  };
}

export function itemsAt(properties: unknown, path: string): unknown[] {
  const list = at(properties, path);
  return Array.isArray(list) ? list : list === undefined ? [] : [list];
}

/**
 * Applies a rule to each item of a list, matched by a key. An item that is added or removed is
 * compared with nothing.
 */
export function inEach(path: string, key: string, rule: Rule): Rule {
  return (before, after) => {
    const [was, will] = [itemsAt(before, path), itemsAt(after, path)];
    const keyOf = (item: unknown): string => canonical(at(item, key)).toLowerCase();
    const find = (items: unknown[], wanted: string): unknown =>
      items.find((item) => keyOf(item) === wanted);
    return [...was, ...will].map(keyOf).some((name) => rule(find(was, name), find(will, name)));
  };
}

export const shorter = (
  path: string,
  unset?: number,
  endless?: number[],
): Record<string, Rule> => ({ [path]: lessOf(amount(path, unset, endless)) });

/** A policy that protects data for some days, and keeps nothing while it is off. */
export const protection = (
  path: string,
  switchKey = "enabled",
  daysKey = "days",
  unset?: number,
): Record<string, Rule> => ({
  [path]: lessOf(whileOn(`${path}.${switchKey}`, amount(`${path}.${daysKey}`, unset), 0)),
});

/** A policy that deletes data after some days, and keeps all while it is off. */
export const expiry = (
  path: string,
  switchKey: string,
  unset: number,
  endless?: number[],
): Record<string, Rule> => ({
  [path]: lessOf(whileOn(`${path}.${switchKey}`, amount(`${path}.days`, unset, endless), FOREVER)),
});
