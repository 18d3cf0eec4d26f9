import { Stack, Token } from "aws-cdk-lib";
import type { Construct } from "constructs";
import { badInput } from "../core/basics/errors.ts";
import {
  assertInstallationName,
  DEFAULT_INSTALLATION,
  partitionOf,
  type Address,
} from "../core/installation/names.ts";
import { findMisplaced } from "../core/installation/options-place.ts";
import type { StackhandOptions } from "../core/installation/options.ts";

/** Refuses options that CloudFormation would fail on, or that would grant nothing here. */
export function assertOptionsFit(options: StackhandOptions, address: Address): void {
  const misplaced = findMisplaced(options, address, Token.isUnresolved);
  if (!misplaced) return;
  const { option, problem } = misplaced;
  throw badInput("BadOption", `${option} ${problem}`, "Name one that is, or leave it out.");
}

export function addressIn(scope: Construct, name: string = DEFAULT_INSTALLATION): Address {
  assertInstallationName(name);
  const { account, region, partition } = Stack.of(scope);
  return {
    name,
    account,
    region,
    partition: Token.isUnresolved(region) ? partition : partitionOf(region),
  };
}
