import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { badInput } from "../../core/basics/errors.ts";
import type { Network } from "../../core/ports/network.ts";
import { signInError } from "./error-codes.ts";
import { settingsOf, type Profile } from "./profiles.ts";

export type Provider = ReturnType<typeof defaultProvider>;
export type Credentials = Awaited<ReturnType<Provider>>;
type Init = NonNullable<Parameters<typeof defaultProvider>[0]>;
export type RoleRequest = Parameters<NonNullable<Init["roleAssumer"]>>[1];

export interface SignIn {
  profile: Profile | undefined;
  network: Network | undefined;
  /** Options for the clients that the SDK makes for SSO and for a web identity. */
  clientConfig: Init["clientConfig"];
  /** The region whose STS serves work in a region. */
  stsRegion(region: string | undefined): Promise<string>;
  assumeRole(request: RoleRequest, region: string, source: Credentials): Promise<Credentials>;
  /** Undefined where nobody can be asked. */
  askMfaCode: ((device: string) => Promise<string | undefined>) | undefined;
}

/** The settings with which a profile says who it signs in as. */
const SIGN_IN_SETTINGS =
  /^(aws_access_key_id|role_arn|credential_process|web_identity_token_file|sso_\w+|login_session)$/i;

const SIGN_IN_CALL = { label: "the AWS sign-in", group: "the AWS sign-in", changes: false };

/**
 * The SDK's own chain goes on to the next source when a profile is missing or cannot sign in. On a
 * CI runner that source is the runner's own identity, in another account.
 */
async function providerFor(profile: Profile | undefined, init: Init): Promise<Provider> {
  if (!profile) return defaultProvider(init);
  const settings = await settingsOf(profile);
  if (Object.keys(settings).some((setting) => SIGN_IN_SETTINGS.test(setting))) {
    const { fromIni } = await import("./sdk/profiles.ts");
    return fromIni({ ...init, profile: profile.name, ignoreCache: true });
  }
  // A profile with only a region is used with the environment's keys or a machine's own role. The
  // flag rules out what the environment offers.
  const isFlag = profile.namedBy.startsWith("--");
  if (isFlag && process.env.AWS_WEB_IDENTITY_TOKEN_FILE) {
    const hint =
      "Add credentials to the profile, or leave --profile out to use this machine's web identity.";
    throw badInput("NoCredentials", `The AWS profile "${profile.name}" has no credentials`, hint);
  }
  const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY } = process.env;
  if (!isFlag && AWS_ACCESS_KEY_ID && AWS_SECRET_ACCESS_KEY)
    return (await import("./sdk/profiles.ts")).fromEnv();
  return defaultProvider({ ...init, profile: profile.name });
}

async function mfaCodeFor(device: string, { askMfaCode }: SignIn): Promise<string> {
  const code = (await askMfaCode?.(device))?.replaceAll(/\s/g, "");
  if (code === undefined) {
    const hint =
      "Run it in a terminal, or sign in first and use the keys from `aws configure export-credentials`.";
    throw badInput("MfaNeeded", `Signing in needs a code from the MFA device ${device}`, hint);
  }
  if (!/^\d{6}$/.test(code))
    throw badInput("MfaNeeded", "An MFA code has six digits", "Run it again, and type the code.");
  return code;
}

/** One sign-in for all clients, so that a run asks for one MFA code and has one session. */
export function credentialsOf(signIn: SignIn): Provider {
  const { profile, network, clientConfig } = signIn;
  let provider: Promise<Provider> | undefined;
  let workRegion: (() => Promise<string>) | undefined;
  const region = async (): Promise<string> => signIn.stsRegion(await workRegion?.());
  const init: Init = {
    clientConfig,
    // The SDK would ask while the source profile is still signing in, and leave a failure of that
    // unhandled. So the question waits until the role is assumed.
    mfaCodeProvider: async () => "",
    async roleAssumer(source, request) {
      const { SerialNumber } = request;
      const TokenCode = SerialNumber && (await mfaCodeFor(SerialNumber, signIn));
      return signIn.assumeRole({ ...request, TokenCode }, await region(), source);
    },
  };
  return ({ callerClientConfig: caller, ...options } = {}) => {
    workRegion = caller && (() => caller.region());
    const attempt = async (): Promise<Credentials> => {
      try {
        const provide = await (provider ??= providerFor(profile, init));
        return await provide({ ...options, callerClientConfig: { ...caller, region } });
      } catch (error) {
        throw signInError(error, profile?.name);
      }
    };
    return network ? network.watch(SIGN_IN_CALL, attempt) : attempt();
  };
}
