// Named here so that a lazy import bundles these two and not the whole client.
export { GetSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
