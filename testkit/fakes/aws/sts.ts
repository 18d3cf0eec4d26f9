import { DEFAULT_ACCOUNT, type Settings } from "./settings.ts";
import type { Timeline } from "./timeline.ts";
import { denied, ServiceError, unsupported } from "./wire.ts";

export interface Caller {
  account: string;
  arn: string;
  expires: number;
}

const DEFAULT_CALLER: Caller = {
  account: DEFAULT_ACCOUNT,
  arn: `arn:aws:iam::${DEFAULT_ACCOUNT}:user/test`,
  expires: Infinity,
};

export class FakeSts {
  readonly #sessions = new Map<string, Caller>();
  readonly #timeline: Timeline;
  readonly #settings: Settings;

  constructor(timeline: Timeline, settings: Settings) {
    this.#timeline = timeline;
    this.#settings = settings;
  }

  caller(accessKey: string): Caller {
    return this.#sessions.get(accessKey) ?? DEFAULT_CALLER;
  }

  serve(
    action: string,
    input: { RoleArn?: string; RoleSessionName?: string; DurationSeconds?: number },
    caller: Caller,
  ): object {
    if (action === "GetCallerIdentity")
      return { Account: caller.account, Arn: caller.arn, UserId: "AIDAFAKE" };
    if (action !== "AssumeRole") throw unsupported(action);
    const { RoleArn = "", RoleSessionName = "", DurationSeconds = 3600 } = input;
    const [, account, role] = /^arn:[\w-]+:iam::(\d{12}):role\/(?:.*\/)?(.+)$/.exec(RoleArn) ?? [];
    if (!account) throw new ServiceError("ValidationError", `${RoleArn} is invalid`);
    if (this.#settings.unassumableRoles.includes(RoleArn)) {
      throw denied("query", caller.arn, `sts:AssumeRole on resource: ${RoleArn}`);
    }
    const key = `ASIAFAKE${String(this.#timeline.serial()).padStart(12, "0")}`;
    const arn = `arn:aws:sts::${account}:assumed-role/${role}/${RoleSessionName}`;
    const expires = this.#timeline.now() + DurationSeconds * 1000;
    this.#sessions.set(key, { account, arn, expires });
    return {
      Credentials: {
        AccessKeyId: key,
        SecretAccessKey: "test",
        SessionToken: "test",
        Expiration: new Date(expires),
      },
      AssumedRoleUser: { Arn: arn, AssumedRoleId: `AROAFAKE:${RoleSessionName}` },
    };
  }
}
