import type {
  Deployment,
  DeploymentExtended,
  DeploymentParameter,
  KeyVaultParameterReference,
} from "@azure/arm-resources";
import { canonical, digest } from "../../core/basics/digest.ts";
import { badInput, refusal, StackhandError } from "../../core/basics/errors.ts";
import { isKeep } from "../../core/policy/ownership.ts";
import { UNKNOWN } from "../../core/ports/kind-context.ts";
import type { PlannedParameter } from "../../core/results/results.ts";
import { MASK } from "../../core/secrets/redact.ts";
import { adopted } from "./adoption.ts";
import type { Arm } from "./arm.ts";
import type { AzureReading, Source } from "./context.ts";
import { echoesOf, marksToTags, TAG } from "./deployment.ts";
import { field, same } from "./ids.ts";
import {
  givenTags,
  LINK_MARK,
  nameMark,
  valueMark,
  wasDeclared,
  wasGiven,
} from "./parameter-marks.ts";
import { declarationsOf, isExpression, isSecureType, type Declaration } from "./template.ts";
import { SECRET, Unknown } from "./unknown.ts";
import { convert } from "./values.ts";

export type Inputs = Pick<
  AzureReading,
  "spec" | "source" | "origins" | "revision" | "at" | "patch" | "marks"
>;

export interface Request {
  deployment: Deployment;
  /** Equal for two requests that would deploy the same, as far as the inputs can be seen. */
  stamp: string;
  parameters: Record<string, PlannedParameter>;
}

interface Choice {
  sent?: DeploymentParameter;
  shown: PlannedParameter;
  hidden?: boolean;
  /** Says that the value is a manifest's. */
  mark?: string;
}

/**
 * Of a linked template we know only what the manifest gives, and what the last deployment echoed
 * and declared.
 */
function presumedDeclarations(
  { spec }: Inputs,
  last: DeploymentExtended | undefined,
  deployed: Source["template"],
): Declaration[] {
  const echoes = echoesOf(last);
  const given = Object.keys(spec.parameters ?? {});
  const names = [
    ...given,
    ...Object.keys(echoes).filter((name) => !given.some((key) => same(key, name))),
  ];
  const demanded = declarationsOf(deployed ?? {}).filter(({ required }) => required);
  return names.map((name) => {
    const type = field(echoes, name)?.type?.toLowerCase();
    const value = field(spec.parameters, name);
    // A value that is not text was typed on purpose, perhaps because the linked template has
    // changed.
    const typed = typeof (value ?? "") !== "string" && !type?.endsWith("string");
    // A null may be there because the linked template has lost the parameter.
    const required =
      value === undefined && demanded.some((declaration) => same(declaration.name, name));
    return { name, type: typed ? undefined : type, secure: isSecureType(type), required };
  });
}

/** A deletion resolves no reference, and leaves undefined where one stood. */
function isUnresolved(value: unknown): boolean {
  if (typeof value === "object" && value !== null) return Object.values(value).some(isUnresolved);
  return value === undefined || (typeof value === "string" && value.includes(UNKNOWN));
}

function chooseGiven(
  inputs: Inputs,
  declaration: Declaration,
  key: string,
  last: DeploymentExtended | undefined,
): Choice {
  const value = inputs.spec.parameters?.[key];
  const from = inputs.origins[key] ?? "manifest";
  if (inputs.source.vaulted.includes(key)) {
    return {
      sent: { reference: value as KeyVaultParameterReference },
      shown: { value: MASK, from: "Key Vault" },
    };
  }
  if (isUnresolved(value)) return { shown: { value: UNKNOWN, from } };
  const converted = convert(value, declaration, inputs.at);
  const hidden = declaration.secure || inputs.source.sensitive.includes(key);
  const choice = {
    sent: { value: converted },
    shown: { value: hidden ? MASK : converted, from },
    hidden,
  };
  const { name, secure } = declaration;
  if (secure) return choice;
  if (!inputs.patch)
    return { ...choice, mark: hidden ? nameMark(name) : valueMark(name, converted) };
  const repeats = !hidden && canonical(field(echoesOf(last), name)?.value) === canonical(converted);
  return repeats && wasDeclared(name, last, inputs.marks)
    ? { ...choice, mark: valueMark(name, converted) }
    : choice;
}

/**
 * For a parameter that is omitted or, if `asked`, is `{ $keep: true }`. Undefined means its
 * default.
 */
function chooseKept(
  inputs: Inputs,
  declaration: Declaration,
  last: DeploymentExtended | undefined,
  asked: boolean,
): Choice | undefined {
  const { name, secure, defaultValue, required } = declaration;
  const echo = field(echoesOf(last), name);
  const given = wasGiven(name, last);
  // Another tool may have given a secure value that is marked as not given.
  const isSurelyDefault = given === false && !(asked && !last?.tags?.[TAG.inputs]);
  const isSecure = secure || isSecureType(echo?.type);
  if (!echo || (isSecure ? isSurelyDefault : given === false && !(required || asked)))
    return undefined;
  if (echo.reference)
    return { sent: { reference: echo.reference }, shown: { value: MASK, from: "previous" } };
  if (isSecure) {
    const hint = `Azure cannot keep a secure value. Give ${name} again${required ? "" : ", or set it to null for the default"}.`;
    throw refusal(
      "SecureParameterOmitted",
      `${inputs.at}: the last deployment had the secure parameter ${name}, whose value is not given now`,
      hint,
    );
  }
  const declared = wasDeclared(name, last, inputs.marks);
  if (declared && !required && !asked && !inputs.patch) return undefined;
  const fresh =
    !asked && isExpression(defaultValue) && /\b(utcNow|newGuid)\s*\(/i.test(String(defaultValue));
  if (
    echo.value === undefined ||
    (!given && (fresh || canonical(echo.value) === canonical(defaultValue)))
  )
    return undefined;
  const value = convert(echo.value, declaration, inputs.at);
  return {
    sent: { value },
    shown: { value, from: "previous" },
    mark: declared ? valueMark(name, value) : undefined,
  };
}

function choose(
  inputs: Inputs,
  declaration: Declaration,
  last: DeploymentExtended | undefined,
): Choice {
  const { parameters = {} } = inputs.spec;
  const key = Object.keys(parameters).find((candidate) => same(candidate, declaration.name));
  const value = key === undefined ? undefined : parameters[key];
  if (key !== undefined && value !== null && !isKeep(value))
    return chooseGiven(inputs, declaration, key, last);
  const kept = value === null ? undefined : chooseKept(inputs, declaration, last, isKeep(value));
  if (kept) return kept;
  if (declaration.required) {
    const hint = "Give it under `parameters` or in `parametersFile`.";
    throw badInput(
      "MissingParameter",
      `${inputs.at}: parameter ${declaration.name} has no value and no default`,
      hint,
    );
  }
  return {
    shown: {
      value: declaration.secure ? MASK : (declaration.defaultValue ?? null),
      from: "default",
    },
  };
}

/**
 * The values that would be sent, for `follow`. What is wrong with one is left for the request to
 * report.
 */
export function expectedValues(
  inputs: Inputs,
  last: DeploymentExtended | undefined,
): Record<string, unknown> {
  const valueOf = (declaration: Declaration): unknown => {
    const unknown = new Unknown(declaration.name);
    if (inputs.spec.parametersLink)
      return field(echoesOf(last), declaration.name)?.value ?? unknown;
    try {
      const { sent, shown, hidden } = choose(inputs, declaration, last);
      if (hidden || sent?.reference) return SECRET;
      return shown.value === UNKNOWN ? unknown : sent?.value;
    } catch (error) {
      if (error instanceof StackhandError) return unknown;
      throw error;
    }
  };
  return Object.fromEntries(
    declarationsOf(inputs.source.template ?? {}).map((item) => [item.name, valueOf(item)]),
  );
}

/**
 * What to send, given the last deployment of the name. Azure keeps no previous values, so those
 * that someone set are sent again.
 */
export async function buildRequest(
  inputs: Inputs,
  arm: Arm,
  record: DeploymentExtended | undefined,
): Promise<Request> {
  const { spec, source } = inputs;
  const previous = record ?? (await arm.predecessor());
  const last = spec.parametersLink ? previous : await adopted(arm, previous);
  // Azure refuses to move a record.
  const place = arm.isGroup ? {} : { location: last?.location ?? spec.location };
  const declarations = source.template
    ? declarationsOf(source.template)
    : presumedDeclarations(inputs, last, last && (await arm.templateOf(last)));
  const choices = (spec.parametersLink ? [] : declarations).map((item) => ({
    name: item.name,
    ...choose(inputs, item, last),
  }));
  const sent = choices.filter((choice) => choice.sent);
  const link = spec.templateLink;
  const fixed = {
    mode: spec.mode === "complete" ? ("Complete" as const) : ("Incremental" as const),
    ...(link
      ? { templateLink: link.startsWith("/") ? { id: link } : { uri: link } }
      : { template: source.template }),
    ...(spec.parametersLink ? { parametersLink: { uri: spec.parametersLink } } : {}),
  };
  // The revision stands in for a hidden value: it names a secret's version, and cannot be used to
  // guess the secret.
  const visible = Object.fromEntries(
    sent.map((choice) => [
      choice.name.toLowerCase(),
      choice.hidden ? inputs.revision : choice.sent,
    ]),
  );
  const stamp = digest([fixed, visible, ...(spec.mode === "stack" ? [spec.denySettings] : [])]);
  const parameters = Object.fromEntries(sent.map((choice) => [choice.name, choice.sent!]));
  const marks =
    spec.parametersLink && !inputs.patch ? [LINK_MARK] : sent.flatMap(({ mark }) => mark ?? []);
  const tags = { [TAG.inputs]: stamp, ...marksToTags(TAG.declared, marks) };
  return {
    deployment: spec.parametersLink
      ? { ...place, properties: fixed, tags }
      : {
          ...place,
          properties: { ...fixed, parameters },
          tags: { ...tags, ...givenTags(Object.keys(parameters)) },
        },
    stamp,
    parameters: Object.fromEntries(choices.map(({ name, shown }) => [name, shown])),
  };
}

/**
 * Refuses a secret that a linked template would put in the history, and a literal that we did not
 * know to hide.
 */
export function checkLinkedSecrets(
  { spec, source, at }: Inputs,
  validated: DeploymentExtended,
): void {
  for (const [key, value] of Object.entries(spec.parameters ?? {})) {
    const secure = isSecureType(field(echoesOf(validated), key)?.type);
    if (!secure && source.secrets.includes(key)) {
      const message = `${at}: the linked template does not declare ${key} as secure, so Azure would show its $secret in the history`;
      throw badInput("SecretNotAllowed", message, "Declare it as secureString or secureObject.");
    }
    if (
      secure &&
      value !== null &&
      !isKeep(value) &&
      !source.sensitive.includes(key) &&
      !source.vaulted.includes(key)
    ) {
      const hint =
        "Give it as a $secret or a Key Vault reference, or use `template` so that the type is known beforehand.";
      throw badInput(
        "SecretNotAllowed",
        `${at}: the linked template declares ${key} as secure, and it is given as plain text`,
        hint,
      );
    }
  }
}
