import { Stack, Token } from "aws-cdk-lib";
import type { Construct } from "constructs";
import {
  assertInstallationName,
  DEFAULT_INSTALLATION,
  partitionOf,
  type Address,
} from "../core/installation/names.ts";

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
