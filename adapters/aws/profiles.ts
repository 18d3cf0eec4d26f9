import { parseKnownFiles } from "@smithy/core/config";
import { badInput } from "../../core/basics/errors.ts";
import { suggest } from "../../core/manifest/spellings.ts";
import type { CaBundle } from "../../core/ports/network.ts";

export interface Profile {
  name: string;
  /** The flag or the variable that names it. */
  namedBy: string;
}

export async function settingsOf({
  name,
  namedBy,
}: Profile): Promise<Record<string, string | undefined>> {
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

/** The AWS CLI's settings for a company's certificates, which the SDK does not read. */
export async function caBundleOf(profile: Profile | undefined): Promise<CaBundle | undefined> {
  const { AWS_CA_BUNDLE } = process.env;
  if (AWS_CA_BUNDLE) return { path: AWS_CA_BUNDLE, namedBy: "AWS_CA_BUNDLE" };
  const name = profile?.name ?? "default";
  const path = (await parseKnownFiles({}))[name]?.ca_bundle;
  return path ? { path, namedBy: `ca_bundle in the AWS profile "${name}"` } : undefined;
}
