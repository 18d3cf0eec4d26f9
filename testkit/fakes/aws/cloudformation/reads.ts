import type * as Sdk from "@aws-sdk/client-cloudformation";
import { requireChangeSet } from "./change-sets.ts";
import { isNoEcho, requiredCapabilities } from "./definition.ts";
import { invalid } from "./errors.ts";
import { text } from "./intrinsics.ts";
import type { Resource } from "./model.ts";
import type { State } from "./state.ts";
import { processTemplate, readTemplate } from "./template.ts";
import { page, pageNewestFirst, visibleStack } from "./views.ts";

export function DescribeStacks(
  state: State,
  { StackName, NextToken }: Sdk.DescribeStacksInput,
): Sdk.DescribeStacksOutput {
  if (StackName) {
    const stack = state.latest(StackName);
    const view = stack && visibleStack(state, stack);
    if (view && (view.StackStatus !== "DELETE_COMPLETE" || StackName === view.StackId))
      return { Stacks: [view] };
    throw invalid(`Stack with id ${StackName} does not exist`);
  }
  const found = pageNewestFirst(state, state.stacks, NextToken, (stack) => {
    const view = visibleStack(state, stack);
    if (!view || view.StackStatus === "DELETE_COMPLETE") return undefined;
    return state.world.settings.listingShowsProtection
      ? view
      : { ...view, EnableTerminationProtection: undefined };
  });
  return { Stacks: found.items, NextToken: found.NextToken };
}

export function ListStacks(state: State, input: Sdk.ListStacksInput): Sdk.ListStacksOutput {
  const { items, NextToken } = pageNewestFirst(state, state.stacks, input.NextToken, (stack) => {
    const view = visibleStack(state, stack);
    if (
      !view ||
      (input.StackStatusFilter?.length && !input.StackStatusFilter.includes(view.StackStatus!))
    )
      return undefined;
    const {
      StackId,
      StackName,
      StackStatus,
      StackStatusReason,
      CreationTime,
      LastUpdatedTime,
      DeletionTime,
    } = view;
    const {
      ParentId,
      RootId,
      DriftInformation,
      LastOperations,
      Description: TemplateDescription,
    } = view;
    const times = { CreationTime, LastUpdatedTime, DeletionTime };
    return {
      StackId,
      StackName,
      StackStatus,
      StackStatusReason,
      ...times,
      ParentId,
      RootId,
      DriftInformation,
      LastOperations,
      TemplateDescription,
    };
  });
  return { StackSummaries: items, NextToken };
}

export function DescribeStackEvents(
  state: State,
  input: Sdk.DescribeStackEventsInput,
): Sdk.DescribeStackEventsOutput {
  const { items, NextToken } = pageNewestFirst(
    state,
    state.require(input.StackName).events,
    input.NextToken,
    (event) => event,
  );
  return { StackEvents: items, NextToken };
}

export function DescribeEvents(
  state: State,
  input: Sdk.DescribeEventsInput,
): Sdk.DescribeEventsOutput {
  const operationId = input.ChangeSetName
    ? requireChangeSet(state, input).operationId
    : input.OperationId;
  const stack = operationId
    ? state.operationOwners.get(operationId)
    : state.require(input.StackName);
  if (!stack) throw invalid(`Operation [${operationId}] does not exist`);
  const { items, NextToken } = pageNewestFirst(
    state,
    stack.operationEvents,
    input.NextToken,
    (event) => {
      if (operationId && event.OperationId !== operationId) return undefined;
      const failed = event.EventType?.endsWith("_ERROR") || event.OperationStatus === "FAILED";
      return failed || !input.Filters?.FailedEvents ? event : undefined;
    },
  );
  return { OperationEvents: items, NextToken };
}

function resourceView(resource: Resource) {
  return {
    LogicalResourceId: resource.logicalId,
    PhysicalResourceId: resource.physicalId || undefined,
    ResourceType: resource.type,
    ResourceStatus: resource.status as Sdk.ResourceStatus,
    ResourceStatusReason: resource.reason,
  };
}

export function ListStackResources(
  state: State,
  input: Sdk.ListStackResourcesInput,
): Sdk.ListStackResourcesOutput {
  const { items, NextToken } = page(
    state,
    Object.values(state.require(input.StackName, "with id").resources),
    input.NextToken,
  );
  return {
    StackResourceSummaries: items.map((item) => ({
      ...resourceView(item),
      LastUpdatedTimestamp: item.updatedAt,
    })),
    NextToken,
  };
}

export function DescribeStackResources(
  state: State,
  input: Sdk.DescribeStackResourcesInput,
): Sdk.DescribeStackResourcesOutput {
  const { id: StackId, name: StackName, resources } = state.require(input.StackName, "with id");
  const found = Object.values(resources).filter(
    ({ logicalId }) => (input.LogicalResourceId ?? logicalId) === logicalId,
  );
  return {
    StackResources: found
      .slice(0, 100)
      .map((item) => ({ ...resourceView(item), StackId, StackName, Timestamp: item.updatedAt })),
  };
}

export function GetTemplate(state: State, input: Sdk.GetTemplateInput): Sdk.GetTemplateOutput {
  const { definition } = input.ChangeSetName
    ? requireChangeSet(state, input)
    : state.require(input.StackName, "with id");
  const processed = input.TemplateStage !== "Original" && definition.transforms.length > 0;
  const body = processed ? JSON.stringify(definition.template) : definition.templateBody;
  return {
    TemplateBody: body.replace(/\P{ASCII}/gu, "?"),
    StagesAvailable: ["Original", "Processed"],
  };
}

export function GetTemplateSummary(
  state: State,
  input: Sdk.GetTemplateSummaryInput,
): Sdk.GetTemplateSummaryOutput {
  const stack = input.StackName ? state.require(input.StackName, "with id") : undefined;
  if (stack?.status === "REVIEW_IN_PROGRESS")
    throw invalid("GetTemplateSummary cannot be called on REVIEW_IN_PROGRESS stacks.");
  const { template, transforms } =
    stack?.definition ?? processTemplate(state.world, readTemplate(state.world, input));
  const capabilities = requiredCapabilities(template, transforms) as Sdk.Capability[];
  return {
    Description: template.Description,
    Parameters: Object.entries(template.Parameters ?? {}).map(([ParameterKey, declared]) => ({
      ParameterKey,
      ParameterType: declared.Type,
      DefaultValue: declared.Default === undefined ? undefined : text(declared.Default),
      NoEcho: isNoEcho(declared),
      Description: declared.Description,
      ParameterConstraints: { AllowedValues: declared.AllowedValues?.map(text) },
    })),
    Capabilities: capabilities.length > 0 ? capabilities : undefined,
    ResourceTypes: Object.values(template.Resources).map(({ Type }) => Type),
    DeclaredTransforms: transforms.length > 0 ? transforms : undefined,
    Metadata: template.Metadata === undefined ? undefined : JSON.stringify(template.Metadata),
    Version: "2010-09-09",
  };
}

export function ValidateTemplate(
  state: State,
  input: Sdk.ValidateTemplateInput,
): Sdk.ValidateTemplateOutput {
  const {
    Parameters = [],
    Description,
    Capabilities,
    DeclaredTransforms,
  } = GetTemplateSummary(state, input);
  const parameters = Parameters.map(
    ({ ParameterType: _type, ParameterConstraints: _rules, ...parameter }) => parameter,
  );
  return { Parameters: parameters, Description, Capabilities, DeclaredTransforms };
}

export function GetStackPolicy(
  state: State,
  input: Sdk.GetStackPolicyInput,
): Sdk.GetStackPolicyOutput {
  return { StackPolicyBody: state.require(input.StackName).policy };
}

export function ListExports(state: State, input: Sdk.ListExportsInput): Sdk.ListExportsOutput {
  const { items, NextToken } = page(state, [...state.exports], input.NextToken, 100);
  return {
    Exports: items.map(([Name, { value, stack }]) => ({
      Name,
      Value: value,
      ExportingStackId: stack.id,
    })),
    NextToken,
  };
}

export function ListImports(state: State, input: Sdk.ListImportsInput): Sdk.ListImportsOutput {
  const users = [...(state.importers.get(input.ExportName ?? "") ?? [])];
  if (users.length === 0)
    throw invalid(`Export '${input.ExportName}' is not imported by any stack.`);
  const { items, NextToken } = page(state, users, input.NextToken);
  return { Imports: items.map(({ name }) => name), NextToken };
}
