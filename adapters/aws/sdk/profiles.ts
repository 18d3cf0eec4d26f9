// Named here so that a lazy import bundles these and nothing else.
export { fromIni } from "@aws-sdk/credential-provider-ini";
export { parseKnownFiles } from "@smithy/core/config";
