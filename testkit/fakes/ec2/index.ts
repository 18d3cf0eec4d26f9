import type { Clock } from "../../../core/ports/ports.ts";
import type { MountedService } from "../aws/index.ts";
import { DEFAULT_ACCOUNT, DEFAULT_REGION } from "../aws/settings.ts";
import { errorReply, ServiceError, unsupported } from "../aws/wire.ts";
import { describeActions } from "./describe.ts";
import { gatewayActions } from "./gateways.ts";
import { fail, Inventory, Settings, type Actions, type Input, type Scene } from "./state.ts";
import { markBlackHoles, tableActions } from "./tables.ts";
import { vpcActions } from "./vpcs.ts";

const WRITES: Actions = { ...vpcActions, ...gatewayActions, ...tableActions };

/** The VPC calls of EC2, in one account and region. README.md is its specification. */
export class Ec2Region {
  /** Each write that took effect. Replays of a token are not in it. */
  readonly writes: { action: string; input: Input; at: number }[] = [];
  readonly #clock: Clock;
  readonly #scene: Scene;
  readonly #born = new Map<string, number>();
  readonly #tokens = new Map<string, { request: string; reply: object }>();
  readonly #due: { at: number; change: () => void }[] = [];
  /** How the region looked until each change, for reads that lag. */
  readonly #past: { until: number; inventory: Inventory }[] = [];

  constructor(clock: Clock, settings: Settings, region: string, serial: () => number) {
    this.#clock = clock;
    this.#scene = {
      inventory: new Inventory(),
      settings,
      region,
      newId: (prefix) => {
        const id = `${prefix}-${serial().toString(16).padStart(17, "0")}`;
        this.#born.set(id, clock.now());
        return id;
      },
      isTooNew: (id) =>
        clock.now() < (this.#born.get(id) ?? -Infinity) + settings.newIdSeconds * 1000,
      after: (seconds, change) => {
        this.#due.push({ at: clock.now() + seconds * 1000, change });
        this.#due.sort((a, b) => a.at - b.at);
      },
    };
  }

  /** The live state. Tests change it directly to play other people. */
  get inventory(): Inventory {
    while (this.#due[0] && this.#due[0].at <= this.#clock.now()) {
      const { at, change } = this.#due.shift()!;
      this.#keepPast(at);
      change();
    }
    markBlackHoles(this.#scene.inventory);
    return this.#scene.inventory;
  }

  /** Carries out one call, given in wire names. Throws errors named by their code. */
  call(action: string, input: Input): object {
    const { inventory } = this;
    const read = describeActions[action];
    if (read) {
      const then = this.#clock.now() - this.#scene.settings.readLagSeconds * 1000;
      const seen = this.#past.find(({ until }) => until > then)?.inventory ?? inventory;
      return read(input, { ...this.#scene, inventory: seen, isTooNew: () => false })!;
    }
    const write = WRITES[action];
    if (!write) throw unsupported(`ec2:${action}`);
    const [token, request] = [
      input.ClientToken as string | undefined,
      JSON.stringify([action, input]),
    ];
    const earlier = token ? this.#tokens.get(token) : undefined;
    if (earlier)
      return earlier.request === request
        ? earlier.reply
        : fail("IdempotentParameterMismatch", `${token} was used before`);
    this.#keepPast(this.#clock.now());
    const reply = structuredClone(write(input, this.#scene) ?? { return: true });
    if (token) this.#tokens.set(token, { request, reply });
    this.writes.push({ action, input, at: this.#clock.now() });
    return reply;
  }

  #keepPast(until: number): void {
    if (this.#scene.settings.readLagSeconds > 0 && this.#past.at(-1)?.until !== until) {
      this.#past.push({ until, inventory: structuredClone(this.#scene.inventory) });
    }
  }
}

export class FakeEc2 {
  readonly settings = new Settings();
  readonly #clock: Clock;
  readonly #regions = new Map<string, Ec2Region>();
  #serial = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  region(region = DEFAULT_REGION, account = DEFAULT_ACCOUNT): Ec2Region {
    const key = `${account}/${region}`;
    if (!this.#regions.has(key))
      this.#regions.set(
        key,
        new Ec2Region(this.#clock, this.settings, region, () => ++this.#serial),
      );
    return this.#regions.get(key)!;
  }

  /** For `FakeAws.mount("ec2", ...)`. */
  readonly handler: MountedService = async ({ body, region, account }) => {
    const { Action, Version: _, ...input } = decode(body);
    try {
      const reply = this.region(region, account).call(Action as string, input);
      return {
        status: 200,
        headers: { "content-type": "text/xml" },
        body: xml(`${Action as string}Response`, reply),
      };
    } catch (error) {
      if (error instanceof ServiceError) return errorReply("ec2", error);
      throw error;
    }
  };
}

/** Unlike the Query protocol's decoder, it leaves every value as text and knows no `member`. */
function decode(body: string): Input {
  const input: Input = {};
  for (const [key, value] of new URLSearchParams(body)) {
    let holder: Record<string, unknown> = input;
    for (const [depth, part] of key.split(".").entries()) {
      const name = Array.isArray(holder) ? String(Number(part) - 1) : part;
      const next = key.split(".")[depth + 1];
      if (next === undefined) holder[name] = value;
      else holder = (holder[name] ??= /^\d+$/.test(next) ? [] : {}) as Record<string, unknown>;
    }
  }
  return input;
}

function xml(name: string, value: unknown): string {
  if (value === undefined) return "";
  if (typeof value !== "object" || value === null) {
    return `<${name}>${`${value as string}`.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`)}</${name}>`;
  }
  const children = Object.entries(value).map(([key, item]) =>
    xml(Array.isArray(value) ? "item" : key, item),
  );
  return `<${name}>${children.join("")}</${name}>`;
}
