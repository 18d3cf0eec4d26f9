import { concluded } from "../../core/policy/recording.ts";
import { failureOf } from "../../core/basics/errors.ts";
import type { ResourceRecord } from "../../core/ports/records.ts";
import { STORED } from "../../core/runs/request.ts";
import { succeeded, type Change, type Result } from "../../core/results/results.ts";
import { revisionsOf } from "../../core/policy/revision.ts";
import { failureOfFault } from "../../core/runs/execution.ts";
import { defineHandler, type LastState } from "../../adapters/handler.ts";
import { lastState } from "../last-state.ts";
import { Deployment } from "./deployment.ts";
import { amend } from "../resource/lock.ts";
import { announce } from "./publish.ts";
import { briefOf, resultOf } from "../../core/results/shaping.ts";
import { forgetSecrets } from "../resource/secrets.ts";
import type { Accepted, Close, DeployState } from "../../core/runs/deploy-state.ts";

const CHANGING: ReadonlySet<DeployState["next"]> = new Set(["create", "update", "delete", "vpc-sync"]);
const NEVER_SENT = new Set(["Throttled", "Unreachable"]);

/** Tidies up, tells, records the outcome and gives up the lock. */
export const handler = defineHandler(async (state: DeployState, ports): Promise<LastState> => {
  const deployment = await Deployment.open(state, ports);
  const { request, identity } = deployment;
  const { store, clock } = ports;
  const { run } = state;
  const [record, close, accepted] = await Promise.all([
    deployment.record(),
    closeOf(deployment),
    state.triedAt === undefined ? undefined : store.get<Accepted>(STORED.proposal(run)),
  ]);
  const warnings = [...new Set([...(accepted?.warnings ?? []), ...(close.warnings ?? []), ...(await tidy(deployment, record))])];
  const revisions = revisionsOf(request);
  const times = { startedAt: new Date(state.startedAt).toISOString(), endedAt: new Date(clock.now()).toISOString() };
  const changes = changesOf(close, accepted);
  const result: Result = resultOf(request, { ...close, warnings, changes }, { revision: revisions.revision, ...times });
  await store.put(STORED.result(run), result);

  // Told first: later runs keep quiet about what is recorded, so a death in between would hide it for good.
  await announce(deployment, result, record.last?.run === run ? undefined : record.last?.planId);
  const { outcome } = result;
  await amend(ports.ledger, identity, (current) => {
    if (current.lock?.run !== run || !outcome) return undefined;
    const at = clock.now();
    const conclusion = { run, at, request, revisions, result: { ...result, outcome }, ending: close };
    return { ...concluded(current, conclusion), lock: undefined, touchedAt: at };
  });
  if (request.parent) {
    await store.put(`${STORED.inbox(request.parent.run)}/${request.parent.index}`, briefOf(result));
    await ports.wakeups.wake(request.parent.run);
  } else await forgetSecrets(run, [request.resource], ports);
  return lastState(succeeded(result), [result, briefOf(result), { ...briefOf(result), outputs: {} }], STORED.result(run), store);
});

/** An update's changes are those that were planned, and any further ones that it was seen to make. */
function changesOf({ outcome, changed, changes }: Close, accepted: Accepted | undefined): Change[] | undefined {
  const planned = changed ? accepted?.changes : undefined;
  if (outcome !== "updated" || !changes) return changes ?? planned;
  return [...(planned ?? []), ...changes.filter(({ path }) => !planned?.some((other) => other.path === path))];
}

async function closeOf({ state, ports }: Deployment): Promise<Close> {
  if (state.fault) {
    const error = failureOfFault(state.fault);
    // A changing call that got no answer may have taken effect.
    const changed = state.started === true || (CHANGING.has(state.next) && !NEVER_SENT.has(error.code));
    const message = changed ? `${error.message} (The cloud may still be working on it.)` : error.message;
    return { outcome: "failed", changed, id: state.id, error: { ...error, message } };
  }
  const close = state.ending ?? (await ports.store.get<Close>(STORED.ending(state.run)));
  if (!close) throw new Error(`The ending of ${state.run} is no longer stored`);
  return close;
}

/** Returns warnings. What it cannot remove stays in the ledger's notes for the next run. */
async function tidy(deployment: Deployment, record: ResourceRecord): Promise<string[]> {
  const { state, request } = deployment;
  const applying = request.options.mode === "apply";
  const mayWrite = !applying || record.lock?.run === state.run;
  if (!mayWrite || (state.memo === undefined && (!applying || record.notes === undefined))) return [];
  try {
    const { kind, context } = await deployment.enter(record);
    await kind.tidy?.(context);
    return [];
  } catch (error) {
    return [`Could not tidy up: ${deployment.redact(failureOf(error)).message}`];
  }
}
