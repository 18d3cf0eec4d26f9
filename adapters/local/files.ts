import { readFileSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, normalize, resolve } from "node:path";
import { badInput, failureOf } from "../../core/basics/errors.ts";
import { assertReadableSize } from "../../core/files/text.ts";
import type { Aws, Files } from "../../core/ports/ports.ts";
import { readObject, s3LocationOf } from "../aws/files.ts";

/** The local disk, and S3 for URLs. */
export function localFiles(cwd: string, aws: Aws): Files {
  return {
    async read(given, beside) {
      const object = s3LocationOf(given, beside);
      if (object) return readObject(aws, object);
      // A manifest that was written on Windows runs in CI too.
      const path = given.replaceAll("\\", "/");
      const location =
        isAbsolute(path) || beside === undefined ? normalize(path) : join(dirname(beside), path);
      return { location, bytes: bytesOf(resolve(cwd, location), location) };
    },
  };
}

function bytesOf(path: string, location: string): Uint8Array {
  try {
    const stats = statSync(path);
    if (stats.isDirectory())
      throw badInput("NoSuchFile", `${location} is a folder, not a file`, "Name the file in it.");
    assertReadableSize(location, stats.size);
    return readFileSync(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === undefined) throw error;
    if (code === "ENOENT")
      throw badInput(
        "NoSuchFile",
        `there is no file ${location}`,
        "Check the path. It counts from the file that names it.",
      );
    throw badInput(
      "NoSuchFile",
      `${location} cannot be read: ${failureOf(error).message}`,
      "Check the path and its permissions.",
    );
  }
}
