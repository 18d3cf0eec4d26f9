// Named here so that a lazy import bundles these and nothing else.
export { fromEnv } from "@aws-sdk/credential-provider-env";
export { fromIni } from "@aws-sdk/credential-provider-ini";
