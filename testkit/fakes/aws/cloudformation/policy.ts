import { constraint, exclusive, invalid } from "./errors.ts";
import type { Spec } from "./model.ts";
import type { Surroundings } from "./surroundings.ts";
import { isRecord, readUrl } from "./template.ts";

type Patterns = string | string[];

interface Statement {
  Effect?: string;
  Action?: Patterns;
  Resource?: Patterns;
  Condition?: Record<string, { ResourceType?: Patterns }>;
}

export function readPolicy(
  world: Surroundings,
  input: object,
  prefix: "StackPolicy" | "StackPolicyDuringUpdate",
): string | undefined {
  const fields = input as Record<string, string | undefined>;
  exclusive(fields, `${prefix}Body`, `${prefix}URL`);
  const url = fields[`${prefix}URL`];
  const body = url === undefined ? fields[`${prefix}Body`] : readUrl(world, url, `${prefix}URL`);
  if (body === undefined) return undefined;
  if (body.length > 16_384)
    throw constraint("stackPolicyBody", body, "have length less than or equal to 16384");
  if (!statementsOf(body)) throw invalid("Error validating stack policy: Invalid stack policy");
  return body;
}

function statementsOf(body: string): Statement[] | undefined {
  try {
    const policy: unknown = JSON.parse(body);
    return isRecord(policy) && policy.Statement
      ? ([policy.Statement].flat() as Statement[])
      : undefined;
  } catch {
    return undefined;
  }
}

export function policyDenial(
  policy: string | undefined,
  action: "Modify" | "Replace" | "Delete",
  spec: Spec,
): string | undefined {
  const resource = `LogicalResourceId/${spec.logicalId}`;
  const index = (policy ? statementsOf(policy)! : []).findIndex(
    ({ Effect, Action = [], Resource = "*", Condition = {} }) =>
      Effect === "Deny" &&
      matches(Action, `Update:${action}`) &&
      matches(Resource, resource) &&
      Object.values(Condition).every(({ ResourceType = "*" }) => matches(ResourceType, spec.type)),
  );
  if (index < 0) return undefined;
  return `Action denied by stack policy: Statement [#${index + 1}] does not allow [Update:${action}] for resource [${resource}]`;
}

function matches(patterns: Patterns, value: string): boolean {
  return [patterns]
    .flat()
    .some((pattern) =>
      new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`).test(value),
    );
}
