import type { DeploymentExtended } from "@azure/arm-resources";
import { canonical } from "../../core/basics/digest.ts";
import type { Change } from "../../core/results/results.ts";
import type { Arm } from "./arm.ts";
import type { AzureReading } from "./context.ts";
import { echoesOf, EMPTY_TEMPLATE, type Deployed } from "./deployment.ts";
import { orRefusal, Refused } from "./faults.ts";
import { DEPLOYMENT_TYPE, field, same } from "./ids.ts";
import { givenTags, wasGiven } from "./parameter-marks.ts";
import { follow } from "./template-flow.ts";
import { declarationsOf, isExpression, isSecureType, section } from "./template.ts";
import { SECRET, secretsIn, type Json } from "./unknown.ts";

// Another tool's record does not say which of its parameters were given, and which stood at their
// defaults. A stack's does, since it repeats only those that were given.

const PROBE = "defaultOf_";

function isAnothers(last: Deployed | undefined): last is Deployed {
  return last !== undefined && !last.stack && wasGiven("", last) === undefined;
}

/**
 * Has Azure work out the defaults that are expressions, by validating a template with no resources.
 * Each sees the values that the other parameters had.
 */
async function evaluateDefaults(arm: Arm, last: Deployed, template: Json): Promise<Json> {
  const declarations = declarationsOf(template);
  // Asking for the link of a template that has none would fail the whole question.
  const computed = declarations.filter(
    ({ secure, defaultValue }) =>
      !secure && isExpression(defaultValue) && !/templateLink/i.test(String(defaultValue)),
  );
  if (computed.length === 0) return {};
  const known = declarations.map(({ name, type = "string" }) => {
    const value: unknown = field(echoesOf(last), name)?.value;
    const plain = type.replace("secure", "");
    return {
      name,
      type: plain,
      value: value ?? { int: 0, bool: false, array: [], object: {} }[plain] ?? "",
    };
  });
  const parameters = [
    ...known.map(({ name, type }) => [name, { type }]),
    ...computed.map(({ name, type, defaultValue }) => [PROBE + name, { type, defaultValue }]),
  ];
  const properties = {
    mode: "Incremental" as const,
    template: {
      ...EMPTY_TEMPLATE,
      $schema: field(template, "$schema"),
      functions: field(template, "functions"),
      parameters: Object.fromEntries(parameters) as Json,
    },
    parameters: Object.fromEntries(known.map(({ name, value }) => [name, { value }])),
  };
  const reply = await orRefusal(arm.validate({ location: last.location, properties }));
  const echoes = reply instanceof Refused ? {} : echoesOf(reply.body as DeploymentExtended);
  return Object.fromEntries(computed.map(({ name }) => [name, field(echoes, PROBE + name)?.value]));
}

/** The record, with the marks that it would have if it were ours. */
export async function adopted(arm: Arm, last: Deployed | undefined): Promise<Deployed | undefined> {
  const template = isAnothers(last) ? await arm.templateOf(last) : undefined;
  if (!last || !template) return last;
  const evaluated = await evaluateDefaults(arm, last, template);
  const given = declarationsOf(template).filter(({ name, required, defaultValue }) => {
    const { type, value, reference } = field(echoesOf(last), name) ?? {};
    if (required || reference) return true;
    // `defaultedSecrets` asks before such a value is lost.
    if (isSecureType(type) || /\b(utcNow|newGuid)\s*\(/i.test(canonical(defaultValue)))
      return false;
    return canonical(value) !== canonical(evaluated[name] ?? defaultValue);
  });
  return { ...last, tags: { ...last.tags, ...givenTags(given.map(({ name }) => name)) } };
}

function reachesResource(template: Json, name: string): boolean {
  const plain = declarationsOf(template).map((declaration) => {
    const { type, secure } = declaration;
    const written = section(section(template, "parameters"), declaration.name);
    return [declaration.name, secure ? { type: type?.replace("secure", "") } : written];
  });
  const count = (values: Json): number =>
    follow({ ...template, parameters: Object.fromEntries(plain) }, values).resources.flatMap(
      ({ type, body, skipped, unread }) => {
        if (skipped) return [];
        return same(type, DEPLOYMENT_TYPE) ? (unread?.takesSecret ? [""] : []) : secretsIn(body);
      },
    ).length;
  return count({ [name]: SECRET }) > count({});
}

/**
 * The secure parameters that go back to their defaults, though the other tool may have set them.
 */
export async function defaultedSecrets(
  { spec, source }: AzureReading,
  arm: Arm,
): Promise<Change[]> {
  const last = await arm.latestDeployment();
  if (!isAnothers(last) || spec.parametersLink) return [];
  const template = source.template ?? (await arm.templateOf(last)) ?? {};
  return declarationsOf(template)
    .filter(({ name }) => {
      const { type, reference } = field(echoesOf(last), name) ?? {};
      const isOmitted = field(spec.parameters, name) === undefined;
      return isSecureType(type) && !reference && isOmitted && reachesResource(template, name);
    })
    .map(({ name }) => ({
      action: "modify",
      path: `parameters/${name}`,
      type: DEPLOYMENT_TYPE,
      destructive: true,
      note: "It gets its default, and Azure does not say whether the last deployment gave it a value",
    }));
}
