import { badInput } from "../basics/errors.ts";
import type { Declared, Place } from "../manifest/resource.ts";
import type { Aws } from "./ports.ts";

export interface AwsPlace extends Place {
  account: string;
  region: string;
}

export function awsPlace(account: string, region: string, name: string): AwsPlace {
  return { scope: `${account}/${region}`, account, region, name };
}

/** Finds a resource's account and region, and refuses any account but the one that it names. */
export async function locateInAws({ spec, key, at }: Declared, aws: Aws): Promise<AwsPlace> {
  const region = await aws.region(spec);
  const account = await aws.account(spec);
  if (spec.account !== undefined && spec.account !== account) {
    const message = `${at}: ${key} is for account ${spec.account}, but the credentials are for ${account}`;
    throw badInput("WrongAccount", message, "Choose the right profile, or set assumeRole.");
  }
  return awsPlace(account, region, spec.name);
}
