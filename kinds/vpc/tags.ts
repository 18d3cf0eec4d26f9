import { own } from "../../core/basics/digest.ts";
import { isAmong, isKeep, markOf, splitMarks } from "../../core/policy/ownership.ts";
import type { ReadContext } from "../../core/ports/kind-context.ts";
import type { DeclaredTags, TagEdits } from "./desired.ts";
import { MARKS_TAG, type Part, type Tags } from "./network.ts";
import type { Subject, Worklist } from "./tasks.ts";

const MAX_TAGS = 50;
/**
 * At this length, the marks of all the tags that a part can have fit in one tag's 256 characters.
 */
const STORED_LENGTH = 5;

/** What the run knows of earlier manifests, beside the marks on the parts themselves. */
export type Past = Pick<ReadContext, "patch" | "marks">;

interface Tagging {
  subject: Subject;
  /** Undefined when it has yet to be made. */
  part?: Part;
  declared: DeclaredTags;
  /**
   * Adds the tags that name the part. `undone` lists the keys that are removed unless it gives them
   * a value.
   */
  named: (edits: TagEdits, undone: string[]) => TagEdits;
}

/** Whether a part can take one more tag after these edits. AWS's own tags do not count. */
export function hasRoom(tags: Tags, edits: TagEdits): boolean {
  const left = Object.entries({ ...tags, ...edits, [MARKS_TAG]: null });
  return left.filter(([key, value]) => value !== null && !key.startsWith("aws:")).length < MAX_TAGS;
}

/**
 * The edits that give a part its declared tags, remove those that a manifest set and no longer
 * names, and mark the rest.
 */
export function tagEditsFor(
  work: Worklist,
  past: Past,
  { subject, part, declared, named }: Tagging,
): TagEdits {
  const tags = part?.tags ?? {};
  const wanted = withKeptValues(declared, tags);
  if (past.patch) return named(wanted, []);

  const stored = splitMarks(tags[MARKS_TAG] ?? "", STORED_LENGTH);
  const isStored = ([key, value]: Tag): boolean => isAmong(markOf("tag", key, value), stored);
  // The ledger has one list for the whole network, so its marks name the part too.
  const ledgerMark = ([key, value]: Tag): string => markOf(`tag of ${part?.id}`, key, value);
  const isMarked = (tag: Tag): boolean => isStored(tag) || past.marks.includes(ledgerMark(tag));
  const undone = Object.entries(tags).flatMap((tag) =>
    !Object.hasOwn(declared, tag[0]) && isMarked(tag) ? [tag[0]] : [],
  );
  const ours = Object.entries(wanted).filter(
    (tag) => tag[1] !== null && (!isKeep(declared[tag[0]]) || isMarked(tag)),
  );
  work.marks.push(...ours.filter((tag) => !isStored(tag)).map(ledgerMark));

  const edits = {
    ...Object.fromEntries(undone.map((key) => [key, null])),
    ...named(wanted, undone),
  };
  // A part that is as declared is not written to just to be marked. The ledger covers it.
  if (Object.entries(edits).every(([key, value]) => (own(tags, key) ?? null) === value))
    return edits;
  const marks = ours
    .map(([key, value]) => markOf("tag", key, value).slice(0, STORED_LENGTH))
    .toSorted();
  const fits = hasRoom(tags, edits);
  if (marks.length > 0 && !fits) {
    work.warnings.push(
      `${subject.path} has no room for the tag ${MARKS_TAG}, so only the ledger knows which tags were declared.`,
    );
  }
  return { ...edits, [MARKS_TAG]: marks.length > 0 && fits ? marks.join("") : null };
}

type Tag = [key: string, value: string | null];

/** A tag that is to be kept is one that is declared with the value it has. */
function withKeptValues(declared: DeclaredTags, tags: Tags): TagEdits {
  const entries = Object.entries(declared).map(([key, value]) => [
    key,
    isKeep(value) ? own(tags, key) : value,
  ]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as TagEdits;
}
