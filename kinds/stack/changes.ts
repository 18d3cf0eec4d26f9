import type { ResourceChange } from "@aws-sdk/client-cloudformation";
import type { Change, PropertyChange } from "../../core/results/results.ts";
import { MASK } from "../../core/secrets/redact.ts";
import { deployedOf, describeStack, templateOf, type Client } from "./api.ts";
import { readChangeSet, type ChangeSet } from "./change-set.ts";
import { discardingProperties, hasDataSettings } from "./data-settings.ts";
import { isEmptyChangeSet } from "./error-texts.ts";
import { resolve, Unknown } from "./evaluate.ts";
import { losesNothing } from "./harmless-types.ts";
import { isSameValue } from "./parameters.ts";
import { removalOfNested, retains } from "./removal.ts";
import type { Family, SecretFlow } from "./secret-flow.ts";
import { parseDeployed, type Template } from "./template.ts";
import { STACK_TYPE, type Deployed } from "./types.ts";

/** A stack before or after a change set. */
export interface Side {
  /** After transforms. */
  template: Template | undefined;
  flow: SecretFlow;
  stack: Pick<Deployed, "id" | "name" | "parameters" | "resolved">;
}

/** One stack's level of a change set. */
export interface Level {
  prefix: string;
  before: Side;
  after: Side;
  /** Whether to fetch property values. */
  values: boolean;
}

/** The stack as a change set would leave it, as far as its parameters go. */
export function stackAfter({ StackId, StackName, Parameters }: ChangeSet): Side["stack"] {
  return deployedOf({
    StackId,
    StackName,
    Parameters,
    CreationTime: undefined,
    StackStatus: undefined,
  });
}

/**
 * Lists a change set's changes, through its nested change sets, and marks those that lose
 * something.
 */
export async function changesOf(
  client: Client,
  changeSet: ChangeSet,
  level: Level,
): Promise<Change[]> {
  // Asking for values can hide whole changes, so they only decorate the plain description.
  const valued = level.values
    ? await readChangeSet(client, changeSet.ChangeSetId ?? "", undefined, true)
    : changeSet;
  const detailed = new Map(valued.changes.map((change) => [change.LogicalResourceId, change]));
  const changes = changeSet.changes.map(async (raw): Promise<Change[]> => {
    const { LogicalResourceId: id = "", ResourceType: type = "", PhysicalResourceId } = raw;
    const properties = propertiesOf(detailed.get(id) ?? raw, level);
    const { before, after } = level;
    const hidden =
      type !== STACK_TYPE && PhysicalResourceId !== undefined && before.flow.hidesId(id);
    const change: Change = {
      action: actionOf(raw),
      path: level.prefix + id,
      type,
      id: hidden ? MASK : PhysicalResourceId,
      properties,
    };
    if (change.action === "add") return [change];
    // What may stay is updated in place, where its own policy protects nothing.
    const mayStay = change.action === "modify" || change.action === "may-replace";
    const discarding = mayStay && hasDataSettings(type) ? discardedBy(raw, before, after) : [];
    if (discarding.length > 0)
      return [
        {
          ...change,
          destructive: true,
          note: `the change to ${discarding.join(" and ")} discards data`,
        },
      ];
    if (change.action !== "modify" && !(mayStay && type === STACK_TYPE) && isRetained(raw, level))
      return [{ ...change, note: "the old one is retained" }];
    if (type === STACK_TYPE && change.action === "remove")
      return removalOfNested(client, change, (family) => before.flow.child(id, family));
    if (type === STACK_TYPE) return nestedChanges(client, raw, change, level);
    return [
      change.action === "modify"
        ? change
        : { ...change, destructive: !losesNothing(type, before.template?.resources[id]) },
    ];
  });
  return (await Promise.all(changes)).flat();
}

function propertiesIn({ template, stack }: Side, logicalId: string): unknown {
  const [, partition, , region, account] = stack.id.split(":");
  const pseudo = {
    "AWS::StackName": stack.name,
    "AWS::Partition": partition,
    "AWS::Region": region,
    "AWS::AccountId": account,
  };
  const values = Object.entries({ ...stack.parameters, ...stack.resolved, ...pseudo }).filter(
    ([, value]) => value !== MASK,
  );
  const resource = template?.resources[logicalId];
  return resource
    ? resolve(resource.Properties, { known: new Map(values), template })
    : new Unknown("not in the template");
}

function discardedBy(
  { LogicalResourceId: id = "", ResourceType: type = "", Details = [] }: ResourceChange,
  before: Side,
  after: Side,
): string[] {
  const listed = Details.flatMap(({ Target }) => Target?.Name ?? []);
  return discardingProperties(type, propertiesIn(before, id), propertiesIn(after, id), listed);
}

function actionOf({ Action, Replacement }: ResourceChange): Change["action"] {
  if (Action === "Add" || Action === "Import") return "add";
  if (Action === "Remove") return "remove";
  if (Replacement === "True") return "replace";
  return Action === "Modify" && Replacement !== "Conditional" ? "modify" : "may-replace";
}

function isRetained(
  { Action, PolicyAction, LogicalResourceId: id = "" }: ResourceChange,
  { before, after }: Level,
): boolean {
  if (Action === "Dynamic" && !survivesRemoval(id, { before, after })) return false;
  if (PolicyAction) return PolicyAction === "Retain" || PolicyAction === "ReplaceAndRetain";
  if (Action === "Remove") return retains(before.template?.resources[id]?.DeletionPolicy);
  // Without CloudFormation's word on it, both templates must agree.
  return [before, after].every(({ template }) =>
    retains(template?.resources[id]?.UpdateReplacePolicy),
  );
}

/** A `Dynamic` action may turn out to be a removal. */
function survivesRemoval(id: string, { before, after }: Pick<Level, "before" | "after">): boolean {
  return [before, after].every(({ template }) => retains(template?.resources[id]?.DeletionPolicy));
}

function propertiesOf(
  { Details = [], LogicalResourceId: id = "" }: ResourceChange,
  level: Level,
): PropertyChange[] | undefined {
  const properties = new Map<string, PropertyChange>();
  for (const { Target = {} } of Details) {
    const { Attribute = "", Name, Path, BeforeValue, AfterValue } = Target;
    const path = Path?.replace(/^\/(Properties\/)?/, "").replaceAll("/", ".") ?? Name ?? Attribute;
    const shown = level.before.flow.mayShow(id, Name) && level.after.flow.mayShow(id, Name);
    const show = (value: string | undefined): string | undefined =>
      shown || value === undefined ? value : MASK;
    if (!properties.has(path) || AfterValue !== undefined)
      properties.set(path, { path, before: show(BeforeValue), after: show(AfterValue) });
  }
  return properties.size > 0 ? [...properties.values()] : undefined;
}

/** A change set lists every nested stack as modified. One with nothing to do inside is left out. */
async function nestedChanges(
  client: Client,
  raw: ResourceChange,
  change: Change,
  level: Level,
): Promise<Change[]> {
  const unreadable = [
    {
      ...change,
      action: "may-replace" as const,
      destructive: true,
      note: "its own changes cannot be read",
    },
  ];
  if (!raw.ChangeSetId || !change.id || change.action === "replace") return unreadable;
  const id = raw.LogicalResourceId ?? "";
  if (
    raw.Action === "Dynamic" &&
    level.after.template?.resources[id]?.Condition &&
    !survivesRemoval(id, level)
  )
    return [{ ...change, destructive: true, note: "its condition may remove it" }];
  const nested = await readChangeSet(client, raw.ChangeSetId);
  const ownPolicyChanged =
    raw.Scope?.some((scope) => scope === "DeletionPolicy" || scope === "UpdateReplacePolicy") ===
    true;
  if (nested.Status === "FAILED" && isEmptyChangeSet(nested.StatusReason))
    return ownPolicyChanged ? [change] : [];
  if (nested.Status !== "CREATE_COMPLETE") return unreadable;
  const [deployed, before, after] = await Promise.all([
    describeStack(client, change.id),
    templateOf(client, change.id, "Processed"),
    templateOf(client, change.id, "Processed", raw.ChangeSetId),
  ]);
  if (!deployed) return unreadable;
  const sideOf = (parent: Side, text: string, stack: Side["stack"]): Side => {
    const family: Family = { template: parseDeployed(text), values: stack.parameters };
    return { template: family.template, flow: parent.flow.child(id, family), stack };
  };
  const sides = {
    before: sideOf(level.before, before, deployed),
    after: sideOf(level.after, after, stackAfter(nested)),
  };
  const inside = await changesOf(client, nested, { ...level, ...sides, prefix: `${change.path}/` });
  const sameParameters = Object.entries(sides.after.stack.parameters).every(
    ([name, value]) =>
      value.startsWith("{{") ||
      isSameValue(sides.after.template, name, value, deployed.parameters[name] ?? ""),
  );
  const idle = inside.length === 0 && before === after && sameParameters && !ownPolicyChanged;
  return idle ? [] : [{ ...change, action: "modify" }, ...inside];
}
