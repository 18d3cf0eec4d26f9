import { describe, expect, it } from "vitest";
import { digest } from "../../core/basics/digest.ts";
import { revisionsOf, steeringOf } from "../../core/policy/revision.ts";
import { triage } from "../../core/policy/triage.ts";
import { identityIn } from "../../core/runs/request.ts";
import { requestOf } from "./cases.ts";

const RUN = "deploy.app";
const plain = requestOf();
const { declared } = revisionsOf(plain);
const applied = { declared, revision: declared, outputs: {} };
const failed = {
  run: "earlier",
  declared,
  revision: declared,
  held: true,
  steering: steeringOf(plain.resource),
  needs: ["a"],
};
const awaiting = { ...failed, planId: `${digest(identityIn(plain), 8)}-0` };
const lock = { run: "deploy.other", execution: "other" };
const absent = { state: "absent" };
const deleted = { spent: true, spentRevision: revisionsOf(requestOf({ spec: absent })).revision };

describe("triage", () => {
  it.each([
    ["a new resource", {}, {}, "deploy"],
    ["the revision that was last applied", {}, { applied }, "quick-check"],
    ["the same in a plan", { mode: "plan" }, { applied }, "quick-check"],
    ["the same in a drift check", { mode: "drift" }, { applied }, "deploy"],
    ["another revision", { spec: { tags: { a: "b" } } }, { applied }, "deploy"],
    ["an intent that a dead run left", {}, { applied, notes: {} }, "deploy"],
    [
      "an execution that an earlier try at this round began",
      {},
      { applied, last: { run: RUN } },
      "deploy",
    ],
    [
      "a request that a newer one has superseded",
      {},
      { applied, newest: { run: "rollout.newer" } },
      "deploy",
    ],
    ["a lock, for a person", {}, { applied, lock }, "deploy"],
    ["a lock, for a sweep", { trigger: "sweep" }, { applied, lock }, "locked"],
    ["a revision that failed, for a person", {}, { last: failed }, "deploy"],
    ["the same for `retry`", { trigger: "request" }, { last: failed }, "deploy"],
    ["the same for an upload", { trigger: "upload" }, { last: failed }, "not-retried"],
    [
      "the same for another resource's approval",
      { trigger: "request", options: { approve: ["0-0"] } },
      { last: failed },
      "not-retried",
    ],
    [
      "the same with more time",
      { trigger: "sweep", spec: { timeoutMinutes: 90 } },
      { last: failed },
      "deploy",
    ],
    [
      "the same with a new dependency",
      { trigger: "sweep", needs: ["a", "b"] },
      { last: failed },
      "deploy",
    ],
    ["what awaits approval, for a sweep", { trigger: "sweep" }, { last: awaiting }, "not-retried"],
    [
      "the same in the daily check",
      { trigger: "sweep", dailyCheck: true },
      { last: awaiting },
      "deploy",
    ],
    [
      "the same with its approval",
      { trigger: "request", options: { approve: [awaiting.planId] } },
      { last: awaiting },
      "deploy",
    ],
    [
      "a deletion that is done, for the bucket",
      { trigger: "upload", spec: absent },
      deleted,
      "deletion-done",
    ],
    ["the same for a person", { spec: absent }, deleted, "deploy"],
    [
      "a deletion of another sort",
      { trigger: "upload", spec: absent },
      { ...deleted, spentRevision: "other" },
      "deploy",
    ],
  ])("of %s", (_, request, record, verdict) => {
    expect(triage(RUN, requestOf(request), record).verdict).toBe(verdict);
  });

  it.each([
    [{ trigger: "sweep" }, applied, true],
    [{ trigger: "sweep" }, { ...applied, outputs: undefined }, false],
    [{ trigger: "sweep", dailyCheck: true }, applied, false],
    [{ trigger: "upload" }, applied, false],
  ])("for %j with %j trusts the ledger: %s", (request, last, trustsLedger) => {
    expect(triage(RUN, requestOf(request), { applied: last })).toMatchObject({ trustsLedger });
  });

  it("refuses a person's request for what the bucket declares", () => {
    const owner = { source: "stackhand.yaml", suspended: false };
    expect(() => triage(RUN, plain, { owner })).toThrow("declared by stackhand.yaml");
  });
});
