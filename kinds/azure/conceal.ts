import { isMap } from "../../core/basics/digest.ts";
import type { Failure } from "../../core/basics/errors.ts";
import type { Change, KindResult, PlannedParameter } from "../../core/results/results.ts";
import { withKnownWordsOnly, wordsIn } from "../../core/secrets/reasons.ts";
import { MASK } from "../../core/secrets/redact.ts";
import type { Arm } from "./arm.ts";
import type { AzureReading } from "./context.ts";
import { DEPLOYMENT_TYPE } from "./ids.ts";
import type { Instance } from "./instances.ts";
import { Secrecy } from "./secrecy.ts";
import { INCOMPLETE } from "./what-if.ts";

/**
 * The fields of a proposal or an result that repeat what Azure showed or said. Outputs are masked
 * where they are read.
 */
type Report = Partial<
  Pick<KindResult, "changes" | "parameters" | "warnings" | "error" | "details">
>;

const ID = /\/(?:subscriptions|providers\/Microsoft\.Management)\/[^\s'"]*[^\s'".,:;)]/gi;
const ADDRESS_TYPE = "Microsoft.Network/publicIPAddresses";

/** Refusals that are about who asks, and so quote no value. Their words are what the user needs. */
const ABOUT_ACCESS = new Set([
  "AuthorizationFailed",
  "LinkedAuthorizationFailed",
  "ScopeLocked",
  "DeploymentQuotaExceeded",
]);

function mapTexts<T>(value: T, change: (text: string) => string): T {
  if (typeof value === "string") return change(value) as T;
  if (Array.isArray(value)) return value.map((item: unknown) => mapTexts(item, change)) as T;
  if (!isMap(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapTexts(item, change)]),
  ) as T;
}

function idsIn(value: unknown): string[] {
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(idsIn);
  if (typeof value !== "string") return [];
  // A name may have spaces in it, but cannot end with a full stop, as our sentences do.
  return /^\/(subscriptions|providers)\/.*[^.]$/i.test(value) ? [value] : (value.match(ID) ?? []);
}

function secretNamesIn(id: string, secrecy: Secrecy): string[] {
  return id
    .split(/\/providers\//i)
    .slice(1)
    .flatMap((part) => {
      const [namespace, ...pairs] = part.split("/");
      const [types, names] = [
        pairs.filter((_, index) => index % 2 === 0),
        pairs.filter((_, index) => index % 2 === 1),
      ];
      // A child's name begins with its parents' names.
      const depth = types.findLastIndex((_, end) =>
        secrecy.hasSecretName([namespace, ...types.slice(0, end + 1)].join("/")),
      );
      return names
        .slice(0, depth + 1)
        .filter((name) => name !== "" && !secrecy.publicWords.has(name));
    });
}

function withoutSecretNames(report: Report, secrecy: Secrecy): Report {
  const names = [...new Set(idsIn(report).flatMap((id) => secretNamesIn(id, secrecy)))];
  if (names.length === 0) return report;
  const escaped = names
    .toSorted((a, b) => b.length - a.length)
    .map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(`(?<![\\w-])(?:${escaped.join("|")})(?![\\w-])`, "gi");
  return mapTexts(report, (text) => text.replace(pattern, MASK));
}

function maskValue(value: unknown, type: string, path: string, secrecy: Secrecy): unknown {
  if (Array.isArray(value)) return value.map((item) => maskValue(item, type, path, secrecy));
  if (secrecy.isSecretPlace(type, path)) return secrecy.isPublic(value) ? value : MASK;
  if (!isMap(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      key,
      maskValue(item, type, `${path}.${key}`, secrecy),
    ]),
  );
}

function maskChange(change: Change, secrecy: Secrecy): Change {
  const properties = change.properties?.map(({ path, before, after }) => ({
    path,
    before: maskValue(before, change.type, path, secrecy),
    after: maskValue(after, change.type, path, secrecy),
  }));
  return { ...change, properties };
}

function maskParameters(
  parameters: Record<string, PlannedParameter>,
  secrecy: Secrecy,
): Record<string, PlannedParameter> {
  const entries = Object.entries(parameters).map(([name, { value, from }]) => {
    return [
      name,
      { value: from === "previous" && secrecy.isSecretParameter(name) ? MASK : value, from },
    ];
  });
  return Object.fromEntries(entries) as Record<string, PlannedParameter>;
}

/**
 * The value that a reason quotes may be one that this run never had, so there is nothing to search
 * for.
 */
function maskReason(reason: string, type: string, secrecy: Secrecy): string {
  if (!secrecy.takesSecret(type)) return reason;
  return withKnownWordsOnly(reason, new Set([...secrecy.publicWords, ...wordsIn(idsIn(reason))]));
}

function maskFailure(failure: Failure, secrecy: Secrecy): Failure {
  let { message } = failure;
  const causes = failure.causes?.map((cause) => {
    if (ABOUT_ACCESS.has(cause.code ?? "")) return cause;
    const reason = maskReason(cause.reason, cause.type, secrecy);
    message = message.replace(cause.reason, () => reason);
    return {
      ...cause,
      reason,
      target: cause.target && maskReason(cause.target, cause.type, secrecy),
    };
  });
  return { ...failure, message, causes };
}

function maskWarning(warning: string, secrecy: Secrecy): string {
  if (!warning.startsWith(INCOMPLETE)) return warning;
  return INCOMPLETE + maskReason(warning.slice(INCOMPLETE.length), DEPLOYMENT_TYPE, secrecy);
}

function maskDetails(
  details: NonNullable<KindResult["details"]>,
  secrecy: Secrecy,
): KindResult["details"] {
  const path = "properties.dnsSettings.domainNameLabel";
  const instances = (details.instances as Instance[] | undefined)?.map((instance) => ({
    ...instance,
    publicIps: instance.publicIps.map((address) => {
      const isHidden = maskValue(address.domainNameLabel, ADDRESS_TYPE, path, secrecy) === MASK;
      return isHidden ? { ...address, domainNameLabel: MASK, fqdn: MASK } : address;
    }),
  }));
  return { ...details, instances };
}

/** Masks the secrets, past and present, in a proposal or an result. */
export async function conceal<T extends Report>(
  context: AzureReading,
  arm: Arm,
  report: T,
): Promise<T> {
  const { changes, parameters, warnings, error, details } = report;
  const isKept = Object.values(parameters ?? {}).some(({ from }) => from === "previous");
  if (!isKept && !error?.causes && idsIn([changes, warnings, details]).length === 0) return report;
  // Only the result of the manifest's own deployment has details.
  const secrecy = await Secrecy.of(
    context,
    arm,
    await arm.latestDeployment(),
    details !== undefined,
  );
  const named = withoutSecretNames({ changes, warnings, error, details }, secrecy);
  const masked: Report = {
    changes: named.changes?.map((change) => maskChange(change, secrecy)),
    parameters: parameters && maskParameters(parameters, secrecy),
    warnings: named.warnings?.map((warning) => maskWarning(warning, secrecy)),
    error:
      named.error && context.spec.state !== "absent"
        ? maskFailure(named.error, secrecy)
        : named.error,
    details: named.details && maskDetails(named.details, secrecy),
  };
  // The round trip drops the fields that are undefined.
  return { ...report, ...(JSON.parse(JSON.stringify(masked)) as Report) };
}
