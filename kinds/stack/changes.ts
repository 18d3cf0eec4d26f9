import type { ResourceChange } from "@aws-sdk/client-cloudformation";
import { MASK } from "../../core/redact.ts";
import type { Change, PropertyChange } from "../../core/results.ts";
import { templateOf, type Client } from "./api.ts";
import { readChangeSet, type ChangeSet } from "./change-set.ts";
import { isEmptyChangeSet } from "./error-texts.ts";
import { losesNothing } from "./harmless-types.ts";
import { removalOfNested, retains } from "./removal.ts";
import { carriesSecret, mayShow, parseDeployed, type Template } from "./template.ts";
import { STACK_TYPE } from "./types.ts";

/** One stack's level of a change set. */
export interface Level {
  prefix: string;
  before: Template | undefined;
  after: Template | undefined;
  /** Whether to fetch property values, and whether a parent passes a secret down. */
  values: boolean;
  secret: boolean;
}

/** Lists a change set's changes, through its nested change sets, and marks those that lose something. */
export async function changesOf(client: Client, changeSet: ChangeSet, level: Level): Promise<Change[]> {
  // Asking for values can hide whole changes, so they only decorate the plain description.
  const valued = level.values ? await readChangeSet(client, changeSet.ChangeSetId ?? "", undefined, true) : changeSet;
  const detailed = new Map(valued.changes.map((change) => [change.LogicalResourceId, change]));
  const changes = changeSet.changes.map(async (raw): Promise<Change[]> => {
    const { LogicalResourceId: id = "", ResourceType: type = "", PhysicalResourceId } = raw;
    const properties = propertiesOf(detailed.get(id) ?? raw, level);
    const change: Change = { action: actionOf(raw), path: level.prefix + id, type, id: PhysicalResourceId, properties };
    if (change.action === "add") return [change];
    // A nested stack that may stay is updated inside, where its own policy protects nothing.
    const mayStay = type === STACK_TYPE && change.action === "may-replace";
    if (change.action !== "modify" && !mayStay && isRetained(raw, level)) return [{ ...change, note: "the old one is retained" }];
    if (type === STACK_TYPE)
      return change.action === "remove" ? removalOfNested(client, change) : nestedChanges(client, raw, change, level);
    return [change.action === "modify" ? change : { ...change, destructive: !losesNothing(type) }];
  });
  return (await Promise.all(changes)).flat();
}

function actionOf({ Action, Replacement }: ResourceChange): Change["action"] {
  if (Action === "Add" || Action === "Import") return "add";
  if (Action === "Remove") return "remove";
  if (Replacement === "True") return "replace";
  return Action === "Modify" && Replacement !== "Conditional" ? "modify" : "may-replace";
}

function isRetained({ Action, PolicyAction, LogicalResourceId: id = "" }: ResourceChange, { before, after }: Level): boolean {
  if (Action === "Dynamic" && !survivesRemoval(id, { before, after })) return false;
  if (PolicyAction) return PolicyAction === "Retain" || PolicyAction === "ReplaceAndRetain";
  if (Action === "Remove") return retains(before?.resources[id]?.DeletionPolicy);
  // Without CloudFormation's word on it, both templates must agree.
  return [before, after].every((template) => retains(template?.resources[id]?.UpdateReplacePolicy));
}

/** A `Dynamic` action may turn out to be a removal. */
function survivesRemoval(id: string, { before, after }: Pick<Level, "before" | "after">): boolean {
  return [before, after].every((template) => retains(template?.resources[id]?.DeletionPolicy));
}

function propertiesOf({ Details = [], LogicalResourceId: id = "" }: ResourceChange, level: Level): PropertyChange[] | undefined {
  const properties = new Map<string, PropertyChange>();
  for (const { Target = {} } of Details) {
    const { Attribute = "", Name, Path, BeforeValue, AfterValue } = Target;
    const path = Path?.replace(/^\/(Properties\/)?/, "").replaceAll("/", ".") ?? Name ?? Attribute;
    const shown = !level.secret && mayShow(level.before, id, Name) && mayShow(level.after, id, Name);
    const show = (value: string | undefined): string | undefined => (shown || value === undefined ? value : MASK);
    if (!properties.has(path) || AfterValue !== undefined)
      properties.set(path, { path, before: show(BeforeValue), after: show(AfterValue) });
  }
  return properties.size > 0 ? [...properties.values()] : undefined;
}

/** A change set lists every nested stack as modified. One with nothing to do inside is left out. */
async function nestedChanges(client: Client, raw: ResourceChange, change: Change, level: Level): Promise<Change[]> {
  const unreadable = [{ ...change, action: "may-replace" as const, destructive: true, note: "its own changes cannot be read" }];
  if (!raw.ChangeSetId || !change.id || change.action === "replace") return unreadable;
  const id = raw.LogicalResourceId ?? "";
  if (raw.Action === "Dynamic" && level.after?.resources[id]?.Condition && !survivesRemoval(id, level))
    return [{ ...change, destructive: true, note: "its condition may remove it" }];
  const nested = await readChangeSet(client, raw.ChangeSetId);
  const ownPolicyChanged = raw.Scope?.some((scope) => scope === "DeletionPolicy" || scope === "UpdateReplacePolicy") === true;
  if (nested.Status === "FAILED" && isEmptyChangeSet(nested.StatusReason)) return ownPolicyChanged ? [change] : [];
  if (nested.Status !== "CREATE_COMPLETE") return unreadable;
  const [before, after] = await Promise.all([
    templateOf(client, change.id),
    templateOf(client, change.id, "Original", raw.ChangeSetId),
  ]);
  const secret =
    level.secret || [level.before, level.after].some((template) => !template || carriesSecret(template, template.resources[id]));
  const inside = await changesOf(client, nested, {
    ...level,
    prefix: `${change.path}/`,
    before: parseDeployed(before),
    after: parseDeployed(after),
    secret,
  });
  return inside.length === 0 && before === after && !ownPolicyChanged ? [] : [{ ...change, action: "modify" }, ...inside];
}
