import { isMap } from "../basics/digest.ts";

export const MASK = "****";

export type Redact = <T>(value: T) => T;

/**
 * Below this length a secret is masked only as a whole word, or it would shred text that merely
 * contains it.
 */
const SHORT = 6;
const UNMISTAKABLE_LENGTH = 12;

/** Fields whose values are our own words or the names of things, and which programs match on. */
const OWN_FIELDS = new Set([
  "outcome",
  "action",
  "drift",
  "code",
  "nature",
  "hint",
  "fingerprint",
  "type",
  "status",
  "path",
  "from",
]);
/** Fields under which every key is the user's. */
const USER_FIELDS = new Set(["outputs", "value", "before", "after"]);
/** Fields that hold what a provider said or showed, in which a secret can stand anywhere. */
const QUOTING_FIELDS = new Set([
  "reason",
  "message",
  "lines",
  "note",
  "warnings",
  "before",
  "after",
]);

/**
 * The texts that would give a secret value away: itself, its leaves and items, and how JSON and
 * URLs quote it.
 */
function spellings(secret: unknown): string[] {
  if (typeof secret === "object" && secret !== null)
    return Object.values(secret).flatMap(spellings);
  if (typeof secret !== "string" && typeof secret !== "number") return [];
  const plain = String(secret);
  const parts = plain.split(/[,\n]/).filter((part) => part.trim().length >= SHORT);
  const quoted = JSON.stringify(plain).slice(1, -1);
  const encoded = [
    encodeURIComponent(Buffer.from(plain).toString()),
    JSON.stringify(quoted).slice(1, -1),
  ];
  return [plain, plain.trim(), quoted, ...encoded, ...parts.map((part) => part.trim())].filter(
    Boolean,
  );
}

/**
 * Whether a text cannot turn up in a name or an address by chance, as `postgres` or `shop-prod-eu1`
 * can.
 */
function isUnmistakable(text: string): boolean {
  const mixed = /[^\w.-]/.test(text) || (/\d/.test(text) && /[a-z]/i.test(text));
  const isLowerCaseName = /^([a-z]+\d*|\d+)([_.-]([a-z]+\d*|\d+))+$/.test(text);
  return mixed && !isLowerCaseName && text.length >= UNMISTAKABLE_LENGTH;
}

function maskerOf(texts: string[]): (text: string) => string {
  if (texts.length === 0) return (text) => text;
  const patterns = texts.map((text) => {
    const escaped = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return text.length < SHORT ? `(?<![\\w-])${escaped}(?![\\w-])` : escaped;
  });
  const pattern = new RegExp(patterns.join("|"), "g");
  return (text) => text.replace(pattern, MASK);
}

/**
 * Returns a function that masks the given secrets in any JSON value. It is the second line of
 * defence: each kind follows where secrets flow in a template, and hides the outputs and ids that
 * they reach. So outside of messages and property values, only a secret that cannot be there by
 * chance is masked.
 */
export function redactor(secrets: unknown[]): Redact {
  const texts = [...new Set(secrets.flatMap(spellings))].toSorted((a, b) => b.length - a.length);
  if (texts.length === 0) return (value) => value;
  const maskAll = maskerOf(texts);
  const maskUnmistakable = maskerOf(texts.filter(isUnmistakable));

  function mask(value: unknown, inside: { users: boolean; quoting: boolean }): unknown {
    if (typeof value === "string") return inside.quoting ? maskAll(value) : maskUnmistakable(value);
    if (typeof value === "number")
      return inside.quoting && texts.includes(String(value)) ? MASK : value;
    if (Array.isArray(value)) return value.map((item) => mask(item, inside));
    if (!isMap(value)) return value;
    const entries = Object.entries(value).map(([key, item]) => {
      if (inside.users) return [key, mask(item, inside)];
      if (typeof item === "string" && OWN_FIELDS.has(key)) return [key, item];
      return [key, mask(item, { users: USER_FIELDS.has(key), quoting: QUOTING_FIELDS.has(key) })];
    });
    return Object.fromEntries(entries);
  }
  return <T>(value: T) => mask(value, { users: false, quoting: false }) as T;
}
