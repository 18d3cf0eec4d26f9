import { isDeepStrictEqual as same } from "node:util";
import type * as Sdk from "@aws-sdk/client-cloudformation";
import { isNoEcho } from "./definition.ts";
import { isUnknown, text } from "./intrinsics.ts";
import type { Definition, Resource, Spec } from "./model.ts";
import { NESTED_STACK, references, targets } from "./template.ts";

// How a change set describes what happens to one resource.

const POLICY_ACTIONS: Record<string, string> = {
  Retain: "Retain",
  RetainExceptOnCreate: "Retain",
  Snapshot: "Snapshot",
};

export function addition(spec: Spec, definition: Definition): Sdk.ResourceChange {
  const AfterContext = context(spec, definition);
  return {
    Action: "Add",
    LogicalResourceId: spec.logicalId,
    ResourceType: spec.type,
    Scope: [],
    Details: [],
    AfterContext,
  };
}

export function removal(old: Resource, definition: Definition): Sdk.ResourceChange {
  return {
    Action: "Remove",
    PolicyAction: (POLICY_ACTIONS[old.deletionPolicy] ?? "Delete") as Sdk.PolicyAction,
    LogicalResourceId: old.logicalId,
    PhysicalResourceId: old.physicalId,
    ResourceType: old.type,
    Scope: [],
    Details: [],
    BeforeContext: context(old, definition),
  };
}

/** Undefined when an update would leave the resource alone. */
export function modification(
  old: Resource,
  spec: Spec,
  before: Definition,
  after: Definition,
  earlier: Sdk.ResourceChange[] = [],
): Sdk.ResourceChange | undefined {
  const Details = [
    ...propertyDetails(old, spec, before, after, earlier),
    ...attributeDetails(old, spec),
  ];
  if (spec.type === NESTED_STACK) {
    Details.push({
      Target: { Attribute: "Properties", RequiresRecreation: "Never" },
      Evaluation: "Dynamic",
      ChangeSource: "Automatic",
    });
  }
  if (Details.length === 0 && !old.status.endsWith("_FAILED")) return undefined;
  const recreating = Details.filter(({ Target }) => Target?.RequiresRecreation !== "Never");
  const certain = recreating.some(
    ({ Target, Evaluation }) => Target?.RequiresRecreation === "Always" && Evaluation === "Static",
  );
  const Replacement = certain ? "True" : recreating.length > 0 ? "Conditional" : "False";
  const policyAction =
    `ReplaceAnd${POLICY_ACTIONS[spec.updateReplacePolicy] ?? "Delete"}` as Sdk.PolicyAction;
  return {
    Action: "Modify",
    PolicyAction: Replacement === "True" ? policyAction : undefined,
    LogicalResourceId: spec.logicalId,
    PhysicalResourceId: old.physicalId,
    ResourceType: spec.type,
    Replacement,
    Scope: [...new Set(Details.map(({ Target }) => Target!.Attribute!))],
    Details,
    BeforeContext: context(old, before),
    AfterContext: context(spec, after),
  };
}

function propertyDetails(
  old: Spec,
  spec: Spec,
  before: Definition,
  after: Definition,
  earlier: Sdk.ResourceChange[],
): Sdk.ResourceChangeDetail[] {
  const names = Object.keys({ ...old.properties, ...spec.properties });
  const changed = names.filter((name) => !sameValue(old.properties[name], spec.properties[name]));
  return changed.flatMap((name) => {
    const [BeforeValue, AfterValue] = [shown(old, name, before), shown(spec, name, after)];
    const Target: Sdk.ResourceTargetDefinition = {
      Attribute: name === "Tags" ? "Tags" : "Properties",
      Name: name === "Tags" ? undefined : name,
      RequiresRecreation: /Name$|^TargetFunctionArn$/.test(name)
        ? "Always"
        : name.endsWith("Class")
          ? "Conditionally"
          : "Never",
      Path: `/Properties/${name}`,
      BeforeValue,
      AfterValue,
      AttributeChangeType:
        BeforeValue === undefined ? "Add" : AfterValue === undefined ? "Remove" : "Modify",
    };
    const [was, is] = [before, after].map(
      ({ template }) => template.Resources[spec.logicalId]?.Properties?.[name],
    );
    const causes = [...new Set(targets(is))].flatMap(
      (target) => causeOf(target, before, after, earlier) ?? [],
    );
    const viaParameter = causes.some(({ ChangeSource }) => ChangeSource === "ParameterReference");
    if (viaParameter) causes.push({ Evaluation: "Dynamic", ChangeSource: "DirectModification" });
    else if (causes.length === 0 || !same(was, is))
      causes.push({
        Evaluation: isUnknown(spec.properties[name]) ? "Dynamic" : "Static",
        ChangeSource: "DirectModification",
      });
    return causes.map((cause) => ({ Target, ...cause }));
  });
}

/** What a change set says of a parameter, resource or attribute that a changed property reads. */
function causeOf(
  CausingEntity: string,
  before: Definition,
  after: Definition,
  earlier: Sdk.ResourceChange[],
): Sdk.ResourceChangeDetail | undefined {
  const [name = "", attribute] = CausingEntity.split(".");
  const valueIn = ({ resolved, parameters }: Definition) => resolved[name] ?? parameters[name];
  if (valueIn(before) !== valueIn(after))
    return { Evaluation: "Static", ChangeSource: "ParameterReference", CausingEntity };
  const change = earlier.find(({ LogicalResourceId }) => LogicalResourceId === name);
  if (!change || (!attribute && change.Replacement === "False")) return undefined;
  return {
    Evaluation: change.Replacement === "True" ? "Static" : "Dynamic",
    ChangeSource: attribute ? "ResourceAttribute" : "ResourceReference",
    CausingEntity,
  };
}

function attributeDetails(old: Spec, spec: Spec): Sdk.ResourceChangeDetail[] {
  const attributes = {
    Metadata: "metadata",
    Tags: "stackTags",
    DeletionPolicy: "deletionPolicy",
    UpdateReplacePolicy: "updateReplacePolicy",
  } as const;
  return Object.entries(attributes)
    .filter(([, field]) => !same(old[field], spec[field]))
    .map(([attribute, field]) => ({
      Target: {
        Attribute: attribute as Sdk.ResourceAttribute,
        RequiresRecreation: "Never",
        Path: attribute === "Tags" ? "/Properties/Tags" : `/${attribute}`,
        BeforeValue: text(old[field]),
        AfterValue: text(spec[field]),
        AttributeChangeType: "Modify",
      },
      Evaluation: "Static",
      ChangeSource: attribute === "Tags" ? undefined : "DirectModification",
    }));
}

/** CloudFormation holds every scalar as a string, so `5` and `"5"` are one value. */
function sameValue(one: unknown, other: unknown): boolean {
  if (
    one === undefined ||
    other === undefined ||
    typeof one === "object" ||
    typeof other === "object"
  )
    return same(one, other);
  return text(one) === text(other);
}

function shown(spec: Spec, name: string, { template }: Definition): string | undefined {
  const value = spec.properties[name];
  if (value === undefined) return undefined;
  const used = references(template.Resources[spec.logicalId]?.Properties?.[name]);
  if (used.some((key) => isNoEcho(template.Parameters?.[key]))) return "****";
  return Array.isArray(value) ? JSON.stringify(value) : text(value);
}

function context(spec: Spec, definition: Definition): string {
  const entries = Object.entries(spec.properties).map(([name, value]) => {
    const visible = shown(spec, name, definition);
    return [name, typeof value === "object" && visible !== "****" ? value : visible];
  });
  return JSON.stringify({ Properties: Object.fromEntries(entries) });
}
