import { choice, ENDINGS, firstTask, task, waitForEvent, type Definition, type State } from "./language.ts";

/**
 * Starts a `deploy` execution for each resource as it becomes ready. An inline Map would run only 40 at once, all in one
 * history; this loop is woken as they end, and goes on in a fresh execution before its own history fills.
 */
export const DISPATCH_LOOP: Record<string, State> = {
  Dispatch: task("dispatch", "WhatNext?", "Conclude"),
  WaitForResources: waitForEvent("Dispatch"),
  Conclude: task("conclude", "Succeeded?"),
  ...ENDINGS,
};

export const ROUTES = { dispatch: "Dispatch", "wait-for-event": "WaitForResources", conclude: "Conclude" };

export const rollout: Definition = {
  Comment: "Applies, plans or checks a whole manifest in dependency order",
  StartAt: "Survey",
  States: {
    Survey: firstTask("survey", "WhatNext?"),
    "WhatNext?": choice(ROUTES, "Succeeded?"),
    ...DISPATCH_LOOP,
  },
};
