import { locatedAt, type Problems } from "../../core/basics/errors.ts";
import type { Document, Path } from "../../core/files/document.ts";
import { filesNamedIn } from "../../core/manifest/variables.ts";
import type { SharedReads } from "./shared-reads.ts";

/**
 * The text of each file that a `$file` names, by the path as it is written, and the files'
 * locations. One that cannot be read is a problem, and its path stands in for its text.
 */
export async function readNamedFiles(
  { value, at }: Pick<Document, "value" | "at">,
  besideOf: (place: Path) => string,
  reads: SharedReads,
  problems: Problems,
): Promise<{ texts: Map<string, string>; locations: string[] }> {
  const wanted = filesNamedIn(value);
  const reading = wanted.map(async ([path, place]) => ({
    ...(await locatedAt(at(place), reads.text(path, besideOf(place)))),
    path,
  }));
  const named = await problems.settle(reading);
  return {
    texts: new Map([
      ...wanted.map(([path]) => [path, path] as const),
      ...named.map(({ path, text }) => [path, text] as const),
    ]),
    locations: named.map(({ location }) => location),
  };
}
