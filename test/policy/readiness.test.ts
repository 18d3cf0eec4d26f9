import { expect, it } from "vitest";
import { initialProgress, markEnded, reasonNotToStart } from "../../core/policy/readiness.ts";

const itemOf = (key, { state = "present", ...more } = {}) => ({
  resource: { key, spec: { state } },
  role: "work",
  waitsFor: [],
  dependants: [],
  ...more,
});
const error = { code: "Broken", message: "It broke.", hint: "" };

it.each([
  ["that succeeded", {}, { outcome: "updated" }, {}, {}, undefined],
  [
    "that failed",
    {},
    { outcome: "failed", error },
    {},
    {},
    { outcome: "skipped", dependency: "base" },
  ],
  [
    "that awaits approval",
    {},
    { outcome: "needs-approval" },
    {},
    {},
    { outcome: "skipped", dependency: "base" },
  ],
  ["that failed in a plan", {}, { outcome: "failed", error }, {}, { mode: "plan" }, undefined],
  [
    "that could not be read",
    { role: "read" },
    { error },
    {},
    { mode: "plan" },
    { outcome: "failed" },
  ],
  ["that is suspended", { role: "suspended" }, { outcome: "skipped" }, {}, {}, undefined],
  [
    "whose deletion is suspended",
    { role: "suspended", state: "absent" },
    { outcome: "skipped" },
    { state: "absent" },
    {},
    { dependency: "base" },
  ],
  [
    "in a run that is cancelled",
    {},
    { outcome: "updated" },
    {},
    { cancelled: true },
    { outcome: "cancelled" },
  ],
])(
  "the reason not to start after a dependency %s",
  (_, base, result, app, { mode = "apply", cancelled }, expected) => {
    const items = [
      itemOf("base", { ...base, dependants: [1] }),
      itemOf("app", { ...app, waitsFor: [0] }),
    ];
    const schedule = { items, options: { mode } };
    const progress = { ...initialProgress(items), cancelled };
    markEnded(schedule, progress, 0, result, false);
    markEnded(schedule, progress, 0, result, false);
    expect({
      ready: progress.ready,
      reason: reasonNotToStart(items[1], schedule, progress),
    }).toMatchObject({ ready: [0, 1], reason: expected });
  },
);
