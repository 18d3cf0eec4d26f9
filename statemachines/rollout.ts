import { CONTINUATION_TIMER_SECONDS } from "../core/policy/pacing.ts";
import {
  choice,
  ENDINGS,
  firstTask,
  task,
  waitForEvent,
  type Definition,
  type State,
} from "./language.ts";

/**
 * Starts a `deploy` execution for each resource as it becomes ready. An inline Map would run only
 * 40 at once, all in one history; this loop is woken as they end, and hands over to a fresh
 * execution before its own history fills.
 */
export const DISPATCH_LOOP: Record<string, State> = {
  Dispatch: task("dispatch", "WhatNext?", "Conclude"),
  WaitForResources: waitForEvent("Dispatch"),
  WaitForContinuation: waitForEvent("Dispatch", CONTINUATION_TIMER_SECONDS),
  Conclude: task("conclude", "WhatNext?"),
  ...ENDINGS,
};

export const ROUTES = {
  dispatch: "Dispatch",
  "wait-for-event": "WaitForResources",
  "wait-for-continuation": "WaitForContinuation",
  conclude: "Conclude",
};

export const rollout: Definition = {
  Comment: "Applies, plans or checks a whole manifest in dependency order",
  StartAt: "Survey",
  States: {
    Survey: firstTask("survey", "WhatNext?"),
    "WhatNext?": choice(ROUTES, "Succeeded?"),
    ...DISPATCH_LOOP,
  },
};
