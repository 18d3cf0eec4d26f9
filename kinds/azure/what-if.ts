import type { GenericResource, WhatIfChange, WhatIfPropertyChange } from "@azure/arm-resources";
import { isMap } from "../../core/basics/digest.ts";
import { refusal } from "../../core/basics/errors.ts";
import type { Change, PropertyChange } from "../../core/results/results.ts";
import { causesOf, leavesOf } from "./faults.ts";
import { isMarker, withoutMarkers } from "./group-tags.ts";
import { DEPLOYMENT_TYPE, describeId, isInside, NETWORK_TYPE, parseId, same } from "./ids.ts";
import { governsParent, hasRetention, retentionNote, shortenedBy } from "./retention.ts";
import { isUnevaluated, section } from "./template.ts";

interface Answer {
  status?: string;
  error?: unknown;
  properties?: {
    changes?: WhatIfChange[];
    potentialChanges?: WhatIfChange[];
    diagnostics?: { level?: string }[];
  };
}

export interface Forecast {
  changes: Change[];
  /** The changes without those that rest on something that what-if could not work out. */
  certain: Change[];
  /** What-if left part of the template out, so having no changes proves nothing. */
  partial: boolean;
  /** The ids that it did expand, if it skipped a nested deployment. */
  expanded?: string[];
  warnings: string[];
}

/** Starts a warning that quotes Azure. */
export const INCOMPLETE = "What-if is incomplete: ";

function flatten(delta: WhatIfPropertyChange[] | undefined, prefix = ""): PropertyChange[] {
  return (delta ?? []).flatMap(({ path, propertyChangeType, before, after, children }) => {
    const full = /^\d+$/.test(path)
      ? `${prefix}[${path}]`
      : [prefix, path].filter(Boolean).join(".");
    if (propertyChangeType === "NoEffect" || isMarker(path.replace(/^tags\./i, ""))) return [];
    if (children?.length) return flatten(children, full);
    // Azure leaves a secure parameter unevaluated, and what stands there now would be the last
    // secret.
    const shown = isUnevaluated(after) ? {} : { before: withoutMarkers(before ?? undefined) };
    return [{ path: full, ...shown, after: withoutMarkers(after ?? undefined) }];
  });
}

/** A child resource has no location of its own, though a template may give it one. */
function isNoise({ path, before, after }: PropertyChange): boolean {
  return isUnevaluated(after) || (path === "location" && before === undefined);
}

function namesOf(list: unknown): string[] {
  return (Array.isArray(list) ? list : [list]).flatMap((item) =>
    isMap(item) && typeof item.name === "string" ? [item.name] : [],
  );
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
 * Deploying a network replaces its list of subnets, even in incremental mode. Peerings go only if
 * the template lists others.
 */
function networkLosses(change: WhatIfChange, id: string, groupId: string): Change[] {
  if (!same(parseId(id).type, NETWORK_TYPE)) return [];
  const lists = [
    "subnets",
    ...("virtualNetworkPeerings" in section(change.after, "properties")
      ? ["virtualNetworkPeerings"]
      : []),
  ];
  return lists.flatMap((list) =>
    dropped(change, list).map((name) =>
      loss(`${id}/${list}/${name}`, groupId, `The template's network does not list it in ${list}`),
    ),
  );
}

export function loss(id: string, groupId: string, note?: string): Change {
  return {
    action: "remove",
    ...describeId(id, groupId),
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
function translate(change: WhatIfChange, groupId: string, created: string[]): Change[] {
  const id = change.resourceId ?? change.symbolicName ?? "unnamed";
  const subject = describeId(id, groupId);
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
      return [loss(id, groupId, "Complete mode deletes what the template lacks")];
    case "Modify": {
      const properties = flatten(change.delta);
      const modified: Change = {
        action: "modify",
        ...subject,
        id,
        properties,
        ...retentionLoss(change, subject.type),
      };
      return [...(properties.length > 0 ? [modified] : []), ...networkLosses(change, id, groupId)];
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
  groupId: string,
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
      loss(id!, groupId, "What-if does not account for it, so complete mode may delete it"),
    );
}

/**
 * A network that what-if calls ignored may be in the part that it could not expand, and be deployed
 * without its subnets.
 */
function unseenNetworks(reported: WhatIfChange[], groupId: string): Change[] {
  const ids = reported.flatMap(({ changeType, resourceId }) =>
    changeType === "Ignore" && resourceId ? [resourceId] : [],
  );
  const note =
    "What-if could not expand the whole template, so it may deploy this network without its subnets";
  return ids
    .filter((id) => same(parseId(id).type, NETWORK_TYPE))
    .map((id) => ({ ...loss(id, groupId, note), action: "modify" }));
}

function withoutNoise(change: Change): Change[] {
  if (change.action !== "modify") return [change];
  const properties = (change.properties ?? []).filter((property) => !isNoise(property));
  return properties.length > 0 ? [{ ...change, properties }] : [];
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
  groupId: string,
  contents: GenericResource[] = [],
): Forecast {
  const { status, error, properties } = (body ?? {}) as Answer;
  if (
    status !== "Succeeded" ||
    error ||
    !Array.isArray(properties?.changes ?? properties?.potentialChanges)
  )
    throw whatIfFailure(error, name);
  const [definite, potential] = [properties?.changes ?? [], properties?.potentialChanges ?? []];
  const idsOf = (wanted: (type: string) => boolean): string[] =>
    [...definite, ...potential].flatMap(({ changeType, resourceId }) =>
      resourceId && wanted(changeType) ? [resourceId] : [],
    );
  const created = idsOf((type) => type === "Create");
  const sure = definite.flatMap((change) => translate(change, groupId, created));
  const possible = potential
    .flatMap((change) => translate(change, groupId, created))
    .map((change) => ({ ...change, note: "It may not happen" }));
  const diagnostics = (properties?.diagnostics ?? []).filter(({ level }) => level !== "Info");
  const unsure = definite.some(
    ({ changeType }) => changeType === "Deploy" || changeType === "Unsupported",
  );
  const unseen =
    diagnostics.length > 0 && contents.length === 0 ? unseenNetworks(definite, groupId) : [];
  return {
    changes: [
      ...sure,
      ...possible,
      ...unseen,
      ...unaccounted([...definite, ...potential], contents, groupId),
    ],
    certain: sure.flatMap(withoutNoise),
    partial: unsure || possible.length > 0 || diagnostics.length > 0,
    ...(diagnostics.length > 0 && { expanded: idsOf((type) => type !== "Ignore") }),
    warnings: leavesOf(diagnostics).map(({ reason }) => INCOMPLETE + reason),
  };
}
