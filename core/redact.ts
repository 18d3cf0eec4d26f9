import { isMap } from "./digest.ts";

export const MASK = "****";

/** Below this length a secret is masked only as a whole word, or it would shred ids that merely contain it. */
const SHORT = 6;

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

/** The texts that would give a secret value away: itself, its leaves and items, and how JSON and URLs quote it. */
function spellings(secret: unknown): string[] {
  if (typeof secret === "object" && secret !== null) return Object.values(secret).flatMap(spellings);
  if (typeof secret !== "string" && typeof secret !== "number") return [];
  const plain = String(secret);
  const parts = plain.split(/[,\n]/).filter((part) => part.trim().length >= SHORT);
  const quoted = JSON.stringify(plain).slice(1, -1);
  const encoded = [encodeURIComponent(Buffer.from(plain).toString()), JSON.stringify(quoted).slice(1, -1)];
  return [plain, plain.trim(), quoted, ...encoded, ...parts.map((part) => part.trim())].filter(Boolean);
}

/** Returns a function that masks the secrets in any JSON value. */
export function redactor(secrets: unknown[]): <T>(value: T) => T {
  const texts = [...new Set(secrets.flatMap(spellings))].toSorted((a, b) => b.length - a.length);
  if (texts.length === 0) return (value) => value;
  const patterns = texts.map((text) => {
    const escaped = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return text.length < SHORT ? `(?<![\\w-])${escaped}(?![\\w-])` : escaped;
  });
  const pattern = new RegExp(patterns.join("|"), "g");
  const mask = (value: unknown, users: boolean, top = false): unknown => {
    if (typeof value === "string") return value.replace(pattern, MASK);
    if (typeof value === "number") return users && texts.includes(String(value)) ? MASK : value;
    if (Array.isArray(value)) return value.map((item) => mask(item, users));
    if (!isMap(value)) return value;
    const own = (key: string, item: unknown): boolean =>
      !users && typeof item === "string" && (OWN_FIELDS.has(key) || (top && key === "id"));
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, own(key, item) ? item : mask(item, users || USER_FIELDS.has(key))]),
    );
  };
  return <T>(value: T) => mask(value, false, true) as T;
}
