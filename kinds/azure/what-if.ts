import type { GenericResource, WhatIfChange, WhatIfPropertyChange } from "@azure/arm-resources";
import { digest, isMap } from "../../core/basics/digest.ts";
import { refusal } from "../../core/basics/errors.ts";
import type { Change, PropertyChange } from "../../core/results/results.ts";
import { causesOf, leavesOf } from "./faults.ts";
import { isMarker, withoutMarkers } from "./group-tags.ts";
import { DEPLOYMENT_TYPE, describeId, isInside, isOfType, NETWORK_TYPE, same } from "./ids.ts";
import { namesOf, NETWORK_LISTS, replacesList } from "./network-lists.ts";
import { governsParent, hasRetention, retentionNote, shortenedBy } from "./retention.ts";
import { isUnevaluated, section } from "./template.ts";

interface Answer {
  status?: string;
  error?: unknown;
  properties?: {
    changes?: WhatIfChange[];
    potentialChanges?: WhatIfChange[];
    diagnostics?: { level?: string; target?: string }[];
  };
}

export interface Preview {
  changes: Change[];
  /** What it is sure of, with the changes that each entry stands for. */
  definite: { reported: WhatIfChange; changes: Change[] }[];
  /** The ids of the template's resources that it expanded. */
  reported: string[];
  expanded: WhatIfChange[];
  /** Names what the template expanded to, whatever is deployed. */
  expansion: string;
  /** It cannot tell what becomes of some resource. */
  unsure: boolean;
  /** The ids that it warns of, if it warns that it may have left something out. */
  skipped?: string[];
  warnings: string[];
}

/** Starts a warning that quotes Azure. */
export const INCOMPLETE = "What-if is incomplete: ";

/** One entry for each tag, where what-if shows all tags as added or removed. */
function eachTag({ before, after }: WhatIfPropertyChange): PropertyChange[] {
  const [was, will] = [before ?? {}, after ?? {}] as Record<string, unknown>[];
  return Object.keys({ ...was, ...will })
    .filter((name) => !isMarker(name))
    .map((name) => ({ path: `tags.${name}`, before: was![name], after: will![name] }));
}

export function leavesIn(delta: WhatIfPropertyChange[] | undefined, prefix = ""): PropertyChange[] {
  return (delta ?? []).flatMap((entry) => {
    const { path, propertyChangeType, before, after, children } = entry;
    const full = /^\d+$/.test(path)
      ? `${prefix}[${path}]`
      : [prefix, path].filter(Boolean).join(".");
    if (propertyChangeType === "NoEffect" || isMarker(path.replace(/^tags\./i, ""))) return [];
    if (children?.length) return leavesIn(children, full);
    if (full === "tags" && isMap(before ?? {}) && isMap(after ?? {})) return eachTag(entry);
    return [
      {
        path: full,
        before: withoutMarkers(before ?? undefined),
        after: withoutMarkers(after ?? undefined),
      },
    ];
  });
}

/**
 * Azure leaves a secure parameter unevaluated, and what stands there now would be the last secret.
 */
export function shown({ path, before, after }: PropertyChange): PropertyChange {
  return isUnevaluated(after) ? { path, after } : { path, before, after };
}

/**
 * The items of a list property that the change drops, by the whole resource where Azure sends it
 * and by the delta too.
 */
function dropped(change: WhatIfChange, list: string): string[] {
  const entry = change.delta?.find(({ path }) => same(path, `properties.${list}`));
  if (entry?.propertyChangeType === "NoEffect") return [];
  const steps = entry?.children?.length ? entry.children : entry ? [entry] : [];
  const before = [
    ...namesOf(section(change.before, "properties")[list]),
    ...steps.flatMap((step) => namesOf(step.before)),
  ];
  const after = [
    ...namesOf(section(change.after, "properties")[list]),
    ...steps.flatMap((step) => namesOf(step.after)),
  ];
  return [...new Set(before)].filter((name) => !after.some((kept) => same(kept, name)));
}

/**
 * Whether the template may give a network this list, which what-if does not show if it is empty.
 */
export type ListTest = (id: string, list: string) => boolean;

/** Takes out the deletions that what-if shows for a network's lists, and that will not happen. */
function withoutKeptLists(change: WhatIfChange, mayGive: ListTest): WhatIfChange {
  const id = change.resourceId ?? "";
  if (change.changeType !== "Modify" || !isOfType(id, NETWORK_TYPE)) return change;
  const { after, delta = [] } = change;
  const kept = NETWORK_LISTS.filter(
    (list) =>
      !replacesList(list, section(after, "properties"), after?.apiVersion) && !mayGive(id, list),
  ).map((list) => `properties.${list}`);
  const rest = delta.filter(({ path }) => !kept.some((other) => same(other, path)));
  return {
    ...change,
    delta: [...rest, ...kept.map((path) => ({ path, propertyChangeType: "NoEffect" as const }))],
  };
}

function networkLosses(change: WhatIfChange, id: string, scopeId: string): Change[] {
  const lists = isOfType(id, NETWORK_TYPE) ? NETWORK_LISTS : [];
  return lists.flatMap((list) =>
    dropped(change, list).map((name) =>
      loss(`${id}/${list}/${name}`, scopeId, `The template's network does not list it in ${list}`),
    ),
  );
}

export function loss(id: string, scopeId: string, note?: string): Change {
  return {
    action: "remove",
    ...describeId(id, scopeId),
    id,
    destructive: true,
    ...(note ? { note } : {}),
  };
}

function retentionLoss(
  { before, after, delta = [] }: WhatIfChange,
  type: string,
): Pick<Change, "destructive" | "note"> {
  const ignored = delta.filter(({ propertyChangeType }) => propertyChangeType === "NoEffect");
  const paths = shortenedBy(type, before?.properties, after?.properties).filter(
    (path) => !ignored.some((entry) => same(entry.path, path)),
  );
  return paths.length > 0 ? { destructive: true, note: retentionNote(paths) } : {};
}

/** `created` lists the resources that the deployment adds, which hold no data yet. */
function translate(change: WhatIfChange, scopeId: string, created: string[]): Change[] {
  const id = change.resourceId ?? change.symbolicName ?? "unnamed";
  const subject = describeId(id, scopeId);
  switch (change.changeType) {
    case "NoChange":
    case "Ignore":
      return [];
    case "Create": {
      const governsData =
        governsParent(subject.type) && !created.some((parent) => isInside(id, parent));
      return [
        { action: "add", ...subject, ...(governsData && retentionLoss(change, subject.type)) },
      ];
    }
    case "Delete":
      return [loss(id, scopeId, "Complete mode deletes what the template lacks")];
    case "Modify": {
      const properties = leavesIn(change.delta).map(shown);
      const modified: Change = {
        action: "modify",
        ...subject,
        id,
        properties,
        ...retentionLoss(change, subject.type),
      };
      return [...(properties.length > 0 ? [modified] : []), ...networkLosses(change, id, scopeId)];
    }
    default: {
      const note = change.unsupportedReason ?? "What-if cannot tell whether it changes";
      // Not knowing means that a network's subnets may go, or that a data service may keep less.
      const isRisky = same(subject.type, NETWORK_TYPE) || hasRetention(subject.type);
      return [{ action: "modify", ...subject, id, note, ...(isRisky && { destructive: true }) }];
    }
  }
}

/**
 * What-if reports what it could not expand as ignored, and knows nothing of what came after it.
 * Complete mode may delete either.
 */
function unaccounted(
  reported: WhatIfChange[],
  contents: GenericResource[],
  scopeId: string,
): Change[] {
  const typeOf = new Map(
    reported.map(({ resourceId, changeType }) => [resourceId?.toLowerCase(), changeType]),
  );
  const fate = (id: string | undefined): string => (id && typeOf.get(id.toLowerCase())) || "Ignore";
  return contents
    .filter(
      ({ id, managedBy }) =>
        fate(id) === "Ignore" && ["Ignore", "Delete"].includes(fate(managedBy)),
    )
    .map(({ id }) =>
      loss(id!, scopeId, "What-if does not account for it, so complete mode may delete it"),
    );
}

export function whatIfFailure(
  error: unknown,
  name: string,
  hint = "Fix what the causes name, then run it again.",
): Error {
  const causes = causesOf(error, name, DEPLOYMENT_TYPE);
  return refusal(
    "WhatIfFailed",
    `Azure could not preview ${name}: ${causes[0]?.reason ?? "it gave no reason"}`,
    hint,
    causes,
  );
}

/**
 * Reads a finished what-if. `contents` is what the group holds, in complete mode. A failed one
 * throws, since it has no changes.
 */
export function readWhatIf(
  body: unknown,
  name: string,
  scopeId: string,
  contents: GenericResource[] = [],
  mayGive: ListTest = () => false,
): Preview {
  const { status, error, properties } = (body ?? {}) as Answer;
  if (
    status !== "Succeeded" ||
    error ||
    !Array.isArray(properties?.changes ?? properties?.potentialChanges)
  )
    throw whatIfFailure(error, name);
  const [sure = [], potential = []] = [properties?.changes, properties?.potentialChanges].map(
    (list) => list?.map((change) => withoutKeptLists(change, mayGive)),
  );
  const all = [...sure, ...potential];
  const declared = all.filter(
    ({ changeType }) => changeType !== "Ignore" && changeType !== "Delete",
  );
  const created = all.flatMap(({ changeType, resourceId }) =>
    changeType === "Create" ? (resourceId ?? []) : [],
  );
  const definite = sure.map((reported) => ({
    reported,
    changes: translate(reported, scopeId, created),
  }));
  const possible = potential
    .flatMap((change) => translate(change, scopeId, created))
    .map((change) => ({ ...change, note: "It may not happen" }));
  const diagnostics = (properties?.diagnostics ?? []).filter(({ level }) => level !== "Info");
  const isUnsure = ({ changeType }: WhatIfChange): boolean =>
    changeType === "Deploy" || changeType === "Unsupported";
  return {
    changes: [
      ...definite.flatMap(({ changes }) => changes),
      ...possible,
      ...unaccounted(all, contents, scopeId),
    ],
    definite,
    reported: declared.flatMap(({ resourceId }) => resourceId ?? []),
    expanded: declared,
    expansion: digest(
      Object.fromEntries(
        declared.map(({ resourceId = "", after }) => [resourceId.toLowerCase(), after]),
      ),
    ),
    unsure: sure.some(isUnsure) || possible.length > 0,
    ...(diagnostics.length > 0 && { skipped: diagnostics.flatMap(({ target }) => target ?? []) }),
    warnings: leavesOf(diagnostics).map(({ reason }) => INCOMPLETE + reason),
  };
}
