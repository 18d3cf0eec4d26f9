import { devNull } from "node:os";

/**
 * The caller's environment with every cloud setting replaced, so that real credentials in a shell
 * are never used, and a proxy never gets what is meant for loopback.
 */
export function loopbackEnvironment(endpoint = "http://127.0.0.1:9"): Record<string, string> {
  const kept = Object.entries(process.env).filter(
    ([name]) =>
      !/^(AWS_|AZURE_|STACKHAND_|CDK_|REQUESTS_CA_BUNDLE$|(https?|all|no)_proxy$)/i.test(name),
  );
  return {
    ...(Object.fromEntries(kept) as Record<string, string>),
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
    AWS_REGION: "us-east-1",
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
    CDK_DISABLE_CLI_TELEMETRY: "true",
    STACKHAND_AZURE_ENDPOINT: "https://127.0.0.1:9",
    STACKHAND_AZURE_TOKEN: "test",
  };
}
