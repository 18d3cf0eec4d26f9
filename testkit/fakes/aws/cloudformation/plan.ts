import { isDeepStrictEqual as same } from "node:util";
import type * as Sdk from "@aws-sdk/client-cloudformation";
import { defineNested, EMPTY_DEFINITION, isNoEcho } from "./definition.ts";
import { reasonOf } from "./errors.ts";
import { Evaluator, isUnknown, text, UNKNOWN, type Referent } from "./intrinsics.ts";
import type { Definition, Output, Resource, Spec, Stack } from "./model.ts";
import type { State } from "./state.ts";
import { NESTED_STACK, references } from "./template.ts";

export interface Plan {
  stack: Stack;
  definition: Definition;
  changes: Sdk.ResourceChange[];
  outputs: Output[];
  imports: Set<string>;
  /** Resources that fail early validation. */
  invalid: Spec[];
  /** By logical id; a string says why that nested stack cannot be planned. */
  nested: Map<string, Plan | string>;
  empty: boolean;
}

const POLICY_ACTIONS: Record<string, string> = {
  Retain: "Retain",
  RetainExceptOnCreate: "Retain",
  Snapshot: "Snapshot",
};

/** Predicts what deploying the definition would do. */
export function plan(state: State, stack: Stack, definition: Definition): Plan {
  const predicted: Record<string, Referent> = {};
  const evaluator = new Evaluator(state, stack, definition, predicted);
  const changes: Sdk.ResourceChange[] = [];
  const invalid: Spec[] = [];
  const nested: Plan["nested"] = new Map();
  for (const logicalId of evaluator.logicalIds()) {
    const spec = evaluator.spec(logicalId);
    const old = stack.resources[logicalId];
    const change = old?.exists
      ? modification(old, spec, stack.definition, definition)
      : addition(spec, definition);
    const kept = old?.exists && (change?.Replacement ?? "False") === "False";
    const referent: Referent = {
      physicalId: kept ? old.physicalId : UNKNOWN,
      properties: spec.properties,
    };
    if (change) changes.push(change);
    if (change && spec.script.FailValidation) invalid.push(spec);
    if (spec.type === NESTED_STACK) {
      const inner = planNested(state, stack, definition, spec);
      nested.set(logicalId, inner);
      if (typeof inner === "string") referent.physicalId = UNKNOWN;
      else
        referent.child = {
          outputs: Object.fromEntries(inner.outputs.map(({ key, value }) => [key, value])),
        };
    }
    predicted[logicalId] = referent;
  }
  for (const old of Object.values(stack.resources))
    if (!predicted[old.logicalId]) changes.push(removal(old, stack.definition));
  const outputs = evaluator.outputs();
  const empty =
    changes.length === 0 &&
    same(outputs, stack.outputList) &&
    same(settingsOf(definition), settingsOf(stack.definition));
  return {
    stack,
    definition,
    changes,
    outputs,
    imports: evaluator.imports,
    invalid,
    nested,
    empty,
  };
}

export function tryPlan(state: State, stack: Stack, definition: Definition): Plan | string {
  try {
    return plan(state, stack, definition);
  } catch (error) {
    return reasonOf(error);
  }
}

export function nestedName(state: State, parent: Stack, logicalId: string): string {
  return `${parent.name}-${logicalId}-${state.world.timeline.serial().toString(36).toUpperCase().padStart(6, "0")}`;
}

function planNested(
  state: State,
  parent: Stack,
  definition: Definition,
  spec: Spec,
): Plan | string {
  try {
    const child =
      parent.resources[spec.logicalId]?.child ??
      state.draft(nestedName(state, parent, spec.logicalId), EMPTY_DEFINITION, parent);
    return plan(state, child, defineNested(state.world, spec, definition));
  } catch (error) {
    return reasonOf(error);
  }
}

function settingsOf({
  parameters,
  resolved,
  tags,
  notificationArns,
  roleArn,
  rollbackConfiguration,
}: Definition): unknown[] {
  const { RollbackTriggers = [], MonitoringTimeInMinutes = 0 } = rollbackConfiguration;
  return [
    parameters,
    resolved,
    tags,
    notificationArns,
    roleArn,
    RollbackTriggers,
    MonitoringTimeInMinutes,
  ];
}

function addition(spec: Spec, definition: Definition): Sdk.ResourceChange {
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

function removal(old: Resource, definition: Definition): Sdk.ResourceChange {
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
): Sdk.ResourceChange | undefined {
  const Details = [...propertyDetails(old, spec, before, after), ...attributeDetails(old, spec)];
  if (spec.type === NESTED_STACK) {
    Details.push({
      Target: { Attribute: "Properties", RequiresRecreation: "Never" },
      Evaluation: "Dynamic",
      ChangeSource: "Automatic",
    });
  }
  if (Details.length === 0 && old.type === spec.type && !old.status.endsWith("_FAILED"))
    return undefined;
  const recreating = Details.filter(({ Target }) => Target?.RequiresRecreation !== "Never");
  const certain = recreating.some(
    ({ Target, Evaluation }) => Target?.RequiresRecreation === "Always" && Evaluation === "Static",
  );
  const Replacement =
    certain || old.type !== spec.type ? "True" : recreating.length > 0 ? "Conditional" : "False";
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
): Sdk.ResourceChangeDetail[] {
  const names = Object.keys({ ...old.properties, ...spec.properties });
  const changed = names.filter((name) => !sameValue(old.properties[name], spec.properties[name]));
  return changed.map((name) => {
    const [BeforeValue, AfterValue] = [shown(old, name, before), shown(spec, name, after)];
    const used = references(after.template.Resources[spec.logicalId]?.Properties?.[name]);
    const dynamic = isUnknown(spec.properties[name]);
    const moved = (key: string) =>
      (after.resolved[key] ?? after.parameters[key]) !==
      (before.resolved[key] ?? before.parameters[key]);
    const cause = used.find(dynamic ? (key) => after.template.Resources[key] : moved);
    return {
      Target: {
        Attribute: name === "Tags" ? "Tags" : "Properties",
        Name: name === "Tags" ? undefined : name,
        RequiresRecreation: name.endsWith("Name")
          ? "Always"
          : name.endsWith("Class")
            ? "Conditionally"
            : "Never",
        Path: `/Properties/${name}`,
        BeforeValue,
        AfterValue,
        AttributeChangeType:
          BeforeValue === undefined ? "Add" : AfterValue === undefined ? "Remove" : "Modify",
      },
      Evaluation: dynamic ? "Dynamic" : "Static",
      ChangeSource: cause
        ? dynamic
          ? "ResourceReference"
          : "ParameterReference"
        : "DirectModification",
      CausingEntity: cause,
    };
  });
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

/** Records why each resource fails early validation, where only DescribeEvents can see it. */
export function recordValidation(
  state: State,
  { stack, invalid }: Plan,
  operation: Sdk.OperationEntry,
): void {
  for (const { logicalId, type, script } of invalid) {
    state.recordOperationEvent(stack, {
      ...operation,
      EventType: "VALIDATION_ERROR",
      LogicalResourceId: logicalId,
      ResourceType: type,
      ValidationFailureMode: "FAIL",
      ValidationName: "PROPERTY_VALIDATION",
      ValidationStatus: "FAILED",
      ValidationStatusReason: script.FailValidation,
      ValidationPath: `/Resources/${logicalId}/Properties`,
    });
  }
}
