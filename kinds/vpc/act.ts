import { digest } from "../../core/basics/digest.ts";
import type { Cause, Failure } from "../../core/basics/errors.ts";
import type { WriteContext } from "../../core/ports/kind-context.ts";
import type { Step } from "../../core/ports/kind-step.ts";
import { execute, type Problem, type Round } from "./execute.ts";
import { Journal, unseenIn } from "./intents.ts";
import { failed, later, settle } from "./plan.ts";
import { findBlockers } from "./preflight.ts";
import { assess, lossesMarkOf, type StepState, type VpcTypes } from "./situation.ts";
import type { Task } from "./tasks.ts";

/** The same work is given up once it has been tried this often and for this long. */
const STALL = { times: 3, milliseconds: 180_000 };
const MAX_PAUSE_SECONDS = 15;
const MAX_NAMED = 5;

/** Reads again, and makes every call that can be made now. */
export async function act(context: WriteContext<VpcTypes>): Promise<Step<StepState>> {
  const { ports, stepId, pending } = context;
  // An earlier attempt at this very step wrote, and died before it could say so.
  const stepState: StepState = {
    ...context.stepState,
    changed: context.stepState?.changed || pending?.step === stepId,
  };
  const situation = await assess(context);
  const settled = await settle(context, situation, stepState);
  if (settled) return settled;
  if (stepState.confirming || lossesMarkOf(situation) !== stepState.proposed)
    return later(stepState, "reading the network again", pauseFor(stepState));

  const { client, desired, network, tasks } = situation;
  const blockers = await findBlockers(client, network, tasks);
  if (blockers.length > 0) return failed(stepState, blocked(blockers));

  // A deletion may be stopped half way, and a later run must still know of the creates that no read
  // has shown yet.
  const intents =
    desired.absent && network ? unseenIn(network, pending?.intents) : (pending?.intents ?? {});
  const journal = new Journal({ step: stepId, intents }, (next) => context.savePending(next));
  await journal.save();
  const round = await execute(tasks, {
    client,
    clock: ports.clock,
    journal,
    stepId,
    assertWriter: () => context.assertWriter(),
  });
  await journal.save();
  return afterRound(tasks, round, stepState, ports.clock.now());
}

function afterRound(
  tasks: Task[],
  { replies, problems, wrote }: Round,
  before: StepState,
  now: number,
): Step<StepState> {
  const made = (wanted: Task["action"]): string[] =>
    tasks.flatMap(({ key, action }) => (action === wanted ? (replies.get(key)?.id ?? []) : []));
  const work = digest(tasks);
  const tried =
    before.tried?.work === work
      ? { ...before.tried, times: before.tried.times + 1 }
      : { work, since: now, times: 1 };
  const stepState: StepState = {
    ...before,
    id: before.id ?? made("CreateVpc")[0],
    changed: before.changed || wrote,
    nats: [...(before.nats ?? []), ...made("CreateNatGateway")],
    tried,
  };
  const refused = problems.filter(({ setback }) => setback === "refused");
  if (refused.length > 0) return failed(stepState, failureFrom(refused));
  if (tried.times > STALL.times && now - tried.since > STALL.milliseconds) {
    return failed(stepState, problems.length > 0 ? failureFrom(problems) : unsettled(tasks));
  }
  const allSent = tasks.every(({ key, action }) => !action || replies.has(key));
  const allDone = tasks.every(({ key }) => replies.has(key) && !replies.get(key)!.pending);
  // Success is what a read shows, not what the replies said.
  if (allDone && stepState.changed)
    return { next: "act", verb: stepState.verb!, stepState: { ...stepState, confirming: true } };
  return later(
    stepState,
    problems[0] ? `trying ${problems[0].task.subject.path} again` : "waiting for EC2",
    pauseFor(stepState),
    allSent,
  );
}

function pauseFor({ tried }: StepState): number {
  return Math.min(2 ** ((tried?.times ?? 1) - 1), MAX_PAUSE_SECONDS);
}

function failureFrom(problems: Problem[]): Failure {
  const { task, failure, setback } = problems[0]!;
  return {
    ...failure,
    message: `${task.action} for ${task.subject.path} failed: ${failure.message}`,
    ...(setback === "refused" ? {} : { nature: "transient" }),
    causes: problems.map((problem) => ({
      path: problem.task.subject.path,
      type: problem.task.subject.type,
      code: problem.failure.code,
      reason: problem.failure.message,
    })),
  };
}

function listed(names: string[]): string {
  return (
    names.slice(0, MAX_NAMED).join(", ") +
    (names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "")
  );
}

function blocked(causes: Cause[]): Failure {
  const message = `What is to be removed is still in use: ${listed(causes.map(({ path, reason }) => `${path} (${reason})`))}.`;
  // Interfaces of deleted functions and load balancers go by themselves, so the same request may
  // work later.
  return {
    code: "NetworkInUse",
    message,
    hint: "Delete or move those, then run it again.",
    causes,
    nature: "transient",
  };
}

function unsettled(tasks: Task[]): Failure {
  const paths = [...new Set(tasks.map(({ subject }) => subject.path))];
  const hint = "Look in CloudTrail for something that undoes the change, then run it again.";
  return {
    code: "NetworkUnsettled",
    message: `EC2 accepted the changes to ${listed(paths)}, but does not show them.`,
    hint,
  };
}
