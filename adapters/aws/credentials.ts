import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { badInput } from "../../core/basics/errors.ts";
import { suggest } from "../../core/manifest/spellings.ts";

export interface Profile {
  name: string;
  /** The flag or the variable that names it. */
  namedBy: string;
}

type Provider = ReturnType<typeof defaultProvider>;

/** The settings with which a profile says who it signs in as. */
const SIGN_IN_SETTINGS =
  /^(aws_access_key_id|role_arn|credential_process|web_identity_token_file|sso_\w+|login_session)$/;

export async function settingsOf({
  name,
  namedBy,
}: Profile): Promise<Record<string, string | undefined>> {
  const { parseKnownFiles } = await import("./sdk/profiles.ts");
  const profiles = await parseKnownFiles({ ignoreCache: true });
  if (Object.hasOwn(profiles, name)) return profiles[name]!;
  const known = Object.keys(profiles).filter((other) => !/^(sso-session|services)\./.test(other));
  const hint =
    known.length > 0
      ? suggest(name, known)
      : "There are no profiles. Leave it out, or run `aws configure`.";
  throw badInput(
    "NoSuchProfile",
    `${namedBy} names the AWS profile "${name}", which does not exist`,
    hint,
  );
}

/**
 * The SDK's own chain goes on to the next source when a profile is missing or cannot sign in. On a
 * CI runner that source is the runner's own identity, in another account.
 */
async function providerFor(profile: Profile): Promise<Provider> {
  const settings = await settingsOf(profile);
  if (Object.keys(settings).some((setting) => SIGN_IN_SETTINGS.test(setting))) {
    const { fromIni } = await import("./sdk/profiles.ts");
    return fromIni({ profile: profile.name, ignoreCache: true });
  }
  // A profile with only a region is used with a machine's own role. The flag rules out what the
  // environment offers.
  if (profile.namedBy.startsWith("--") && process.env.AWS_WEB_IDENTITY_TOKEN_FILE) {
    const hint =
      "Add credentials to the profile, or leave --profile out to use this machine's web identity.";
    throw badInput("NoCredentials", `The AWS profile "${profile.name}" has no credentials`, hint);
  }
  return defaultProvider({ profile: profile.name });
}

export function credentialsOf(profile: Profile | undefined): Provider {
  if (!profile) return defaultProvider();
  let provider: Promise<Provider> | undefined;
  return async (...args) => (await (provider ??= providerFor(profile)))(...args);
}
