import { expect, it } from "vitest";
import { followRun, resultOf } from "../../cli/engines/remote-runner.ts";
import { refusal, transient } from "../../core/basics/errors.ts";
import { STORED } from "../../core/runs/stored.ts";
import { MemoryStore } from "../../testkit/in-process/memory-ports.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";

const unknown = Object.assign(new Error("not yet"), { name: "ExecutionDoesNotExist" });
const succeeded = (output) => ({ status: "SUCCEEDED", output: JSON.stringify(output) });

/**
 * Follows a run whose executions answer DescribeExecution with these replies in turn. The last one
 * repeats.
 */
async function follow(replies, stored = undefined) {
  const store = new MemoryStore(new VirtualClock());
  if (stored) await store.put(STORED.result("rollout.a"), stored);
  const send = async ({ input: { executionArn } }) => {
    const reply =
      replies[executionArn].length > 1 ? replies[executionArn].shift() : replies[executionArn][0];
    if (reply instanceof Error) throw reply;
    return reply;
  };
  const services = { store, states: { send } };
  const remote = { machine: "rollout", run: "rollout.a", execution: "first" };
  const host = { clock: new VirtualClock(), interrupt: new AbortController().signal };
  return resultOf(
    services,
    remote,
    await followRun(remote, { services, host, flags: { region: "eu-west-1" }, listener: {} }),
  );
}

it("follows a run through late reads and an outage, to the stored result", async () => {
  const first = [
    unknown,
    { status: "RUNNING" },
    transient("Unreachable", "down"),
    { status: "PENDING_REDRIVE" },
  ];
  const replies = { first: [...first, { status: "FAILED", cause: "{}" }] };
  expect(await follow(replies, { ok: false })).toEqual({ ok: false });
  expect(replies.first).toHaveLength(1);
});

it.each([
  ["was aborted", { status: "ABORTED" }, "ExecutionLost"],
  [
    "spent its retries",
    { status: "FAILED", error: "Throttled", cause: '{"errorMessage":"Rate exceeded"}' },
    "Throttled",
  ],
  [
    "was refused by Step Functions",
    { status: "FAILED", error: "Lambda.Unknown", cause: '{"Type":"Service"}' },
    "Lambda.Unknown",
  ],
  [
    "ended so long ago that its result is gone",
    succeeded({ ok: true, result: "s3://work/result" }),
    "ResultExpired",
  ],
])("gives no verdict for a run that %s", async (_, reply, code) => {
  await expect(follow({ first: [reply] })).rejects.toMatchObject({ failure: { code } });
});

it.each([
  [transient("Unreachable", "down")],
  [refusal("BadCredentials", "expired", "")],
  [unknown],
])("says how to follow a run that it has lost sight of: %s", async (error) => {
  const failure = {
    code: "LostSight",
    hint: expect.stringContaining("stackhand follow rollout.a --region eu-west-1"),
  };
  await expect(
    follow({ first: [{ status: "RUNNING" }, error] }, { ok: true }),
  ).rejects.toMatchObject({ failure });
});
