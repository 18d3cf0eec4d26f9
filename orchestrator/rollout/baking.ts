import pLimit from "p-limit";
import { canonical, digest } from "../../core/basics/digest.ts";
import { failureOf, isTransient, refusal, type Failure } from "../../core/basics/errors.ts";
import type { Stage } from "../../core/manifest/resource.ts";
import { supersededBy } from "../../core/policy/newest-request.ts";
import { stageOf, stepsOf } from "../../core/policy/promotion.ts";
import { busy } from "../../core/policy/skips.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { identityOfItem, type Step, type StepProgress } from "../../core/runs/rollout-state.ts";
import { CONTROL, setControl } from "../control.ts";
import { readRecord } from "../resource/records.ts";
import type { Rollout } from "./schedule.ts";

// After a step, its targets' alarms are watched for a while. The ledger keeps how that ended for
// which revisions, so that a later run, which finds the step unchanged, cannot take it as passed.

const PARALLEL_READS = 16;
/** After its alarms have gone unread for this long, as in a stopped run, a baking starts over. */
const LONGEST_GAP_MS = 5 * 60_000;

interface Verdict {
  revisions: string;
  state: "baking" | "passed" | "failed";
  execution: string;
  /** The last failure of these revisions, for the other runs that were baking them at the time. */
  failed?: { at: number; failure: Failure };
}

function keyOf({ schedule }: Rollout, step: Step): string {
  return CONTROL.baked(
    digest(step.items.map((index) => identityOfItem(schedule.items[index]!)).toSorted()),
  );
}

/** A verdict holds only for the watch that was kept: a longer one, or other alarms, may differ. */
function revisionsIn({ schedule, progress }: Rollout, step: Step): string {
  const { bakeMinutes = 0, alarms = [] } = stageOf(schedule, step).gate;
  const revisions = step.items.map((index) => progress.ended[index]!.result.revision ?? "");
  return digest([revisions.toSorted(), bakeMinutes, alarms.toSorted()]);
}

async function note(
  rollout: Rollout,
  step: Step,
  state: Verdict["state"],
  failure?: Failure,
): Promise<void> {
  const { ledger, clock } = rollout.ports;
  const verdict: Verdict = {
    revisions: revisionsIn(rollout, step),
    state,
    execution: rollout.first,
    failed: failure ? { at: clock.now(), failure } : (await verdictOn(rollout, step))?.failed,
  };
  await setControl(ledger, keyOf(rollout, step), canonical(verdict));
}

async function verdictOn(rollout: Rollout, step: Step): Promise<Verdict | undefined> {
  const { value } = await rollout.ports.ledger.get("control", keyOf(rollout, step));
  const verdict = value && (JSON.parse(value.value) as Verdict);
  return verdict?.revisions === revisionsIn(rollout, step) ? verdict : undefined;
}

function stoppedBy({ schedule }: Rollout, step: Step, failure: Failure | undefined): StepProgress {
  return { state: "stopped", cause: schedule.items[step.items[0]!]!.resource.key, failure };
}

export async function beginBaking(rollout: Rollout, step: Step): Promise<StepProgress> {
  const { ports, schedule, run } = rollout;
  const { bakeMinutes = 0 } = stageOf(schedule, step).gate;
  await note(rollout, step, "baking");
  const item = schedule.items[step.items[0]!]!;
  const subject = {
    run,
    key: item.resource.key,
    kind: item.resource.spec.kind,
    identity: identityOfItem(item),
  };
  if (bakeMinutes > 0)
    await ports.publisher.publish({
      type: "progress",
      status: `baking for ${bakeMinutes} min`,
      ...subject,
    });
  return { state: "baking", since: ports.clock.now() };
}

/** What becomes of a step whose resources have all succeeded. */
export async function afterSuccess(rollout: Rollout, step: Step): Promise<StepProgress> {
  const { schedule, progress, ports } = rollout;
  const { bakeMinutes, alarms } = stageOf(schedule, step).gate;
  if (!bakeMinutes && !alarms?.length) return { state: "passed" };
  if (step.items.some((index) => progress.ended[index]!.result.changed))
    return beginBaking(rollout, step);
  const verdict = await verdictOn(rollout, step);
  if (!verdict) return { state: "unproven" };
  if (verdict.state === "passed") return { state: "passed" };
  const { unattended, skipsBusy } = schedule.options.policy;
  if (verdict.state === "failed" && unattended) {
    const message =
      "An alarm fired after this revision was deployed, and it is not promoted unasked.";
    return stoppedBy(
      rollout,
      step,
      refusal("Held", message, "Change its files, or run `stackhand retry`.").failure,
    );
  }
  const isAnothers = verdict.state === "baking" && skipsBusy && verdict.execution !== rollout.first;
  if (isAnothers && (await ports.engine.isRunning(verdict.execution)))
    return stoppedBy(rollout, step, busy("Another run").error);
  return beginBaking(rollout, step);
}

/** An alarm that cannot be read is not known to be quiet. */
async function problemIn(
  { scope, account, gate, environment, target }: Stage,
  { aws }: Ports,
): Promise<Failure | undefined> {
  const { alarms = [] } = gate;
  if (alarms.length === 0) return undefined;
  const { CloudWatchClient, DescribeAlarmsCommand } = await import("./sdk/cloudwatch.ts");
  const where = target ? `${environment} (${target})` : environment;
  const command = new DescribeAlarmsCommand({
    AlarmNames: alarms,
    AlarmTypes: ["MetricAlarm", "CompositeAlarm"],
    MaxRecords: 100,
  });
  try {
    const reached = account && (await aws.account(scope));
    if (reached !== account)
      throw refusal(
        "WrongAccount",
        `The alarms of ${where} are in the account ${account}, but the credentials are for ${reached}`,
        "Give the environment an `assumeRole`.",
      );
    const { MetricAlarms = [], CompositeAlarms = [] } = await aws
      .client(CloudWatchClient, scope)
      .send(command);
    const found = [...MetricAlarms, ...CompositeAlarms];
    const firing = found.find(({ StateValue }) => StateValue === "ALARM");
    if (firing)
      throw refusal(
        "AlarmFired",
        `The alarm ${firing.AlarmName} fired in ${where}: ${firing.StateReason}`,
        "The change is still deployed there. Fix or revert it, and run again.",
      );
    const missing = alarms.find((name) => !found.some(({ AlarmName }) => AlarmName === name));
    if (missing)
      throw refusal(
        "NoSuchAlarm",
        `There is no alarm ${missing} in ${where}`,
        "Correct its name. It must exist in every target.",
      );
    return undefined;
  } catch (error) {
    if (isTransient(error)) throw error;
    return failureOf(error);
  }
}

async function isOvertaken({ schedule, ports }: Rollout, step: Step): Promise<boolean> {
  const newer = await pLimit(PARALLEL_READS).map(step.items, async (index) => {
    const item = schedule.items[index]!;
    return supersededBy(await readRecord(ports.ledger, identityOfItem(item)), {
      ...item,
      options: schedule.options,
    });
  });
  return newer.some(Boolean);
}

/** Looks at a baking step's alarms once. The last look comes after its time is up. */
export async function watch(
  rollout: Rollout,
  step: Step,
  now: StepProgress,
): Promise<StepProgress> {
  const { schedule, progress, ports } = rollout;
  if (progress.cancelled)
    return stoppedBy(
      rollout,
      step,
      refusal("Cancelled", "The run was cancelled while this was baking.", "Run it again.").failure,
    );
  const { bakeMinutes = 0, alarms = [] } = stageOf(schedule, step).gate;
  const askedAt = ports.clock.now();
  const stages = step.items.map((index) => schedule.items[index]!.resource.stage!);
  const targets = [...new Map(stages.map((stage) => [stage.position, stage])).values()];
  const seen = (await pLimit(PARALLEL_READS).map(targets, (stage) => problemIn(stage, ports))).find(
    Boolean,
  );
  const readAt = ports.clock.now();
  const { since: began = 0, readAt: lastReadAt = began } = now;
  const since = alarms.length > 0 && readAt - lastReadAt > LONGEST_GAP_MS ? askedAt : began;
  if (!seen && askedAt - since < bakeMinutes * 60_000) return { state: "baking", since, readAt };
  // What was watched may have been the newer revision, which has a run of its own.
  if (await isOvertaken(rollout, step)) return stoppedBy(rollout, step, undefined);
  if (seen) {
    await note(rollout, step, "failed", seen);
    return stoppedBy(rollout, step, seen);
  }
  // An alarm can fire and recover between two of this run's looks, and be seen by another run.
  const { failed } = (await verdictOn(rollout, step)) ?? {};
  if (failed && failed.at > since) return stoppedBy(rollout, step, failed.failure);
  await note(rollout, step, "passed");
  return { state: "passed" };
}

/** For `status`: by item, why the bake of the revision that is deployed has failed. */
export async function failedBakes(rollout: Rollout): Promise<Map<number, Failure>> {
  const { schedule, progress } = rollout;
  const watched = stepsOf(schedule.items.map((item) => ({ ...item }))).filter(
    (step) =>
      stageOf(schedule, step).gate.alarms && step.items.every((item) => progress.ended[item]),
  );
  const failures = await pLimit(PARALLEL_READS).map(watched, async (step) => {
    const verdict = await verdictOn(rollout, step);
    const failure = verdict?.state === "failed" && verdict.failed?.failure;
    return failure ? step.items.map((index) => [index, failure] as const) : [];
  });
  return new Map(failures.flat());
}
