import { runIdOf } from "../../core/runs/execution.ts";
import { STORED } from "../../core/runs/stored.ts";
import { ServiceError } from "../../testkit/fakes/aws/wire.ts";

export const SECRET = "s3cr3t-hunter2";
const GOOD = ["created", "updated", "deleted", "unchanged"];
const PREVIEWS = ["CreateChangeSet", "DeleteChangeSet"];

const isUntidy = ({ warnings = [] }) =>
  warnings.some((warning) => warning.startsWith("Could not tidy up"));
const lossesIn = ({ changes = [] }) => changes.filter(({ destructive }) => destructive);

/** The cloud refuses an outsider too, as for an id that it does not know yet. */
function attempt(edit) {
  try {
    return edit();
  } catch (error) {
    if (error instanceof ServiceError) return false;
    throw error;
  }
}

/** What a dispatcher settles has no stored request. This is as much of one as the checks need. */
function settledBy({ items, options }, key) {
  return { ...items.find(({ resource }) => resource.key === key), options };
}

/** What the referee knows of one resource. */
class Dossier {
  /** Each state that the cloud has really been in: `{ state, until, endedByOutsider }`. */
  states = [];
  /**
   * The change that began last: its request or `outsider`, and the data that was there before it.
   */
  change = { before: [] };
  /** The executions that have written to it and have not let go. */
  writers = new Set();
  deployedBy = new Set();
  /** For direct requests and for the bucket, the rank of the newest that has been carried out. */
  newest = { direct: -Infinity, bucket: -Infinity };
  /**
   * Every request that has named it, from the moment of its acceptance: `{ channel, rank, at }`.
   */
  accepted = [];
  inFlight = 0;
  disturbed = false;
  editedAt = -Infinity;
}

/**
 * Checks the promises against what the fakes really hold. It believes nothing that the product says
 * of the cloud.
 */
export class Referee {
  violations = [];
  /**
   * How often each thing happened, so that a test can tell that the checks had something to look
   * at.
   */
  tally = {};
  /** How far reads lag. */
  lagMs = 0;
  #site;
  #dossiers;
  #approvable = new Map();
  /** By resource key, the losses in its latest plan. */
  #plannedLosses = new Map();
  /** By execution, the change set of each plan that has not said that it tidied up. */
  #untidyPlans = new Map();
  #historyRead = 0;
  /** When each execution began the last step that read the cloud. */
  #lastRead = new Map();

  constructor(site, specimens) {
    this.#site = site;
    this.#dossiers = new Map(specimens.map((specimen) => [specimen, new Dossier()]));
    this.look();
  }

  count(what) {
    this.tally[what] = (this.tally[what] ?? 0) + 1;
  }

  flag(promise, detail, at = this.#site.clock.now()) {
    this.violations.push({ promise, detail, at });
  }

  look() {
    const { clock, history } = this.#site;
    for (const [specimen, dossier] of this.#dossiers) {
      if (dossier.inFlight > 0) continue;
      const [state, last] = [specimen.shown(), dossier.states.at(-1)];
      if (last?.state !== state) {
        if (last)
          Object.assign(last, { until: clock.now(), endedByOutsider: dossier.change.outsider });
        dossier.states.push({ state, until: Infinity });
      }
      for (const twin of specimen.twins()) this.flag("twin", twin);
      const lost = dossier.change.before.filter((id) => !specimen.exists(id));
      dossier.change.before = dossier.change.before.filter((id) => !lost.includes(id));
      for (const id of lost) this.#judgeLoss(id, dossier.change);
    }
    while (this.#historyRead < history.length) this.scan("history", history[this.#historyRead++]);
  }

  #judgeLoss(id, { outsider, request }) {
    if (outsider) return;
    this.count("loss");
    const approved = request.options.approve.some((planId) =>
      this.#approvable.get(planId)?.includes(id.toLowerCase()),
    );
    if (!approved && request.resource.spec.allowDestroy !== true) this.flag("unapproved loss", id);
  }

  scan(place, value) {
    if (JSON.stringify(value)?.includes(SECRET)) this.flag("leaked secret", place);
  }

  /**
   * An upload, or the deletion of the manifest, counts for every resource as soon as it is in the
   * bucket.
   */
  noteUpload(rank) {
    for (const { accepted } of this.#dossiers.values())
      accepted.push({ channel: "bucket", rank, at: this.#site.clock.now() });
  }

  /**
   * A direct request counts for all that it names once its execution's first step has taken it on.
   */
  async noteAcceptance(step, { next, run }, execution) {
    const { store, ledger } = this.#site.ports;
    if (!["survey", "prepare"].includes(step) || next === "fail") return;
    const stored = await store.get(step === "survey" ? STORED.schedule(run) : STORED.request(run));
    if (stored.parent || stored.options.trigger !== "direct" || stored.options.approve.length > 0)
      return;
    // A gate's plan asks for nothing.
    if (stored.options.mode === "plan") return;
    // The bucket refuses direct requests for what it declares.
    if ([...(await ledger.list("resource")).values()].some(({ owner }) => owner)) return;
    for (const { resource } of stored.items ?? [stored])
      this.#dossierOf(resource)[1].accepted.push({
        channel: "direct",
        rank: execution.startedAt,
        at: this.#site.clock.now(),
      });
  }

  /** Someone else changes a resource. */
  outside(specimen, edit) {
    this.look();
    const dossier = this.#dossiers.get(specimen);
    dossier.inFlight++;
    const edited = attempt(edit);
    dossier.inFlight--;
    if (!edited) return;
    if (specimen.keepsOnlyLastChange) dossier.deployedBy.clear();
    dossier.editedAt = this.#site.clock.now();
    this.count("outside edit");
    dossier.change = { outsider: true, before: [] };
    dossier.disturbed = true;
    this.look();
  }

  /** Whether anyone has changed the resource without holding its lock. */
  wasDisturbed(specimen) {
    return this.#dossiers.get(specimen).disturbed;
  }

  /** A plan holds no lock, so what it leaves is removed only by a later change, once it is old. */
  isLeftByPlan(changeSetName) {
    return [...this.#untidyPlans.values()].includes(changeSetName);
  }

  /** The execution was stopped, and so holds nothing any more. */
  release(execution) {
    this.count("abort");
    for (const { writers, deployedBy } of this.#dossiers.values())
      [writers, deployedBy].map((set) => set.delete(execution.id));
  }

  /** Carries out a call of the product's, and judges it. */
  async perform(call, perform, invocation) {
    if (!call.writes) {
      if (call.port === "aws" || call.port === "azure")
        this.#lastRead.set(invocation.execution.id, invocation.startedAt);
      return perform();
    }
    if (call.port === "aws" || call.port === "azure") return this.#write(call, perform, invocation);
    this.scan(call.name, call.input);
    if (call.port === "publisher") await this.#hear(call.input[0], invocation);
    return perform();
  }

  async #write(call, perform, invocation) {
    const { execution } = invocation;
    const run = runIdOf("deploy", execution.name);
    const request = await this.#site.ports.store.get(STORED.request(run));
    // A gate's plan takes no lock, and may do no more than preview.
    if (request.options.mode === "plan" && PREVIEWS.includes(call.action)) {
      if (call.action === "CreateChangeSet")
        this.#untidyPlans.set(execution.id, call.input.ChangeSetName);
      return perform();
    }
    const [specimen, dossier] = this.#dossierOf(request.resource);
    const holds = await this.#holdsLock(execution);
    this.look();
    const before = specimen.data();
    dossier.inFlight++;
    try {
      const reply = await perform();
      if (reply?.status >= 300) return reply;
      // Stopping an execution does not stop its Lambda, and the design takes a dead holder's lock
      // at once. So the one invocation that was running at the stop can still write, as an outsider
      // might. It may still lose nothing unapproved.
      const orphan = invocation.stopper.signal.aborted;
      if (!orphan) this.#judgeWriter(call, execution, holds, dossier);
      if (!specimen.began(call)) return reply;
      // UpdateStack takes no condition, so it cannot know of what an outsider added since its step
      // last had a true read.
      const blind =
        call.action === "UpdateStack" && dossier.editedAt >= invocation.startedAt - this.lagMs;
      // Where a run's calls overlap, what an earlier one has lost is not judged yet.
      const earlier = dossier.change.run === run ? dossier.change.before : [];
      dossier.change = { run, request, before: blind ? [] : [...new Set([...earlier, ...before])] };
      if (orphan) dossier.disturbed = true;
      else this.#judgeChange(call, invocation, request, specimen, dossier);
      return reply;
    } finally {
      dossier.inFlight--;
      this.look();
    }
  }

  async #holdsLock({ id }) {
    const records = await this.#site.ports.ledger.list("resource");
    return [...records.values()].some(({ lock }) => lock?.execution === id);
  }

  #judgeWriter(call, execution, holds, { writers }) {
    this.count("write");
    if (!holds)
      this.flag("second writer", `${execution.name} sent ${call.action} without the lock`);
    const rival = [...writers].find((id) => id !== execution.id && this.#isWorking(id));
    if (rival)
      this.flag(
        "second writer",
        `${execution.name} sent ${call.action} while ${rival} was at work`,
      );
    writers.add(execution.id);
  }

  #isWorking(id) {
    const { status, cursor } = this.#site.engine.executions.get(id);
    return (
      status === "RUNNING" && !["Finish", "Succeeded?", "Succeed", "Fail"].includes(cursor.state)
    );
  }

  #judgeChange(call, { execution, startedAt }, request, specimen, dossier) {
    const { channel, rank } = this.#rankOf(request, execution);
    if (rank < dossier.newest[channel])
      this.flag("older over newer", `${execution.name} sent ${call.action}`);
    // A step that is already running cannot know of a request that comes in meanwhile.
    const outranked = dossier.accepted.some(
      (other) => other.channel === channel && other.rank > rank && other.at < startedAt,
    );
    if (outranked)
      this.flag("older after newer was accepted", `${execution.name} sent ${call.action}`);
    dossier.newest[channel] = Math.max(dossier.newest[channel], rank);
    if (!specimen.deploys(call)) return;
    if (dossier.deployedBy.has(execution.id))
      this.flag("twin", `${execution.name} deployed its one request twice`);
    dossier.deployedBy.add(execution.id);
  }

  /**
   * A direct request is as new as its first execution. An upload carries its number in
   * `timeoutMinutes`, which is no state.
   */
  #rankOf({ resource, parent, options }, execution) {
    if (resource.origin) return { channel: "bucket", rank: resource.spec.timeoutMinutes };
    // An approval repeats a request, and is only as new as that was.
    if (options.approve.length > 0) return { channel: "direct", rank: options.requestedAt };
    return { channel: "direct", rank: this.#firstExecution(parent, execution).startedAt };
  }

  #firstExecution(parent, execution) {
    return parent
      ? this.#site.engine.executions.get(`installed:${parent.run.replace(".", ":")}`)
      : execution;
  }

  #dossierOf({ spec }) {
    return [...this.#dossiers].find(([{ name }]) => name === spec.name);
  }

  async #hear(notice, { execution }) {
    if (notice.type === "approval-needed") {
      // An environment's notice marks the resources that lose something, and their plans say what.
      const losses =
        notice.kind === "environment"
          ? lossesIn(notice).flatMap(({ path }) => this.#plannedLosses.get(path) ?? [])
          : lossesIn(notice);
      this.#approvable.set(
        notice.planId,
        losses.map(({ id }) => id?.toLowerCase()),
      );
    }
    if (notice.type !== "result") return;
    if (!notice.result.outcome) {
      this.#plannedLosses.set(notice.key, lossesIn(notice.result));
      if (!isUntidy(notice.result) && !notice.result.error) this.#untidyPlans.delete(execution.id);
      return;
    }
    const { store } = this.#site.ports;
    const request =
      execution.machine === "deploy"
        ? await store.get(STORED.request(runIdOf("deploy", execution.name)))
        : settledBy(await store.get(STORED.schedule(notice.run)), notice.key);
    this.count(notice.result.outcome);
    if (GOOD.includes(notice.result.outcome))
      this.#judgeSuccess(notice.result, request, execution, await this.#holdsLock(execution));
  }

  /** Success is true if the cloud was as asked at some moment of the run. */
  #judgeSuccess({ outcome, warnings = [] }, request, execution, holds) {
    const { spec } = request.resource;
    const [specimen, dossier] = this.#dossierOf(request.resource);
    this.look();
    const wanted = spec.state === "absent" ? "absent" : specimen.asked(spec);
    const { startedAt } = this.#firstExecution(request.parent, execution);
    // Nothing can tell a lagging read from a fresh one when the change that it hides is someone
    // else's.
    const seen = dossier.states.filter(
      ({ until, endedByOutsider }) => until + (endedByOutsider ? this.lagMs : 0) >= startedAt,
    );
    // Nor are the several reads of one step a snapshot.
    const editWasHidden =
      dossier.editedAt >= Math.max(startedAt, this.#lastRead.get(execution.id) - this.lagMs);
    if (!editWasHidden && !seen.some(({ state }) => state === wanted)) {
      const states = seen.map(({ state }) => state).join(", ");
      this.flag(
        "false success",
        `${execution.name} says ${outcome} for ${wanted}, but the cloud showed ${states}`,
      );
    }
    const { channel, rank } = this.#rankOf(request, execution);
    dossier.newest[channel] = Math.max(dossier.newest[channel], rank);
    // Without the lock, what is there may be a successor's. A run that says it could not tidy up
    // leaves that to the next.
    const excused = !holds || !dossier.writers.has(execution.id) || isUntidy({ warnings });
    const left = excused || outcome === "unchanged" ? [] : specimen.leftovers();
    if (left.length > 0) this.flag("left behind", `${execution.name} left ${left.join(", ")}`);
  }
}
