import type { Deployment, DeploymentExtended, DeploymentParameter, KeyVaultParameterReference } from "@azure/arm-resources";
import { canonical, digest } from "../../core/digest.ts";
import { badInput, refusal } from "../../core/errors.ts";
import { UNKNOWN } from "../../core/kind.ts";
import { MASK } from "../../core/redact.ts";
import type { PlannedParameter } from "../../core/results.ts";
import type { AzureContext } from "./context.ts";
import { TAG } from "./deployment.ts";
import { field, same } from "./ids.ts";
import { declarationsOf, isExpression, isSecureType, type Declaration } from "./template.ts";
import { convert } from "./values.ts";

export type Inputs = Pick<AzureContext, "spec" | "source" | "origins" | "revision" | "at">;

/** A parameter as a deployment repeats it. A secure one has no value. */
export interface Echo extends DeploymentParameter {
  type?: string;
}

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
}

const MARK_LENGTH = 8;
const TAG_VALUE_LENGTH = 256;

function markOf(name: string): string {
  return digest(name.toLowerCase(), MARK_LENGTH);
}

function givenTags(names: string[]): Record<string, string> {
  const parts = names
    .map(markOf)
    .join("")
    .match(new RegExp(`.{1,${TAG_VALUE_LENGTH}}`, "g")) ?? ["none"];
  return Object.fromEntries(parts.map((part, index) => [`${TAG.given}${index}`, part]));
}

/** Undefined when the last deployment was not ours, and so does not say. */
function wasGiven(name: string, last: DeploymentExtended | undefined): boolean | undefined {
  const parts = Object.entries(last?.tags ?? {}).filter(([key]) => key.startsWith(TAG.given));
  if (parts.length === 0) return undefined;
  return parts.some(([, part]) => part.match(new RegExp(`.{${MARK_LENGTH}}`, "g"))?.includes(markOf(name)));
}

export function echoesOf(deployment: DeploymentExtended | undefined): Record<string, Echo> {
  return (deployment?.properties?.parameters ?? {}) as Record<string, Echo>;
}

/** Of a linked template we know only what the last deployment echoed, and what the manifest gives. */
function presumedDeclarations({ spec }: Inputs, echoes: Record<string, Echo>): Declaration[] {
  const given = Object.keys(spec.parameters ?? {});
  const names = [...given, ...Object.keys(echoes).filter((name) => !given.some((key) => same(key, name)))];
  return names.map((name) => {
    const type = field(echoes, name)?.type?.toLowerCase();
    // A value that is not text was typed on purpose, perhaps because the linked template has changed.
    const typed = typeof (field(spec.parameters, name) ?? "") !== "string" && !type?.endsWith("string");
    return { name, type: typed ? undefined : type, secure: isSecureType(type), required: false };
  });
}

function chooseGiven(inputs: Inputs, declaration: Declaration, key: string): Choice {
  const value = inputs.spec.parameters?.[key];
  const from = inputs.origins[key] ?? "manifest";
  if (inputs.source.vaulted.includes(key)) {
    return { sent: { reference: value as KeyVaultParameterReference }, shown: { value: MASK, from: "Key Vault" } };
  }
  if (JSON.stringify(value).includes(UNKNOWN)) return { shown: { value: UNKNOWN, from } };
  const converted = convert(value, declaration, inputs.at);
  const hidden = declaration.secure || inputs.source.sensitive.includes(key);
  return { sent: { value: converted }, shown: { value: hidden ? MASK : converted, from }, hidden };
}

function chooseKept(inputs: Inputs, declaration: Declaration, last: DeploymentExtended | undefined): Choice | undefined {
  const { name, secure, defaultValue, required } = declaration;
  const echo = field(echoesOf(last), name);
  const given = wasGiven(name, last);
  if (!echo || (given === false && (!required || secure))) return undefined;
  if (echo.reference) return { sent: { reference: echo.reference }, shown: { value: MASK, from: "previous" } };
  if (secure || isSecureType(echo.type)) {
    const hint = `Azure cannot keep a secure value. Give ${name} again${required ? "" : ", or set it to null for the default"}.`;
    throw refusal(
      "SecureParameterOmitted",
      `${inputs.at}: the last deployment had the secure parameter ${name}, which is now omitted`,
      hint,
    );
  }
  const fresh = isExpression(defaultValue) && /\b(utcNow|newGuid)\s*\(/i.test(String(defaultValue));
  if (echo.value === undefined || (!given && (fresh || canonical(echo.value) === canonical(defaultValue)))) return undefined;
  const value = convert(echo.value, declaration, inputs.at);
  return { sent: { value }, shown: { value, from: "previous" } };
}

function choose(inputs: Inputs, declaration: Declaration, last: DeploymentExtended | undefined): Choice {
  const { parameters = {} } = inputs.spec;
  const key = Object.keys(parameters).find((candidate) => same(candidate, declaration.name));
  if (key !== undefined && parameters[key] !== null) return chooseGiven(inputs, declaration, key);
  const kept = key === undefined ? chooseKept(inputs, declaration, last) : undefined;
  if (kept) return kept;
  if (declaration.required) {
    const hint = "Give it under `parameters` or in `parametersFile`.";
    throw badInput("MissingParameter", `${inputs.at}: parameter ${declaration.name} has no value and no default`, hint);
  }
  return { shown: { value: declaration.secure ? MASK : (declaration.defaultValue ?? null), from: "default" } };
}

/** What to send, given the last deployment of the name. Azure keeps no previous values, so those that someone set are sent again. */
export function buildRequest(inputs: Inputs, last: DeploymentExtended | undefined): Request {
  const { spec, source } = inputs;
  const declarations = source.template ? declarationsOf(source.template) : presumedDeclarations(inputs, echoesOf(last));
  const choices = (spec.parametersLink ? [] : declarations).map((item) => ({ name: item.name, ...choose(inputs, item, last) }));
  const sent = choices.filter((choice) => choice.sent);
  const link = spec.templateLink;
  const fixed = {
    mode: spec.mode === "complete" ? ("Complete" as const) : ("Incremental" as const),
    ...(link ? { templateLink: link.startsWith("/") ? { id: link } : { uri: link } } : { template: source.template }),
    ...(spec.parametersLink ? { parametersLink: { uri: spec.parametersLink } } : {}),
  };
  // The revision stands in for a hidden value: it names a secret's version, and cannot be used to guess the secret.
  const visible = Object.fromEntries(
    sent.map((choice) => [choice.name.toLowerCase(), choice.hidden ? inputs.revision : choice.sent]),
  );
  const stamp = digest([fixed, visible]);
  const parameters = Object.fromEntries(sent.map((choice) => [choice.name, choice.sent!]));
  return {
    deployment: spec.parametersLink
      ? { properties: fixed, tags: { [TAG.inputs]: stamp } }
      : { properties: { ...fixed, parameters }, tags: { [TAG.inputs]: stamp, ...givenTags(Object.keys(parameters)) } },
    stamp,
    parameters: Object.fromEntries(choices.map(({ name, shown }) => [name, shown])),
  };
}

/** Refuses a secret that a linked template would put in the history, and a literal that we did not know to hide. */
export function checkLinkedSecrets({ spec, source, at }: Inputs, validated: DeploymentExtended): void {
  for (const [key, value] of Object.entries(spec.parameters ?? {})) {
    const secure = isSecureType(field(echoesOf(validated), key)?.type);
    if (!secure && source.secrets.includes(key)) {
      const message = `${at}: the linked template does not declare ${key} as secure, so Azure would show its $secret in the history`;
      throw badInput("SecretNotAllowed", message, "Declare it as secureString or secureObject.");
    }
    if (secure && value !== null && !source.sensitive.includes(key) && !source.vaulted.includes(key)) {
      const hint = "Give it as a $secret or a Key Vault reference, or use `template` so that the type is known beforehand.";
      throw badInput(
        "SecretNotAllowed",
        `${at}: the linked template declares ${key} as secure, and it is given as plain text`,
        hint,
      );
    }
  }
}
