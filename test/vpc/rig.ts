import { EC2Client } from "@aws-sdk/client-ec2";
import { lossKey } from "../../core/policy/approval.ts";
import type { Step } from "../../core/ports/kind-step.ts";
import type { Aws, Ports } from "../../core/ports/ports.ts";
import type { KindResult } from "../../core/results/results.ts";
import type { PendingIntents } from "../../kinds/vpc/intents.ts";
import { vpc } from "../../kinds/vpc/kind.ts";
import type { StepState, VpcContext } from "../../kinds/vpc/situation.ts";
import { FakeAws } from "../../testkit/fakes/aws/index.ts";
import { FakeEc2 } from "../../testkit/fakes/ec2/index.ts";
import { MemoryLedger } from "../../testkit/in-process/memory-ports.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { FOREIGN_TARGETS, type Fields } from "./networks.ts";

const MAX_STEPS = 500;
const forever = new Promise<never>(() => {});

/**
 * Drives the kind alone, without the lifecycle, which lets a property test afford thousands of runs
 * and kill any of them.
 */
export class Rig {
  readonly clock = new VirtualClock();
  readonly fake = new FakeAws(this.clock);
  readonly ec2 = new FakeEc2(this.clock);
  pending: PendingIntents | undefined;
  #runs = 0;

  constructor() {
    this.fake.mount("ec2", this.ec2.handler);
    this.ec2.region().inventory.targets.push(...FOREIGN_TARGETS);
  }

  /** `gate` says whether each call gets through, and `then` whether its reply gets back. */
  aws(gate = () => true, then = () => true): Aws {
    const { requestHandler } = this.fake;
    const handle: typeof requestHandler.handle = async (request) => {
      if (!gate()) return forever;
      const reply = await requestHandler.handle(request);
      return then() ? reply : forever;
    };
    const authorization = "AWS4-HMAC-SHA256 Credential=test/20270101/us-east-1/ec2/aws4_request";
    const client = new EC2Client({
      region: "us-east-1",
      credentials: { accessKeyId: "test", secretAccessKey: "test" },
      // The fake checks no signature, and making one is much of a call's cost.
      signer: {
        sign: async (request) =>
          Object.assign(request, { headers: { ...request.headers, authorization } }),
      },
      requestHandler: { ...requestHandler, handle },
      cacheMiddleware: true,
    });
    return {
      client: () => client as never,
      region: async () => "us-east-1",
      account: async () => "111122223333",
    };
  }

  /**
   * One run with every loss of its first proposal approved. Resolves to undefined if it dies on its
   * `dieAt`th write.
   */
  sync(fields: Fields, dieAt = Infinity): Promise<KindResult | undefined> {
    const { writes } = this.ec2.region();
    const limit = writes.length + dieAt;
    return new Promise((resolve, reject) => {
      let dead = false;
      const isAlive = (): boolean => {
        dead ||= writes.length >= limit;
        if (dead) resolve(undefined);
        return !dead;
      };
      this.#run(fields, this.aws(isAlive, isAlive), isAlive).then(resolve, reject);
    });
  }

  async #run(fields: Fields, aws: Aws, isAlive: () => boolean): Promise<KindResult> {
    const run = ++this.#runs;
    let step = { next: "plan", stepState: undefined } as Step<StepState | undefined>;
    let approved: string[] | undefined;
    for (let round = 0; round < MAX_STEPS; round++) {
      if (step.next === "finish") return step.result;
      const context = {
        ports: { aws, clock: this.clock, ledger: new MemoryLedger() } as Partial<Ports>,
        mode: "apply",
        spec: { kind: "vpc", name: "net", ...fields },
        place: { account: "111122223333", region: "us-east-1", name: fields.name ?? "net" },
        at: "stackhand.yaml:1",
        patch: false,
        marks: [],
        stepId: `run${run}-${round}`,
        stepState: step.stepState && JSON.parse(JSON.stringify(step.stepState)),
        pending: this.pending,
        savePending: async (pending: PendingIntents | undefined) =>
          isAlive() ? void (this.pending = pending) : forever,
        assertWriter: async () => {},
      } as VpcContext;
      if (step.next === "propose") {
        const losses = step.proposal.changes.filter(({ destructive }) => destructive);
        approved ??= losses.map(lossKey);
        const surprise = losses.find((loss) => !approved!.includes(lossKey(loss)));
        if (surprise)
          throw new Error(
            `A later round would lose what the first did not list: ${JSON.stringify(surprise)}`,
          );
      }
      if (step.next === "wait") await this.clock.sleep(Math.max(step.seconds ?? 0, round) * 1000);
      if (step.next === "plan" && step.pause)
        await this.clock.sleep(Math.max(step.pause.seconds ?? 0, round) * 1000);
      step = await (step.next === "plan"
        ? vpc.plan(context)
        : step.next === "wait"
          ? vpc.poll(context)
          : vpc.act(context));
    }
    throw new Error("The run did not end");
  }
}
