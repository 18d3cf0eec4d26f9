// Named here so that a lazy import bundles these and not the whole client.
export { AssumeRoleCommand, GetCallerIdentityCommand, STSClient } from "@aws-sdk/client-sts";
