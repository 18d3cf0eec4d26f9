import { canonical, digest, isMap } from "../../core/basics/digest.ts";
import { field } from "./ids.ts";
import { joinPath } from "./template.ts";

// A value of a template that cannot be worked out without Azure, and where secrets stand in it.

export type Json = Record<string, unknown>;

/**
 * Where in a value a secret stands: keys in lower case, joined by dots, without the indexes of
 * lists. "" is the whole value.
 */
type Paths = string[];

/**
 * Past this, a value counts as one secret. It bounds the work on resources that seem to refer to
 * each other.
 */
const MAX_PATHS = 200;

const [FIXED, MOVING] = ["[fixed(", "[moving("];

/** Whether this is the text of an `Unknown` that has one value for as long as the text stays. */
export function isFixed(text: unknown): boolean {
  return typeof text === "string" && text.startsWith(FIXED);
}

export interface Target {
  type?: string;
  name: unknown;
}

export class Unknown {
  /**
   * Equal for one expression over the same inputs. It looks like any expression that what-if leaves
   * unevaluated.
   */
  readonly text: string;
  readonly secrets: Paths;
  /** The resource that it is the id of. */
  target?: Target;

  /**
   * `mayMove` says that it is read at run time, so that equal text does not make an equal value.
   */
  constructor(origin: unknown, secrets: Paths = [], mayMove = false) {
    const distinct = [...new Set(secrets)];
    const source = canonical(origin);
    this.text = `${mayMove || source.includes(MOVING) ? MOVING : FIXED}'${digest(source)}')]`;
    this.secrets = distinct.includes("") || distinct.length > MAX_PATHS ? [""] : distinct;
  }

  toJSON(): string {
    return this.text;
  }
}

export const SECRET = new Unknown("secret", [""], true);
export const COPY_INDEX = new Unknown("copyIndex");

export function secretsIn(value: unknown): Paths {
  if (value instanceof Unknown) return value.secrets;
  if (Array.isArray(value)) return value.flatMap(secretsIn);
  if (!isMap(value)) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    secretsIn(item).map((path) => joinPath(key, path)),
  );
}

export function isSecret(value: unknown): boolean {
  return secretsIn(value).length > 0;
}

export function isKnownMap(value: unknown): value is Json {
  return isMap(value) && !(value instanceof Unknown);
}

/** A value that is made from these, and so gives away any secret in them. */
export function derived(origin: unknown, inputs: unknown[]): Unknown {
  return new Unknown(origin, isSecret(inputs) ? [""] : []);
}

export function member(value: unknown, key: unknown): unknown {
  const origin = ["member", value, key];
  if (isSecret(key)) return derived(origin, [key]);
  if (Array.isArray(value) && typeof key === "number" && key in value) return value[key];
  if (isKnownMap(value) && typeof key === "string") return field(value, key) ?? null;
  if (isKnownMap(value)) return new Unknown(origin, secretsIn(Object.values(value)));
  const paths = secretsIn(value);
  if (typeof key === "number" || key === COPY_INDEX || Array.isArray(value))
    return new Unknown(origin, paths);
  // A computed key may be a list's index, or any key of a map.
  if (typeof key !== "string")
    return new Unknown(origin, [...paths, ...paths.map((path) => path.replace(/^[^.]*\.?/, ""))]);
  const prefix = `${key.toLowerCase()}.`;
  const inside = paths.filter((path) => path === "" || `${path}.`.startsWith(prefix));
  return new Unknown(
    origin,
    inside.map((path) => path.slice(prefix.length)),
  );
}
