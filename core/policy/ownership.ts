import { canonical, isMap, sha256 } from "../basics/digest.ts";

// What a manifest stops declaring is undone, and what someone else set is not. To tell the two
// apart, each kind leaves a mark in the cloud for every parameter and tag that a manifest sets. A
// mark names the value as well as the key, so a value that someone else has changed since is
// theirs.

/** Stands in place of a parameter or a tag whose deployed value is to stay, whoever set it. */
export interface Keep {
  $keep: true;
}

export function isKeep(value: unknown): value is Keep {
  return isMap(value) && value.$keep === true;
}

const DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

export const MARK_LENGTH = 8;

/**
 * Writes the low end of a number in letters and digits, which every token and tag value can hold.
 */
export function toBase62(number: bigint, length: number): string {
  return Array.from(
    { length },
    (_, place) => DIGITS[Number((number / 62n ** BigInt(place)) % 62n)],
  ).join("");
}

export function fromBase62(text: string): bigint {
  return text
    .split("")
    .reduceRight((number, digit) => number * 62n + BigInt(DIGITS.indexOf(digit)), 0n);
}

/**
 * `section` tells a parameter from a tag of the same name. Never pass a secret: a mark lets it be
 * guessed offline.
 */
export function markOf(section: string, key: string, value: unknown): string {
  return toBase62(BigInt(`0x${sha256(canonical([section, key, value]))}`), MARK_LENGTH);
}

/** Where there is little room, marks are stored cut short. */
export function isAmong(mark: string, marks: readonly string[]): boolean {
  return marks.some((stored) => mark.startsWith(stored));
}

/** Splits marks of one length that were stored as one text. */
export function splitMarks(text: string, length: number): string[] {
  return text.match(new RegExp(`.{${length}}`, "g")) ?? [];
}
