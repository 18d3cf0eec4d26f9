import { locatedAt, Problems } from "../../core/basics/errors.ts";
import type { Document, Path } from "../../core/files/document.ts";
import { filesNamedIn } from "../../core/manifest/variables.ts";
import type { SharedReads } from "./shared-reads.ts";

/**
 * The text of each file that a `$file` names, by the path as it is written, and the files'
 * locations.
 */
export async function readNamedFiles(
  { value, at }: Pick<Document, "value" | "at">,
  besideOf: (place: Path) => string,
  reads: SharedReads,
): Promise<{ texts: Map<string, string>; locations: string[] }> {
  const problems = new Problems();
  const reading = filesNamedIn(value).map(async ([path, place]) => ({
    ...(await locatedAt(at(place), reads.text(path, besideOf(place)))),
    path,
  }));
  const named = await problems.settle(reading);
  problems.assertNone();
  return {
    texts: new Map(named.map(({ path, text }) => [path, text])),
    locations: named.map(({ location }) => location),
  };
}
