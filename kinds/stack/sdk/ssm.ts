// Named here so that a lazy import bundles these two and not the whole client.
export { GetParameterCommand, SSMClient } from "@aws-sdk/client-ssm";
