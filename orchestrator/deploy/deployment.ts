import { digest } from "../../core/basics/digest.ts";
import { failureOf, isTransient, refusal, StackhandError } from "../../core/basics/errors.ts";
import type { Kind } from "../../core/ports/kind.ts";
import type { Subject } from "../../core/results/events.ts";
import type { Ports } from "../../core/ports/ports.ts";
import type { ResourceRecord } from "../../core/ports/records.ts";
import { linksIn } from "../../core/manifest/references.ts";
import { identityOf, STORED, type Request } from "../../core/runs/request.ts";
import { defineHandler, type Handler } from "../../adapters/handler.ts";
import { contextOf, type KindContext, type Redact } from "../resource/context.ts";
import { kindOf } from "../../kinds/registry.ts";
import { amend, assertFilesCurrent, assertHolder, assertNewest, SUPERSEDED } from "../resource/lock.ts";
import { pinLinks } from "../resource/references.ts";
import { withSecrets } from "../resource/secrets.ts";
import type { Close, DeployState } from "../../core/runs/deploy-state.ts";

const MAX_INLINE_ENDING_CHARACTERS = 8_000;
const FOLLOWING: ReadonlySet<DeployState["next"]> = new Set(["sleep", "wait-for-event", "rolling-back", "finish"]);

/** One step's view of a `deploy` execution. */
export class Deployment {
  readonly ports: Ports;
  readonly request: Request;
  readonly identity: string;
  state: DeployState;
  redact: Redact = (value) => value;

  private constructor(state: DeployState, request: Request, ports: Ports) {
    this.ports = ports;
    this.request = request;
    this.identity = identityOf(request.resource.spec.kind, request.place);
    this.state = state;
  }

  static async open(state: DeployState, ports: Ports): Promise<Deployment> {
    const request = await ports.store.get<Request>(STORED.request(state.run));
    if (!request) throw refusal("RequestExpired", `The input of ${state.run} is no longer stored`, "Start a new run.");
    const linked = linksIn(request.resource.spec).some(({ source }) => source !== "$output");
    const pins = request.pins ?? (linked ? await ports.store.get<Request["pins"]>(STORED.pinned(state.run)) : {});
    const [resource = request.resource] = await withSecrets(request.parent?.run ?? state.run, [request.resource], ports);
    return new Deployment(state, { ...request, resource, pins }, ports);
  }

  get subject(): Subject {
    const { resource, parent } = this.request;
    return { run: parent?.run ?? this.state.run, key: resource.key, kind: resource.spec.kind, identity: this.identity };
  }

  async record(): Promise<ResourceRecord> {
    return (await this.ports.ledger.get("resource", this.identity)).value ?? {};
  }

  async cancelRequested(): Promise<boolean> {
    const runs = [...new Set([this.state.run, this.subject.run])];
    return (await Promise.all(runs.map((run) => this.ports.store.get(STORED.cancel(run))))).some(Boolean);
  }

  /** The kind and its context, with secrets resolved. From here on `redact` masks them. */
  async enter(record: ResourceRecord): Promise<{ kind: Kind; context: KindContext }> {
    const { ports, request, state, identity } = this;
    const finishing = state.next === "finish" || state.fault !== undefined;
    if (request.resource.sealed && !finishing)
      throw refusal("RequestExpired", `The secrets of ${state.run} are no longer stored`, "Start a new run.");
    if (!request.pins) {
      // A deletion needs no parameter. It reads secrets only to mask them, and they may be gone.
      request.pins = await pinLinks(linksIn(request.resource.spec), request, ports).catch((error: unknown) => {
        if (request.resource.spec.state !== "absent" || isTransient(error)) throw error;
        return {};
      });
      await ports.store.put(STORED.pinned(state.run), request.pins);
    }
    const [kind, { context, redact }] = await Promise.all([
      kindOf(request.resource.spec.kind),
      contextOf(finishing ? { ...request, secretOutputs: undefined } : request, record, ports),
    ]);
    this.redact = redact;
    context.stepId = `${digest([state.run, state.startedAt], 16)}-${state.round}`;
    // A sweep starts an execution only when the ledger could not settle it.
    context.thorough = true;
    context.memo = state.memo;
    context.woken = state.woken !== undefined;
    if (state.round > 0) context.sighting = undefined;
    if (request.options.mode !== "apply") return { kind, context };
    context.assertWriter = async () => {
      this.assertWriter(await this.record());
      if (!FOLLOWING.has(state.next)) await assertFilesCurrent(request, ports);
    };
    context.remember = async (notes) => {
      await amend(ports.ledger, identity, (current) => {
        assertHolder(current, state.run);
        return { ...current, notes };
      });
      context.notes = notes;
    };
    return { kind, context };
  }

  /** A newer request stops new work. An operation that is already running is still followed to its true end. */
  assertWriter(record: ResourceRecord): void {
    const { state } = this;
    assertHolder(record, state.run);
    if (!FOLLOWING.has(state.next)) assertNewest(record, this.request);
  }

  /** The state for the next step. */
  onward(changes: Partial<DeployState> & Pick<DeployState, "next">): DeployState {
    const { woken: _woken, timer: _timer, fault: _fault, rollback: _rollback, ...kept } = this.state;
    return { ...kept, round: kept.round + 1, ...changes };
  }

  async end(close: Close): Promise<DeployState> {
    const { state } = this;
    const ending = this.redact({ ...close, id: close.id ?? state.id, changed: close.changed || state.started === true });
    if (JSON.stringify(ending).length <= MAX_INLINE_ENDING_CHARACTERS) return this.onward({ next: "finish", ending });
    await this.ports.store.put(STORED.ending(state.run), ending);
    return this.onward({ next: "finish" });
  }
}

/** A step of `deploy`. What may pass is thrown for the state machine to retry; any other error ends the run, as data. */
export function deployStep(work: (deployment: Deployment) => Promise<DeployState>): Handler<DeployState, DeployState> {
  return defineHandler(async (state: DeployState, ports) => {
    const deployment = await Deployment.open(state, ports);
    try {
      return await work(deployment);
    } catch (thrown) {
      const error = failureOf(thrown);
      if (isTransient(thrown)) throw new StackhandError(deployment.redact(error));
      if (error.code === SUPERSEDED) return deployment.end({ outcome: "superseded", changed: false, reason: error.message });
      return deployment.end({ outcome: "failed", changed: false, error });
    }
  });
}
