import { isMap } from "../../core/basics/digest.ts";
import { combined, failureOf, isTransient, type Failure } from "../../core/basics/errors.ts";
import { assertOnlyDeclared } from "../../core/policy/graph.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { linksIn } from "../../core/manifest/references.ts";
import { runIdOf, STORED, type RunOptions } from "../../core/runs/request.ts";
import type { RunResult } from "../../core/results/results.ts";
import { defineHandler, type LastState, type Start } from "../../adapters/handler.ts";
import { lastState } from "../last-state.ts";
import { assertApprovalsFit } from "../input/admission.ts";
import { pinLinks } from "../resource/references.ts";
import { narrowToApproval } from "./approvals.ts";
import { readInput } from "./input.ts";
import { acceptAll, arrange, identityOfItem, launch, surveyItems } from "./schedule.ts";
import type { Item, RolloutState } from "../../core/runs/rollout-state.ts";

/** Reads a rollout's manifest, looks at the cloud, and refuses the whole run before any change if a part cannot work. */
export const handler = defineHandler(async (start: Start, ports): Promise<RolloutState | LastState> => {
  const { input } = start;
  if (isMap(input) && typeof input.resume === "string")
    return { next: "dispatch", run: input.resume, first: String(input.first), leg: Number(input.leg), round: 0 };
  const run = runIdOf("rollout", start.name);
  try {
    const { resources, options, only } = await readInput(start, run, ports);
    const items = await arrange(resources, options, ports);
    if (only?.length) narrow(items, only);
    await narrowToApproval(items, options, ports);
    assertNoProblems(items);
    assertApprovalsFit(
      options.approve,
      items.flatMap((item) => identityOfItem(item) ?? []),
    );
    const surveyedAt = ports.clock.now();
    await Promise.all([surveyItems(items, options, ports), pinRoots(items, options, ports)]);
    assertNoProblems(items);
    await acceptAll(items, options, ports);
    return await launch(run, start.execution, { options, surveyedAt, items, problems: [] }, ports);
  } catch (error) {
    if (isTransient(error)) throw error;
    return refuse(run, failureOf(error), ports);
  }
});

/** Finds a missing secret or SSM parameter early. One that a dependant needs may yet be made by what it waits for. */
async function pinRoots(items: Item[], options: RunOptions, ports: Ports): Promise<void> {
  const roots = items.filter(
    ({ role, after, resource }) => role === "work" && after.length === 0 && resource.spec.state !== "absent",
  );
  const pinning = (options.mode === "status" ? [] : roots).map(async (item) => {
    const { resource, place } = item;
    item.pins = await pinLinks(linksIn(resource.spec), { resource, place: place! }, ports);
  });
  await Promise.all(pinning);
}

function narrow(items: Item[], only: string[]): void {
  const resources = items.map(({ resource }) => resource);
  assertOnlyDeclared(only, resources);
  for (const item of items) item.role = only.includes(item.resource.key) ? "work" : "read";
}

function assertNoProblems(items: Item[]): void {
  const problems = items.flatMap(({ problem, role }) => (problem && role === "work" ? [problem] : []));
  const [first, ...others] = problems;
  if (first) throw combined([first, ...others]);
}

async function refuse(run: string, error: Failure, { store, notifier }: Ports): Promise<LastState> {
  const result: RunResult = { ok: false, run, resources: {}, error };
  await Promise.all([store.put(STORED.result(run), result), store.remove(STORED.secrets(run))]);
  await notifier.tell({
    type: "run-finished",
    run,
    trigger: "direct",
    ok: false,
    counts: {},
    problems: [{ key: run, ...error }],
  });
  return lastState(false, [result], STORED.result(run), store);
}
