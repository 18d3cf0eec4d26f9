import type { EC2Client } from "@aws-sdk/client-ec2";
import pLimit from "p-limit";
import { digest, isMap } from "../../core/basics/digest.ts";
import { failureOf, type Failure } from "../../core/basics/errors.ts";
import type { Clock } from "../../core/ports/ports.ts";
import { CALLS, type ActionName, type Reply } from "./calls.ts";
import {
  CONFIRMED_PATIENCE_MS,
  couldMakeTwin,
  UNCLEAR_PATIENCE_MS,
  type Journal,
} from "./intents.ts";
import { setbackOf, type Setback } from "./replies.ts";
import { phases } from "./schedule.ts";
import { isPending, type Task } from "./tasks.ts";

const CONCURRENCY = 16;
/** No call starts after this, which leaves a Lambda time to finish those in flight. */
const ROUND_MS = 45_000;
const WRITER_CHECK_MS = 5000;
/** Most new ids are known everywhere within a moment. One that is not is left to a later round. */
const UNSEEN_PAUSES_MS = [200, 600, 1800];
const TAKES_TOKEN: ReadonlySet<ActionName> = new Set([
  "CreateRouteTable",
  "CreateNatGateway",
] as const);

export interface Tools {
  client: EC2Client;
  clock: Clock;
  journal: Journal;
  stepId: string;
  assertWriter(): Promise<void>;
}

export interface Problem {
  task: Task;
  setback: Exclude<Setback, "gone">;
  failure: Failure;
}

export interface Round {
  /** EC2's reply to each task that it accepted, by key. */
  replies: Map<string, Reply>;
  problems: Problem[];
  /** Something was changed, or may have been. */
  wrote: boolean;
}

/** Runs each task as soon as those before it are done. After a refusal no more are started. */
export async function execute(tasks: Task[], tools: Tools): Promise<Round> {
  const { clock, journal } = tools;
  const round: Round = { replies: new Map(), problems: [], wrote: false };
  const limit = pLimit(CONCURRENCY);
  const deadline = clock.now() + ROUND_MS;
  const isDone = (key: string): boolean =>
    round.replies.has(key) && !round.replies.get(key)!.pending;
  let writer = { at: clock.now(), check: Promise.resolve() };
  let halted = false;

  const attempt = async (task: Task): Promise<void> => {
    if (clock.now() - writer.at > WRITER_CHECK_MS)
      writer = { at: clock.now(), check: tools.assertWriter() };
    await writer.check;
    if (halted || clock.now() > deadline) return;
    const guarded = couldMakeTwin(task);
    if (guarded) {
      journal.record(task, { until: clock.now() + UNCLEAR_PATIENCE_MS });
      await journal.save();
    }
    try {
      const reply = await send(task, round.replies, tools);
      round.replies.set(task.key, reply);
      round.wrote ||= task.action !== "DescribeRouteTables";
      if (guarded)
        journal.record(task, { until: clock.now() + CONFIRMED_PATIENCE_MS, id: reply.id });
    } catch (error) {
      const setback = setbackOf(error, task);
      if (setback === "gone") round.replies.set(task.key, {});
      else round.problems.push({ task, setback, failure: failureOf(error) });
      if (guarded)
        journal.record(
          task,
          setback === "unclear" ? { until: clock.now() + UNCLEAR_PATIENCE_MS } : undefined,
        );
      round.wrote ||= setback === "unclear";
      halted ||= setback === "refused";
    }
  };

  const running = new Map<string, Promise<void>>();
  const start = async (task: Task): Promise<void> => {
    await Promise.all(task.after.map((key) => running.get(key)!));
    if (task.action && task.after.every(isDone)) await limit(attempt, task);
  };
  for (const phase of phases(tasks)) {
    for (const task of phase) running.set(task.key, start(task));
    // Calls in flight end before an error is thrown, so that none lands after the lock is released.
    const broken = (await Promise.allSettled(running.values())).find(
      (result) => result.status === "rejected",
    );
    if (broken) throw broken.reason;
    if (!phase.every(({ key }) => isDone(key))) break;
  }
  return round;
}

async function send(
  task: Task,
  replies: Round["replies"],
  { client, clock, stepId }: Tools,
): Promise<Reply> {
  const action = task.action!;
  const input = withIds(task.input, replies) as object;
  const token = TAKES_TOKEN.has(action)
    ? { ClientToken: digest([stepId, task.key, input], 48) }
    : {};
  for (let tries = 0; ; tries++) {
    try {
      return await CALLS[action](client, { ...input, ...token } as never);
    } catch (error) {
      const pause = UNSEEN_PAUSES_MS[tries];
      if (pause === undefined || setbackOf(error, task) !== "unseen") throw error;
      await clock.sleep(pause);
    }
  }
}

function withIds(value: unknown, replies: Round["replies"]): unknown {
  if (isPending(value)) return replies.get(value.task)!.id;
  if (Array.isArray(value)) return value.map((item) => withIds(item, replies));
  return isMap(value)
    ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withIds(item, replies)]))
    : value;
}
