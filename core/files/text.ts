import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { badInput } from "../basics/errors.ts";
import { LIMITS } from "../basics/limits.ts";

export interface ReadFile {
  /** The location as messages show it. */
  location: string;
  bytes: Uint8Array;
  /** The S3 version, where there is one. */
  version?: string;
}

export interface TextFile extends Omit<ReadFile, "bytes"> {
  /** Without a byte-order mark, and with LF line ends. */
  text: string;
}

export function assertReadableSize(location: string, bytes: number): void {
  if (bytes <= LIMITS.fileBytes) return;
  throw badInput(
    "TooLarge",
    `${location}: the file is larger than ${LIMITS.fileBytes / 1024 / 1024} MB`,
    "Check the path, or split the file.",
  );
}

/** Line ends become LF, so that a revision and a plan id are the same from every checkout. */
export function asTextFile({ location, bytes, version }: ReadFile): TextFile {
  const text = legacyHookDecode(bytes).replace(/\r\n?/g, "\n");
  const damaged = text.search(/[\uFFFD\0]/);
  if (damaged < 0) return { location, text, version };
  const line = text.slice(0, damaged).split("\n").length;
  throw badInput(
    "BadEncoding",
    `${location}:${line}: this is not UTF-8 text`,
    "Save the file as UTF-8.",
  );
}

const escaped = (character: string): string =>
  `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/**
 * CI systems obey `##[error]`, `##vso[...]` and the like anywhere in a line. The escape means the
 * same inside JSON.
 */
export function withoutLogCommands(text: string): string {
  return text.replace(/(?<=#)#(?=\w*\[)/g, escaped);
}

/**
 * Puts text on one line, and shows control and direction characters as escapes, so that text from a
 * file or a cloud cannot steer what displays it. GitHub obeys a line that starts with `::`.
 */
export function printable(text: string): string {
  const oneLine = text
    .replace(/[\t\r\n]+/g, " ")
    .replace(/[\p{Cc}\u2028\u2029\u202A-\u202E\u2066-\u2069]/gu, escaped);
  return withoutLogCommands(oneLine).replace(/(?<=^\s*):(?=:[a-z][\w-]*(?:::|\s|$))/i, escaped);
}
