import type { Stack } from "@aws-sdk/client-cloudformation";
import pLimit from "p-limit";
import { badInput, failureOf, isTransient } from "../../core/basics/errors.ts";
import { asTextFile } from "../../core/files/text.ts";
import { STACK_MARK } from "../../core/installation/names.ts";
import type { Declared } from "../../core/manifest/resource.ts";
import { buildGraph, findCycle } from "../../core/policy/graph.ts";
import type { Reader } from "../../core/ports/kind.ts";
import type { Aws, AwsScope } from "../../core/ports/ports.ts";
import { MASK } from "../../core/secrets/redact.ts";
import {
  clientFor,
  deployedOf,
  describeStack,
  listing,
  policyOf,
  templateOf,
  type Client,
} from "./api.ts";
import { isMissingStack } from "./error-texts.ts";
import { load } from "./load.ts";
import { assertOurs } from "./observe.ts";
import { assertComplete } from "./parameters.ts";
import type { StackSpec } from "./schema.ts";
import { phaseOf } from "./statuses.ts";
import { parseTemplate } from "./template.ts";
import type { Deployed } from "./types.ts";

const PARALLEL_STACKS = 32;
const MAX_LINES_NAMED = 10;

export interface ImportedStack {
  name: string;
  /** The manifest's fields, apart from those that name files. */
  fields: Omit<StackSpec, "kind">;
  template: string;
  /** In the AWS CLI's form, in which no parameter's name can be taken for a section. */
  parameters?: string;
  policy?: string;
  /** What a person should look at. */
  notes: string[];
}

export interface LeftOut {
  name: string;
  reason: string;
  /** It could not be read, so the import is not complete. */
  unread?: boolean;
}

type Found = ImportedStack & { declared: Declared };

/**
 * The region's stacks that a manifest can declare so that a plan shows no change, and why not the
 * others. It only reads.
 */
export async function importStacks(
  aws: Aws,
  scope: AwsScope,
): Promise<{ stacks: ImportedStack[]; leftOut: LeftOut[] }> {
  const client = clientFor({ aws }, scope);
  // Pages can shift under a listing, and show a stack twice.
  const listed = new Map<string, Stack>();
  for await (const page of listing(client))
    for (const stack of page.Stacks ?? [])
      if (phaseOf(stack.StackStatus) !== "gone") listed.set(stack.StackName ?? "", stack);
  const outcomes = await pLimit(PARALLEL_STACKS).map([...listed.keys()].toSorted(), (name) =>
    importStack(client, listed.get(name)!).catch((error: unknown) => leftOutBy(error, name)),
  );
  const found = outcomes.filter((outcome) => "declared" in outcome);
  const circular = circularAmong(found);
  return {
    stacks: found.filter(({ name }) => !circular.some((other) => other.name === name)),
    leftOut: [...outcomes.filter((outcome) => "reason" in outcome), ...circular],
  };
}

function leftOutBy(error: unknown, name: string): LeftOut {
  if (isTransient(error)) throw error;
  if (isMissingStack(error)) return { name, reason: "It was deleted during the import." };
  const { code, message, nature } = failureOf(error);
  if (code === "OwnedByAnother") return { name, reason: `${message}.` };
  if (nature === "input")
    return { name, reason: `It cannot be declared as CloudFormation shows it: ${message}` };
  return { name, reason: `It could not be read: ${message}`, unread: true };
}

async function importStack(client: Client, raw: Stack): Promise<Found | LeftOut> {
  const stack = deployedOf(raw);
  const { id, name, status } = stack;
  assertOurs(stack);
  if (raw.Description?.startsWith(STACK_MARK))
    return {
      name,
      reason: "It is part of a Stackhand installation, which `stackhand install` manages.",
    };
  if (phaseOf(status) !== "stable")
    return { name, reason: `It is in ${status}. Import it once it is complete.` };
  const [template, policy, isProtected] = await Promise.all([
    templateOf(client, id),
    policyOf(client, id),
    stack.protected ?? describeStack(client, id).then((described) => described?.protected),
  ]);
  const doubtful = template
    .split("\n")
    .flatMap((line, index) => (line.includes("?") ? [index + 1] : []));
  const fields = { ...fieldsOf(raw, stack), terminationProtection: isProtected || undefined };
  const { parameters, notes } = parametersOf(stack, template);
  if (doubtful.length > 0) {
    fields.unverifiedTemplate = true;
    const lines = `${doubtful.slice(0, MAX_LINES_NAMED).join(", ")}${doubtful.length > MAX_LINES_NAMED ? " and more" : ""}`;
    notes.push(
      `CloudFormation gives ? for each character outside ASCII. Compare each ? in the template (line ${lines}) with its source, then remove unverifiedTemplate.`,
    );
  }
  const imported = { name, fields, template, parameters, policy, notes };
  return { ...imported, declared: await readBack(imported, stack) };
}

function fieldsOf(
  { Capabilities = [], RollbackConfiguration }: Stack,
  stack: Deployed,
): ImportedStack["fields"] {
  const tags = Object.entries(stack.tags).filter(
    ([key, value]) => !/^aws:/i.test(key) && value !== "",
  );
  const alarms = Object.keys(stack.alarms);
  // A manifest cannot name a composite alarm. Omitted, the triggers stay as they are.
  const plainAlarms = RollbackConfiguration?.RollbackTriggers?.every(
    ({ Type }) => Type === "AWS::CloudWatch::Alarm",
  );
  return {
    tags: tags.length > 0 ? Object.fromEntries(tags) : undefined,
    // The default covers everything but someone's own macro.
    capabilities: Capabilities.includes("CAPABILITY_AUTO_EXPAND") ? Capabilities : undefined,
    notificationArns: stack.notificationArns.length > 0 ? stack.notificationArns : undefined,
    rollbackAlarms: plainAlarms && alarms.length > 0 ? alarms : undefined,
    roleArn: stack.roleArn,
  };
}

function parametersOf(
  stack: Deployed,
  template: string,
): Pick<ImportedStack, "parameters" | "notes"> {
  const declared = parseTemplate({ location: "template", text: template }).template.parameters;
  const names = Object.keys(stack.parameters).toSorted();
  const secret = names.filter((name) => declared[name]?.noEcho || stack.parameters[name] === MASK);
  const list = names.map((ParameterKey) =>
    secret.includes(ParameterKey)
      ? { ParameterKey, UsePreviousValue: true }
      : { ParameterKey, ParameterValue: stack.parameters[ParameterKey] },
  );
  const notes = secret.map((name) =>
    declared[name]?.default
      ? `${name} is NoEcho and keeps its deployed value, but the template holds a Default for it. Look at that before you commit.`
      : `${name} is NoEcho and keeps its deployed value. To make the stack anew, it needs a $secret.`,
  );
  // The reader takes a bare replacement character for a damaged file.
  const text = `${JSON.stringify(list, undefined, 2).replaceAll("\uFFFD", "\\uFFFD")}\n`;
  return { parameters: list.length > 0 ? text : undefined, notes };
}

/**
 * Loads the stack as `plan` will, because one stack that cannot be loaded would stop the whole
 * manifest.
 */
async function readBack(
  { name, fields, template, parameters, policy }: ImportedStack,
  stack: Deployed,
): Promise<Declared> {
  const files = new Map(Object.entries({ template, parameters, policy }));
  const refuse = (location: string): Promise<never> =>
    Promise.reject(
      badInput("NoSuchFile", `its template names the file ${location}`, "Declare it by hand."),
    );
  const reader: Reader = {
    at: () => name,
    isDefault: () => false,
    readWithDigest: refuse,
    measure: refuse,
    async read(location) {
      const text = files.get(location);
      if (text === undefined) return refuse(location);
      return asTextFile({ location, bytes: Buffer.from(text) });
    },
  };
  const paths = {
    template: "template",
    parametersFile: parameters && "parameters",
    stackPolicy: policy && "policy",
  };
  const loaded = await load({ ...fields, ...paths, kind: "stack", name }, reader);
  assertComplete({ ...loaded, at: name }, stack);
  return { ...loaded, source: undefined, key: name, at: name };
}

/** Updates can leave stacks importing each other's exports, which no order of work satisfies. */
function circularAmong(found: Found[]): LeftOut[] {
  const declared = found.map((stack) => stack.declared);
  const cycle = findCycle(buildGraph(declared, []).waitsFor, declared);
  const reason = `Its imports lead into a circle: ${cycle?.failure.message}`;
  return cycle?.stuck.map((index) => ({ name: found[index]!.name, reason })) ?? [];
}
