import { isMap } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import { truthOf } from "../../core/manifest/fields.ts";
import { same } from "./ids.ts";
import type { Declaration } from "./template.ts";

function fromJson(value: unknown): unknown {
  if (typeof value !== "string") return value;
  try {
    return JSON.parse(value, (_, item: unknown) => {
      if (typeof item === "number" && Math.abs(item) > Number.MAX_SAFE_INTEGER)
        throw new RangeError("It would be rounded");
      return item;
    });
  } catch {
    return undefined;
  }
}

function toText(value: unknown): unknown {
  return typeof value === "string" || typeof value === "number" || typeof value === "boolean"
    ? String(value)
    : undefined;
}

function toInteger(value: unknown): unknown {
  const number = typeof value === "string" && /^[+-]?\d+$/.test(value) ? Number(value) : value;
  return Number.isSafeInteger(number) ? number : undefined;
}

function toBoolean(value: unknown): unknown {
  const truth = truthOf(value);
  return typeof truth === "boolean" ? truth : undefined;
}

/** A stack's output can only give a list as text with commas. */
function toList(value: unknown): unknown {
  if (typeof value === "string" && !/^\s*[[{]/.test(value))
    return value === "" ? [] : value.split(",").map((item) => item.trim());
  const list = fromJson(value);
  return Array.isArray(list) ? list : undefined;
}

function toMap(value: unknown): unknown {
  const map = fromJson(value);
  return isMap(map) ? map : undefined;
}

const EXACT = " whose numbers have at most 15 digits";

const TYPES = new Map<string | undefined, [wanted: string, convert: (value: unknown) => unknown]>([
  ["string", ["text", toText]],
  ["securestring", ["text", toText]],
  ["int", ["a whole number of at most 15 digits", toInteger]],
  ["bool", ["true or false", toBoolean]],
  ["array", [`a list${EXACT}`, toList]],
  ["object", [`a map${EXACT}`, toMap]],
  ["secureobject", [`a map${EXACT}`, toMap]],
]);

/** The value as the declared type. A message never repeats the value, which may be a secret. */
export function convert(value: unknown, { name, type, allowed }: Declaration, at: string): unknown {
  const rule = TYPES.get(type);
  if (!rule) return value;
  const converted = rule[1](value);
  if (converted === undefined) {
    throw badInput(
      "InvalidParameter",
      `${at}: parameter ${name} must be ${rule[0]}`,
      `Give it a value of type ${type}.`,
    );
  }
  if (
    allowed &&
    typeof converted !== "object" &&
    !allowed.some((item) => same(JSON.stringify(item), JSON.stringify(converted)))
  ) {
    const hint = `Use one of ${allowed.map((item) => JSON.stringify(item)).join(", ")}.`;
    throw badInput(
      "InvalidParameter",
      `${at}: the template does not allow this value of parameter ${name}`,
      hint,
    );
  }
  return converted;
}

/** Whether a value holds one of these references, such as `$secret`, at any depth. */
export function holds(value: unknown, references: string[]): boolean {
  if (typeof value !== "object" || value === null) return false;
  return Object.entries(value).some(
    ([key, item]) => references.includes(key) || holds(item, references),
  );
}
