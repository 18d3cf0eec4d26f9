import type { Stack } from "@aws-sdk/client-cloudformation";
import pLimit from "p-limit";
import { failureOf, isTransient } from "../../core/basics/errors.ts";
import { isPhysicalId } from "../../core/basics/physical-id.ts";
import { STACK_MARK } from "../../core/installation/names.ts";
import type { Aws, AwsScope } from "../../core/ports/ports.ts";
import { MASK } from "../../core/secrets/redact.ts";
import {
  clientFor,
  deployedOf,
  describeStack,
  importersOf,
  listing,
  nameIn,
  policyOf,
  templateOf,
  type Client,
} from "./api.ts";
import { isMissingStack } from "./error-texts.ts";
import { safeOutputsOf } from "./families.ts";
import {
  circularAmong,
  inferredAmong,
  readBack,
  type ImportedStack,
  type LeftOut,
} from "./imported.ts";
import { assertOurs } from "./observe.ts";
import { assertComplete } from "./parameters.ts";
import { phaseOf } from "./statuses.ts";
import { parseTemplate } from "./template.ts";
import type { Deployed, StackSource } from "./types.ts";

const PARALLEL_STACKS = 32;
const MAX_LINES_NAMED = 10;

type Found = Omit<ImportedStack, "exporters" | "inferred">;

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
  const usable = found.filter(({ name }) => !circular.some((other) => other.name === name));
  const { exporters, unread } = await exportersIn(client, listed, usable);
  const inferred = inferredAmong(usable.map(({ declared }) => declared));
  return {
    stacks: usable.map((stack) => ({
      ...stack,
      exporters: [...(exporters.get(stack.name) ?? [])].toSorted(),
      inferred: inferred.get(stack.name)!,
    })),
    leftOut: [...outcomes.filter((outcome) => "reason" in outcome), ...circular, ...unread],
  };
}

/**
 * For each stack's name, those whose exports it imports. A nested stack counts as its root. A role
 * that may not list imports still gets the stacks.
 */
async function exportersIn(
  client: Client,
  listed: Map<string, Stack>,
  found: Found[],
): Promise<{ exporters: Map<string, Set<string>>; unread: LeftOut[] }> {
  const rootOf = (name: string): string => nameIn(listed.get(name)?.RootId ?? name);
  const exporters = new Map(found.map(({ name }) => [name, new Set<string>()]));
  const exports = [...listed].flatMap(([name, { Outputs = [] }]) =>
    exporters.has(rootOf(name))
      ? Outputs.flatMap(({ ExportName }) =>
          ExportName ? [[rootOf(name), ExportName] as const] : [],
        )
      : [],
  );
  let denial: string | undefined;
  await pLimit(PARALLEL_STACKS).map(exports, async ([exporter, name]) => {
    try {
      for (const importer of denial ? [] : await importersOf(client, name))
        if (rootOf(importer) !== exporter) exporters.get(rootOf(importer))?.add(exporter);
    } catch (error) {
      const { code, message } = failureOf(error);
      if (code !== "AccessDenied") throw error;
      denial = message;
    }
  });
  const reason = `The imports of exports could not be read: ${denial}`;
  return { exporters, unread: denial ? [{ name: "(dependsOn)", reason, unread: true }] : [] };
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
  const { values, kept, notes } = parametersOf(stack, template);
  if (doubtful.length > 0) {
    fields.unverifiedTemplate = true;
    const lines = `${doubtful.slice(0, MAX_LINES_NAMED).join(", ")}${doubtful.length > MAX_LINES_NAMED ? " and more" : ""}`;
    notes.push(
      `CloudFormation gives ? for each character outside ASCII. Compare each ? in the template (line ${lines}) with its source, then remove unverifiedTemplate.`,
    );
  }
  const imported = { name, fields, template, values, kept, policy, notes };
  const declared = await readBack(imported);
  assertComplete({ ...declared, at: name }, stack);
  return {
    ...imported,
    outputs: await readableOutputs(client, stack, declared.source),
    declared: { ...declared, source: undefined },
  };
}

/** A plan masks the outputs that may hold a secret. Where that cannot be told, none is used. */
async function readableOutputs(
  client: Client,
  stack: Deployed,
  source: StackSource,
): Promise<Record<string, string>> {
  if (!Object.values(stack.outputs).some(isPhysicalId)) return {};
  return safeOutputsOf(client, stack, { source }).catch((error: unknown) => {
    if (isTransient(error)) throw error;
    return {};
  });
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
): Pick<ImportedStack, "values" | "kept" | "notes"> {
  const declared = parseTemplate({ location: "template", text: template }).template.parameters;
  const names = Object.keys(stack.parameters).toSorted();
  const secret = names.filter((name) => declared[name]?.noEcho || stack.parameters[name] === MASK);
  const notes = secret.map((name) =>
    declared[name]?.default
      ? `${name} is NoEcho and keeps its deployed value, but the template holds a Default for it. Look at that before you commit.`
      : `${name} is NoEcho and keeps its deployed value. To make the stack anew, it needs a $secret.`,
  );
  const plain = Object.entries(stack.parameters).filter(([name]) => !secret.includes(name));
  return { values: Object.fromEntries(plain), kept: secret, notes };
}
