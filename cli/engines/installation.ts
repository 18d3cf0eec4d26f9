import { DescribeStateMachineCommand } from "@aws-sdk/client-sfn";
import { isUnknownToStepFunctions } from "../../adapters/aws/engine.ts";
import { servicesAt, type Services } from "../../adapters/aws/services.ts";
import { systemClock } from "../../adapters/clock.ts";
import { badInput } from "../../core/basics/errors.ts";
import {
  assertInstallationName,
  DEFAULT_INSTALLATION,
  partitionOf,
  type Address,
} from "../../core/installation/names.ts";
import type { Aws } from "../../core/ports/ports.ts";
import type { CommonFlags } from "../command.ts";
import type { Host } from "../host.ts";

/** The parts of the installation that the command line means, whether or not they exist. */
export async function servicesFor(aws: Aws, flags: CommonFlags, host: Host): Promise<Services> {
  const name = flags.installation || host.env.STACKHAND_INSTALLATION || DEFAULT_INSTALLATION;
  assertInstallationName(name);
  const region = await aws.region({});
  const address = {
    name,
    region,
    partition: partitionOf(region),
    account: await aws.account({ region }),
  };
  return servicesAt(address, aws, host.clock ?? systemClock);
}

export async function openInstallation(
  aws: Aws,
  flags: CommonFlags,
  host: Host,
): Promise<Services> {
  const services = await servicesFor(aws, flags, host);
  try {
    await services.states.send(
      new DescribeStateMachineCommand({ stateMachineArn: services.names.machineArn("rollout") }),
    );
    return services;
  } catch (error) {
    if (!isUnknownToStepFunctions(error)) throw error;
    const hint = "Check --region, --profile and --installation, or run `stackhand install`.";
    throw badInput("NotInstalled", `There is no installation ${placeText(services.address)}`, hint);
  }
}

export function placeText({ name, account, region }: Address): string {
  return `"${name}" in account ${account}, ${region}`;
}

/** A command line that reaches the same installation as this one. */
export function sameInstallation(
  words: string,
  { installation, region, profile }: CommonFlags,
): string {
  const given = Object.entries({ installation, region, profile }).filter(([, value]) => value);
  return ["stackhand", words, ...given.map(([flag, value]) => `--${flag} ${value}`)].join(" ");
}
