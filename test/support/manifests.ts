import { Problems } from "../../core/basics/errors.ts";
import { parseManifest, readManifestDocument } from "../../core/manifest/parse.ts";
import { filesNamedIn } from "../../core/manifest/variables.ts";
import { DECLARABLE } from "../../kinds/registry.ts";

/** A manifest's entries, without the files that it names. */
export function entriesOf(file, environment) {
  const document = readManifestDocument(file, DECLARABLE);
  const files = new Map(filesNamedIn(document.value).map(([path]) => [path, "text"]));
  const problems = new Problems();
  const entries = parseManifest(document, { environment, files }, DECLARABLE, problems);
  problems.assertNone();
  return entries;
}
