import type { Answer } from "./protocol.ts";

/**
 * The two endpoints of Microsoft Entra that a client credential uses. Undefined for any other URL.
 */
export function signIn(
  url: URL,
  form: Record<string, string>,
  accepted: Set<string>,
  token: string,
): Answer | undefined {
  const tenant = `${url.origin}/${url.pathname.split("/")[1]}`;
  if (url.pathname.endsWith("/.well-known/openid-configuration")) {
    const endpoints = {
      token_endpoint: `${tenant}/oauth2/v2.0/token`,
      authorization_endpoint: `${tenant}/oauth2/v2.0/authorize`,
    };
    return {
      status: 200,
      body: { ...endpoints, issuer: `${tenant}/v2.0`, jwks_uri: `${tenant}/discovery/v2.0/keys` },
    };
  }
  if (!url.pathname.endsWith("/oauth2/v2.0/token")) return undefined;
  if (!accepted.has(form.client_secret ?? form.client_assertion ?? "")) {
    return {
      status: 401,
      body: {
        error: "invalid_client",
        error_description: "AADSTS7000215: The credential is not valid.",
      },
    };
  }
  return { status: 200, body: { token_type: "Bearer", expires_in: 3600, access_token: token } };
}
