import type * as Sdk from "@aws-sdk/client-cloudformation";
import { ServiceError } from "../wire.ts";
import { constraint, exclusive, invalid } from "./errors.ts";
import { text } from "./intrinsics.ts";
import type { Definition, Spec, Values } from "./model.ts";
import type { Surroundings } from "./surroundings.ts";
import {
  isList,
  processTemplate,
  readTemplate,
  type ParameterDeclaration,
  type Template,
} from "./template.ts";

type Input = Omit<Sdk.UpdateStackInput, "StackName">;

/** What a stack in REVIEW_IN_PROGRESS holds. */
export const EMPTY_DEFINITION: Definition = {
  templateBody: "",
  template: { Resources: {} },
  transforms: [],
  parameters: {},
  resolved: {},
  tags: {},
  capabilities: [],
  notificationArns: [],
  roleArn: undefined,
  rollbackConfiguration: {},
};

/** Checks a request, and fills in what it omits from the deployed definition. */
export function define(
  world: Surroundings,
  input: Input,
  previous: Definition,
  via: "direct" | "change set",
): Definition {
  exclusive(input, "TemplateBody", "TemplateURL", "UsePreviousTemplate");
  exclusive(input, "Capabilities", "ResourceTypes");
  if (input.UsePreviousTemplate && previous === EMPTY_DEFINITION)
    throw invalid("UsePreviousTemplate needs an existing stack.");
  const templateBody = input.UsePreviousTemplate
    ? previous.templateBody
    : readTemplate(world, input);
  const { template, transforms } = input.UsePreviousTemplate
    ? previous
    : processTemplate(world, templateBody);
  const retyped = Object.keys(template.Resources).filter(
    (id) =>
      (previous.template.Resources[id] ?? template.Resources[id])!.Type !==
      template.Resources[id]!.Type,
  );
  if (retyped.length > 0)
    throw invalid(
      `Update of resource type is not permitted. The new template modifies resource type of the following resources: [${retyped.join(", ")}]`,
    );
  const parameters = bindParameters(template, input.Parameters ?? [], previous.parameters);
  const capabilities: string[] = input.Capabilities ?? [];
  const missing = requiredCapabilities(template, via === "direct" ? transforms : []).filter(
    (name) =>
      !capabilities.includes(name) &&
      !(name === "CAPABILITY_IAM" && capabilities.includes("CAPABILITY_NAMED_IAM")),
  );
  if (missing[0])
    throw new ServiceError(
      "InsufficientCapabilitiesException",
      `Requires capabilities : [${missing.join(", ")}]`,
    );
  if (input.NotificationARNs?.[5])
    throw constraint(
      "notificationARNs",
      input.NotificationARNs,
      "have length less than or equal to 5",
    );
  checkRole(world, input.RoleARN);
  return {
    templateBody,
    template,
    transforms,
    parameters,
    resolved: resolveFromSsm(world, template, parameters),
    tags: input.Tags ? checkTags(input.Tags) : previous.tags,
    capabilities,
    notificationArns: input.NotificationARNs ?? previous.notificationArns,
    roleArn: input.RoleARN ?? previous.roleArn,
    rollbackConfiguration: {
      ...previous.rollbackConfiguration,
      ...checkRollbackConfiguration(input.RollbackConfiguration),
    },
  };
}

export function defineNested(
  world: Surroundings,
  { properties }: Spec,
  parent: Definition,
): Definition {
  const given = Object.entries(properties.Parameters ?? {});
  const input = {
    TemplateURL: properties.TemplateURL as string | undefined,
    Parameters: given.map(([ParameterKey, value]) => ({
      ParameterKey,
      ParameterValue: text(value),
    })),
    Capabilities: parent.capabilities as Sdk.Capability[],
  };
  return define(
    world,
    input,
    { ...EMPTY_DEFINITION, tags: parent.tags, roleArn: parent.roleArn },
    "direct",
  );
}

export function checkRole(world: Surroundings, arn: string | undefined): void {
  if (
    arn === undefined ||
    (/^arn:[\w-]+:iam::\d{12}:role\/./.test(arn) && !world.settings.unassumableRoles.includes(arn))
  )
    return;
  throw invalid(`Role ${arn} is invalid or cannot be assumed`);
}

export function requiredCapabilities(template: Template, transforms: string[]): string[] {
  const iam = Object.values(template.Resources).filter(({ Type }) => Type.startsWith("AWS::IAM::"));
  const named = iam.some(
    ({ Type, Properties }) =>
      Type !== "AWS::IAM::Policy" && Properties?.[`${Type.split("::")[2]}Name`],
  );
  const required = iam.length > 0 ? [named ? "CAPABILITY_NAMED_IAM" : "CAPABILITY_IAM"] : [];
  return transforms.length > 0 ? [...required, "CAPABILITY_AUTO_EXPAND"] : required;
}

export function isNoEcho(declaration: ParameterDeclaration | undefined): boolean {
  return text(declaration?.NoEcho).toLowerCase() === "true";
}

function bindParameters(template: Template, given: Sdk.Parameter[], previous: Values): Values {
  const declared = template.Parameters ?? {};
  const unknown = given
    .map(({ ParameterKey = "" }) => ParameterKey)
    .filter((key) => !declared[key]);
  if (unknown.length > 0)
    throw invalid(`Parameters: [${unknown.join(", ")}] do not exist in the template`);
  const values: Values = {};
  for (const [key, { Default }] of Object.entries(declared))
    if (Default !== undefined) values[key] = text(Default);
  for (const parameter of given) {
    exclusive(parameter, "ParameterValue", "UsePreviousValue");
    const key = parameter.ParameterKey!;
    const value = parameter.UsePreviousValue ? previous[key] : parameter.ParameterValue;
    if (value !== undefined) values[key] = value;
    else if (parameter.UsePreviousValue) {
      const why =
        "Cannot specify usePreviousValue as true for a parameter key not in the previous template";
      throw invalid(`Invalid input for parameter key ${key}. ${why}`);
    }
  }
  const missing = Object.keys(declared).filter((key) => values[key] === undefined);
  if (missing.length > 0) throw invalid(`Parameters: [${missing.join(", ")}] must have values`);
  for (const [key, declaration] of Object.entries(declared)) {
    const value = values[key]!;
    const items = isList(declaration) ? value.split(",").map((item) => item.trim()) : [value];
    values[key] = items.join(",");
    const broken = items.map((item) => brokenRule(declaration, item)).find(Boolean);
    if (!broken) continue;
    const { ConstraintDescription: described } = declaration;
    throw invalid(
      described
        ? `Parameter ${key} failed to satisfy constraint: ${described}`
        : `Parameter '${key}' must ${broken}`,
    );
  }
  return values;
}

function brokenRule(rules: ParameterDeclaration, value: string): string | undefined {
  const {
    AllowedValues,
    AllowedPattern,
    MinLength = 0,
    MaxLength = 4096,
    MinValue = -Infinity,
    MaxValue = Infinity,
  } = rules;
  if (AllowedValues && !AllowedValues.map(text).includes(value)) return "be one of AllowedValues";
  if (AllowedPattern && !new RegExp(`^(?:${AllowedPattern})$`).test(value))
    return `match pattern ${AllowedPattern}`;
  if (value.length < MinLength) return `contain at least ${MinLength} characters`;
  if (value.length > MaxLength) return `contain at most ${MaxLength} characters`;
  if (rules.Type !== "Number") return undefined;
  if (value.trim() === "" || Number.isNaN(Number(value))) return "be a number.";
  if (Number(value) < MinValue) return `be a number not less than ${MinValue}`;
  return Number(value) > MaxValue ? `be a number not greater than ${MaxValue}` : undefined;
}

function resolveFromSsm(world: Surroundings, template: Template, parameters: Values): Values {
  const resolved: Values = {};
  for (const [key, { Type }] of Object.entries(template.Parameters ?? {})) {
    if (!Type?.startsWith("AWS::SSM::Parameter::Value<")) continue;
    const name = parameters[key]!;
    const found = world.ssm.find(name, world);
    if (!found)
      throw invalid(`Unable to fetch parameters [${name}] from parameter store for this account`);
    if (found.secure)
      throw invalid(
        `Parameters [${name}] referenced by template have types not supported by CloudFormation.`,
      );
    resolved[key] = found.value;
  }
  return resolved;
}

function checkTags(tags: Sdk.Tag[]): Values {
  if (tags.length > 50)
    throw constraint("tags", tags.length, "have length less than or equal to 50");
  for (const { Key = "", Value = "" } of tags) {
    if (Key.length < 1 || Key.length > 128)
      throw constraint("tags.member.key", Key, "have length from 1 to 128");
    if (Value.length < 1 || Value.length > 256)
      throw constraint("tags.member.value", Value, "have length from 1 to 256");
    if (/^aws:/i.test(Key))
      throw invalid("aws: prefixed tag key names are not allowed for external use.");
  }
  return Object.fromEntries(tags.map(({ Key, Value }) => [Key!, Value!]));
}

function checkRollbackConfiguration(
  given: Sdk.RollbackConfiguration = {},
): Sdk.RollbackConfiguration {
  const { RollbackTriggers: triggers = [], MonitoringTimeInMinutes: minutes = 0 } = given;
  if (triggers.length > 5)
    throw constraint("rollbackTriggers", triggers.length, "have length less than or equal to 5");
  if (minutes < 0 || minutes > 180)
    throw constraint("monitoringTimeInMinutes", minutes, "have value from 0 to 180");
  return given;
}
