import { policyOf } from "../../core/policy/run-policy.ts";
import { awsPlace } from "../../core/ports/aws-place.ts";

const installation = { allowDestroyInUploads: true, maxSweepChanges: 10 };

/**
 * A request for a stack. One that is not `direct` comes from version `v1` of the bucket's files.
 */
export function requestOf({
  trigger = "direct",
  mode = "apply",
  dailyCheck = false,
  spec = {},
  options = {},
  ...more
} = {}) {
  const origin =
    trigger === "direct" ? undefined : { source: "stackhand.yaml", version: "v1", files: {} };
  const policy = policyOf({ mode, trigger, dailyCheck, installation });
  return {
    resource: {
      key: "app",
      at: "stackhand.yaml:1",
      spec: { kind: "stack", name: "app", ...spec },
      source: null,
      origin,
    },
    place: awsPlace("111122223333", "us-east-1", "app"),
    options: {
      mode,
      trigger,
      policy,
      requestedAt: 0,
      acceptedAs: "rollout.this",
      approve: [],
      ...options,
    },
    outputs: {},
    ...more,
  };
}
