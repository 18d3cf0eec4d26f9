import { badInput, failureOf, transient } from "../../core/basics/errors.ts";
import type { Aws, AwsScope, Clock } from "../../core/ports/ports.ts";
import { Budget } from "./budget.ts";
import { credentialsOf, settingsOf, type Profile } from "./credentials.ts";
import { explained, fateOf, isThrottle } from "./error-codes.ts";
import { assertRecognised, UNRECOGNISED, type Reply } from "./replies.ts";

interface Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

export interface AwsSettings {
  region?: string;
  profile?: Profile;
  /** The caller's own account, where it is known without asking. */
  account?: string;
  /** What to do about a denied call. */
  deniedHint?: (action: string) => string;
  /** Further options for every client. */
  client?: object;
}

type Call = (args: {
  input: Record<string, unknown>;
  request: { headers: Record<string, string> };
}) => Promise<{ response: Reply }>;
interface SdkClient {
  middlewareStack: {
    add(middleware: (next: Call, context: { commandName: string }) => Call, options: object): void;
  };
}

const actionOf = (commandName: string): string => commandName.replace(/Command$/, "");

const ATTEMPTS = { throttled: 8, other: 3 };
const RENEW_BEFORE_MS = 10 * 60_000;
const TIMEOUTS = { connectionTimeout: 10_000, requestTimeout: 60_000, throwOnRequestTimeout: true };
/** Calls that do no harm when they arrive twice, even without a token. */
const REPEATABLE =
  /^(Describe|List|Get|Head|Query|Scan|AssumeRole|PutObject|DeleteObject|StartExecution|SendTask|SetStackPolicy|UpdateTermination)/;

/**
 * The SDK's own retries are off: they resend creates that take no token, and each client would back
 * off alone.
 */
export class AwsAccess implements Aws {
  readonly #clock: Clock;
  readonly #settings: AwsSettings;
  readonly #credentials: () => Promise<Credentials>;
  readonly #clients = new Map<unknown, Map<string, unknown>>();
  readonly #budgets = new Map<string, Budget>();
  readonly #sessions = new Map<string, { until: number; credentials: Promise<Credentials> }>();
  #region: Promise<string> | undefined;
  #account: Promise<string> | undefined;

  constructor(clock: Clock, settings: AwsSettings) {
    this.#clock = clock;
    this.#settings = settings;
    this.#credentials = credentialsOf(settings.profile);
  }

  client<Client>(
    make: new (config: never) => Client,
    { region = this.#settings.region, assumeRole }: AwsScope,
  ): Client {
    const clients = this.#clients.get(make) ?? new Map<string, unknown>();
    this.#clients.set(make, clients);
    const key = `${region} ${assumeRole}`;
    if (clients.has(key)) return clients.get(key) as Client;
    const assumed =
      assumeRole && Object.assign(() => this.#assume(assumeRole, region), { memoized: true });
    const config = {
      region: region ?? (() => this.region({})),
      profile: this.#settings.profile?.name,
      credentials: this.#credentials,
      maxAttempts: 1,
      userAgentAppId: "stackhand",
      requestHandler: TIMEOUTS,
      followRegionRedirects: true,
      ...this.#settings.client,
      ...(assumed && { credentials: assumed }),
    };
    const client = new make(config as never);
    const place = `${assumeRole?.split(":")[4]} ${region}`;
    const { middlewareStack } = client as SdkClient;
    middlewareStack.add(
      (next, { commandName }) =>
        async (args) => {
          const answer = await next(args);
          await assertRecognised(actionOf(commandName), args.request.headers, answer.response);
          return answer;
        },
      { step: "deserialize", priority: "low" },
    );
    middlewareStack.add(
      (next, { commandName }) =>
        (args) =>
          this.#send(actionOf(commandName), place, next, args),
      { step: "initialize", priority: "high" },
    );
    clients.set(key, client);
    return client;
  }

  async region({ region = this.#settings.region }: AwsScope): Promise<string> {
    return region ?? (this.#region ??= this.#configuredRegion());
  }

  async account({ region, assumeRole }: AwsScope): Promise<string> {
    const known = assumeRole?.split(":")[4] ?? this.#settings.account;
    if (known) return known;
    return (this.#account ??= this.#askAccount(region).catch((error: unknown) => {
      this.#account = undefined;
      throw error;
    }));
  }

  async #configuredRegion(): Promise<string> {
    const { STSClient } = await import("./sdk/sts.ts");
    if (this.#settings.profile) await settingsOf(this.#settings.profile);
    try {
      return await new STSClient({ profile: this.#settings.profile?.name }).config.region();
    } catch {
      throw badInput(
        "NoRegion",
        "No AWS region is set",
        "Give --region, set AWS_REGION, or add `region` to the manifest's defaults.",
      );
    }
  }

  async #askAccount(region: string | undefined): Promise<string> {
    const { STSClient, GetCallerIdentityCommand } = await import("./sdk/sts.ts");
    return (
      (await this.client(STSClient, { region }).send(new GetCallerIdentityCommand({}))).Account ??
      ""
    );
  }

  #assume(role: string, region: string | undefined): Promise<Credentials> {
    const now = this.#clock.now();
    const session = this.#sessions.get(role);
    if (session && now < session.until) return session.credentials;
    const credentials = this.#askCredentials(role, region);
    this.#sessions.set(role, { until: now + 3600_000 - RENEW_BEFORE_MS, credentials });
    credentials.catch(() => this.#sessions.delete(role));
    return credentials;
  }

  async #askCredentials(RoleArn: string, region: string | undefined): Promise<Credentials> {
    const { STSClient, AssumeRoleCommand } = await import("./sdk/sts.ts");
    const command = new AssumeRoleCommand({
      RoleArn,
      RoleSessionName: "stackhand",
      DurationSeconds: 3600,
    });
    const { Credentials: given } = await this.client(STSClient, { region }).send(command);
    return {
      accessKeyId: given?.AccessKeyId ?? "",
      secretAccessKey: given?.SecretAccessKey ?? "",
      sessionToken: given?.SessionToken,
    };
  }

  async #send(
    action: string,
    place: string,
    next: Call,
    args: Parameters<Call>[0],
  ): ReturnType<Call> {
    const key = `${place} ${action}`;
    const budget = this.#budgets.get(key) ?? new Budget(this.#clock);
    this.#budgets.set(key, budget);
    const repeatable =
      REPEATABLE.test(action) || Boolean(args.input.ClientToken ?? args.input.ClientRequestToken);
    for (let attempt = 1; ; attempt++) {
      try {
        return await budget.spend(() => next(args), isThrottle);
      } catch (error) {
        const fate = fateOf(error);
        if (fate === "final")
          throw explained(
            error,
            action,
            this.#settings.deniedHint?.(action) ?? "Allow it for these credentials.",
          );
        const throttled = isThrottle(error);
        if (
          (fate === "unclear" && !repeatable) ||
          attempt >= ATTEMPTS[throttled ? "throttled" : "other"]
        ) {
          const unanswered = failureOf(error).code === UNRECOGNISED ? UNRECOGNISED : "NoAnswer";
          const code = throttled ? "Throttled" : fate === "unclear" ? unanswered : "Unreachable";
          throw transient(
            code,
            `${action} failed: ${failureOf(error).message || failureOf(error).code}`,
          );
        }
        if (!throttled) await this.#clock.sleep(100 * 2 ** attempt);
      }
    }
  }
}
