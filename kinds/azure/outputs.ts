import type { DeploymentExtended } from "@azure/arm-resources";
import { isMap } from "../../core/basics/digest.ts";
import type { Outputs } from "../../core/results/results.ts";
import { MASK } from "../../core/secrets/redact.ts";
import type { Arm } from "./arm.ts";
import type { Source } from "./context.ts";
import { deployedFlow } from "./deployment-flow.ts";
import type { Echo } from "./deployment.ts";
import { withoutMarkers } from "./group-tags.ts";
import { field, same } from "./ids.ts";
import { hadSecureParameters } from "./secrecy.ts";
import { follow } from "./template-flow.ts";
import { isSecureType, section } from "./template.ts";
import { isKnownMap, isSecret, SECRET } from "./unknown.ts";

function plainOutputs(deployment: DeploymentExtended): [string, unknown][] {
  const outputs = Object.entries((deployment.properties?.outputs ?? {}) as Record<string, Echo>);
  return outputs
    .filter(([, { type }]) => !isSecureType(type))
    .map(([key, { value }]) => [key, withoutMarkers(value ?? null)]);
}

/** Azure changes the case of output names, so they are spelt as the template has them. */
function spelt(outputs: [string, unknown][], names: string[]): Outputs {
  return Object.fromEntries(
    outputs.map(([key, value]) => [names.find((name) => same(name, key)) ?? key, value]),
  );
}

/**
 * Where the template writes a map out, its other parts stay readable, so that a dependant can take
 * the address.
 */
function masked(value: unknown, written: unknown): unknown {
  if (!isSecret(written)) return value;
  if (!isMap(value) || !isKnownMap(written)) return MASK;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, masked(item, field(written, key))]),
  );
}

/**
 * The outputs that are not secure, with those that a secret reaches masked. `isCurrent` is as for
 * `deployedFlow`.
 */
export async function outputsOf(
  source: Source,
  arm: Arm,
  deployment: DeploymentExtended,
  isCurrent = false,
): Promise<Outputs> {
  const outputs = plainOutputs(deployment);
  if (outputs.length === 0) return {};
  const deployed = await deployedFlow(source, arm, deployment, isCurrent);
  const written = (deployed ?? follow(source.template ?? {}, {})).outputs;
  const isBlind = !deployed && hadSecureParameters(deployment);
  const shown = outputs.map(([key, value]): [string, unknown] => [
    key,
    masked(value, isBlind ? SECRET : field(written, key)),
  ]);
  return spelt(shown, [
    ...Object.keys(section(source.template, "outputs")),
    ...Object.keys(written),
  ]);
}

export async function revealOutputs(source: Source, arm: Arm): Promise<Outputs | undefined> {
  const deployment = await arm.deployment();
  if (!deployment) return undefined;
  return spelt(
    plainOutputs(deployment),
    Object.keys(section(source.template ?? (await arm.templateOf(deployment)), "outputs")),
  );
}
