import { expect, it } from "vitest";
import { policyOf } from "../../core/policy/run-policy.ts";

const installation = { allowDestroyInUploads: false, maxSweepChanges: 3 };

it.each([
  [{ trigger: "direct" }, ["honoursAllowDestroy"]],
  [{ trigger: "request" }, ["fromBucket"]],
  [{ trigger: "upload" }, ["fromBucket", "unattended"]],
  [
    { trigger: "upload", installation: { allowDestroyInUploads: true } },
    ["fromBucket", "unattended", "honoursAllowDestroy"],
  ],
  [{ trigger: "sweep" }, ["fromBucket", "unattended", "skipsBusy", "trustsLedger", "maxChanges"]],
  [{ trigger: "sweep", dailyCheck: true }, ["fromBucket", "unattended", "skipsBusy", "maxChanges"]],
  [{ trigger: "sweep", mode: "drift" }, ["fromBucket", "unattended", "skipsBusy", "trustsLedger"]],
])("the policy of %j sets only %j", (circumstances, expected) => {
  const policy = policyOf({ mode: "apply", installation, ...circumstances });
  expect(Object.keys(policy).filter((name) => policy[name])).toEqual(expected);
});
