import type { AccessToken, TokenCredential } from "@azure/identity";
import { failureOf, StackhandError, transient } from "../../core/basics/errors.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { assertTrusted, clientOptionsOf, exchange } from "./connection.ts";
import {
  assertIssuedTo,
  assertMeantForAz,
  assertNotEmpty,
  assertSpeltRight,
  signInFailure,
} from "./settings.ts";

/**
 * What sign-in errors say when the fault is the network's or the service's, not the credential's.
 */
const PASSING =
  /network_error|endpoints_resolution_error|temporarily_unavailable|server_error|ECONN|ETIMEDOUT|EAI_AGAIN/;

const SIGN_IN_CALL = { label: "the Azure sign-in", group: "the Azure sign-in", changes: false };

function setting(ports: Ports, name: string): string {
  const value = ports.azure.env[name];
  if (!value) throw signInFailure(`${name} is not set, and signing in to Azure needs it`);
  return value;
}

async function storedSecret(ports: Ports, id: string): Promise<string> {
  const { SecretsManagerClient, GetSecretValueCommand } =
    await import("@aws-sdk/client-secrets-manager");
  const { SecretString } = await ports.aws
    .client(SecretsManagerClient, {})
    .send(new GetSecretValueCommand({ SecretId: id }));
  if (!SecretString)
    throw signInFailure(`The secret ${id} holds no text`, "Store the client secret as plain text.");
  return SecretString.trim();
}

async function webIdentityToken(ports: Ports): Promise<string> {
  const { STSClient, GetWebIdentityTokenCommand } = await import("@aws-sdk/client-sts");
  const command = new GetWebIdentityTokenCommand({
    Audience: ["api://AzureADTokenExchange"],
    SigningAlgorithm: "RS256",
  });
  try {
    return (await ports.aws.client(STSClient, {}).send(command)).WebIdentityToken!;
  } catch (error) {
    if (failureOf(error).code !== "OutboundWebIdentityFederationDisabledException") throw error;
    const hint =
      "Turn it on with `aws iam enable-outbound-web-identity-federation`, or sign in with a client secret.";
    throw signInFailure("Outbound identity federation is off in this AWS account", hint);
  }
}

/**
 * Each way is chosen by a setting. The SDK's chain of defaults is not used, because it probes a
 * metadata address.
 */
async function chooseCredential(
  ports: Ports,
  onFault: (error: unknown) => void,
): Promise<TokenCredential> {
  const identity = await import("@azure/identity");
  const { env, network } = ports.azure;
  const authorityHost = env.AZURE_AUTHORITY_HOST || undefined;
  const options = {
    ...clientOptionsOf(ports.azure, {
      name: "stackhandSignIn",
      sendRequest: (request, next) =>
        exchange(request, next, network).catch((error: unknown) => {
          onFault(error);
          throw error;
        }),
    }),
    authorityHost,
    disableInstanceDiscovery: Boolean(authorityHost),
  };
  const app = (): [string, string] => [
    setting(ports, "AZURE_TENANT_ID"),
    setting(ports, "AZURE_CLIENT_ID"),
  ];
  if (ports.installation) {
    const [tenant, client] = app();
    const secretId = env.STACKHAND_AZURE_SECRET_ID;
    if (secretId)
      return new identity.ClientSecretCredential(
        tenant,
        client,
        await storedSecret(ports, secretId),
        options,
      );
    // Fetched here, since the SDK would wrap an AWS fault in its own error and lose whether it is
    // worth retrying.
    const assertion = await webIdentityToken(ports);
    return new identity.ClientAssertionCredential(
      tenant,
      client,
      () => Promise.resolve(assertion),
      options,
    );
  }
  if (env.AZURE_CLIENT_SECRET)
    return new identity.ClientSecretCredential(...app(), env.AZURE_CLIENT_SECRET, options);
  if (env.AZURE_CLIENT_CERTIFICATE_PATH) {
    const certificate = {
      certificatePath: env.AZURE_CLIENT_CERTIFICATE_PATH,
      certificatePassword: env.AZURE_CLIENT_CERTIFICATE_PASSWORD,
    };
    return new identity.ClientCertificateCredential(...app(), certificate, options);
  }
  if (env.AZURE_FEDERATED_TOKEN_FILE) {
    const [tenantId, clientId] = app();
    return new identity.WorkloadIdentityCredential({
      ...options,
      tenantId,
      clientId,
      tokenFilePath: env.AZURE_FEDERATED_TOKEN_FILE,
    });
  }
  assertMeantForAz(env);
  const az = new identity.AzureCliCredential({ tenantId: env.AZURE_TENANT_ID });
  return {
    async getToken(scopes) {
      const granted = await az.getToken(scopes);
      if (env.AZURE_CLIENT_ID) assertIssuedTo(env.AZURE_CLIENT_ID, granted.token);
      return granted;
    },
  };
}

async function signIn(ports: Ports, scopes: string | string[]): Promise<AccessToken> {
  const { env, network } = ports.azure;
  assertSpeltRight(env);
  assertNotEmpty(env, "STACKHAND_AZURE_TOKEN");
  const ready = env.STACKHAND_AZURE_TOKEN;
  if (ready) return { token: ready, expiresOnTimestamp: Number.MAX_SAFE_INTEGER };
  const attempt = (): Promise<AccessToken> => askToken(ports, scopes);
  return network ? network.watch(SIGN_IN_CALL, attempt) : attempt();
}

async function askToken(ports: Ports, scopes: string | string[]): Promise<AccessToken> {
  // The SDK reports a failed connection without its cause.
  let fault: unknown;
  try {
    const credential = await chooseCredential(ports, (error) => (fault = error));
    return (await credential.getToken(scopes))!;
  } catch (reported) {
    const error = fault ?? reported;
    if (error instanceof StackhandError) throw error;
    const message = `Could not sign in to Azure: ${failureOf(error).message}`;
    assertTrusted(message);
    throw fault || PASSING.test(message)
      ? transient("AzureUnreachable", message)
      : signInFailure(message);
  }
}

/**
 * The clients keep a token until it nears its end. Each new one starts from the settings, so a
 * rotated secret is picked up.
 */
export function credentialFor(ports: Ports): TokenCredential {
  return { getToken: (scopes) => signIn(ports, scopes) };
}
