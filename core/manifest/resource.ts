import { azureSchema, type AzureSpec } from "../../kinds/azure/schema.ts";
import { stackSchema, type StackSpec } from "../../kinds/stack/schema.ts";
import { vpcSchema, type VpcSpec } from "../../kinds/vpc/schema.ts";

export const SCHEMAS = { stack: stackSchema, vpc: vpcSchema, azure: azureSchema };
export type KindName = keyof typeof SCHEMAS;

/** One resource as the manifest declares it, with the defaults applied and its name filled in. */
export type Spec<Fields = StackSpec | VpcSpec | AzureSpec> = Fields & { name: string };
