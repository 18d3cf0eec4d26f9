import pLimit from "p-limit";
import { failureOf, isTransient } from "../../core/basics/errors.ts";
import { addImpliedEdges, dependantsOf, findCycle, findTwins, statedEdges, workOrder } from "../../core/policy/graph.ts";
import type { Finding, Kind, Surveyed } from "../../core/ports/kind.ts";
import { withoutLiterals } from "../../core/secrets/literal-secrets.ts";
import type { Spec } from "../../core/manifest/resource.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { linksIn, splitOutput } from "../../core/manifest/references.ts";
import { identityOf, STORED, type Declared, type RunOptions } from "../../core/runs/request.ts";
import { placeOf } from "../input/admission.ts";
import { kindOf } from "../../kinds/registry.ts";
import { accept } from "../resource/lock.ts";
import { keepSecrets } from "../resource/secrets.ts";
import type { Item, Progress, RolloutState, Schedule } from "../../core/runs/rollout-state.ts";
import { protectUsers } from "./users.ts";

export function identityOfItem({ resource, place }: Item): string | undefined {
  return place && identityOf(resource.spec.kind, place);
}

/** Locates the resources and puts them in order. What is wrong with one of them becomes its `problem`. */
export async function arrange(declared: Declared[], options: RunOptions, ports: Ports): Promise<Item[]> {
  const needs = statedEdges(declared);
  const resources = options.destroy ? declared.map(doomed) : declared;
  const indexes = new Map(resources.map(({ key }, index) => [key, index]));
  const locating = resources.map(async (resource): Promise<Item> => {
    const outputs = resource.spec.state === "absent" ? [] : linksIn(resource.spec).filter(({ source }) => source === "$output");
    const suppliers = Object.fromEntries(
      outputs.map(({ name }) => [name, indexes.get((resource.prefix ?? "") + splitOutput(name)[0])!]),
    );
    const item: Item = {
      resource,
      after: [],
      before: [],
      suppliers,
      role: resource.spec.suspend ? "suspended" : "work",
      supplies: false,
    };
    try {
      return { ...item, place: await placeOf(resource, ports) };
    } catch (error) {
      if (isTransient(error) && options.trigger === "direct") throw error;
      return { ...item, problem: failureOf(error) };
    }
  });
  const items = await Promise.all(locating);
  for (const [index, failure] of findTwins(resources, items.map(identityOfItem))) items[index]!.problem = failure;
  const places = items.map(({ place }) => `${place?.account} ${place?.region}`);
  const order = workOrder(addImpliedEdges(needs, resources, places), resources);
  for (const [index, item] of items.entries()) item.after = [...order[index]!];
  const located = items.filter(({ place }) => place);
  if (options.mode !== "status") await consult(items, located, true, (kind, own) => kind.relate?.(own, ports));
  return items;
}

export function resourcesOf(items: Item[]): Declared[] {
  return items.map(({ resource }) => resource);
}

function doomed(resource: Declared): Declared {
  return { ...resource, spec: { ...resource.spec, state: "absent" } };
}

function breakCycles(items: Item[]): void {
  const cycle = findCycle(
    items.map(({ after }) => new Set(after)),
    items.map(({ resource }) => resource),
  );
  for (const index of cycle?.stuck ?? []) Object.assign(items[index]!, { after: [], problem: cycle?.failure });
}

/** Lets each kind look at all its resources at once. Only an explicit run stops for what they find. */
export async function surveyItems(items: Item[], options: RunOptions, ports: Ports): Promise<void> {
  if (options.mode === "status" || options.mode === "drift") return;
  const working = items.filter(({ role, problem }) => role === "work" && !problem);
  await consult(items, working, options.trigger === "direct", (kind, own) => kind.survey?.(own, ports));
  await protectUsers(items, options, ports);
}

type Findings = Map<string, Finding<unknown>> | undefined;

/** Shows each kind its own among `shown`, and takes in what it finds. */
async function consult(
  items: Item[],
  shown: Item[],
  heedProblems: boolean,
  ask: (kind: Kind, own: Surveyed<Spec, unknown>[]) => Findings | Promise<Findings>,
): Promise<void> {
  const indexes = new Map(items.map(({ resource }, index) => [resource.key, index]));
  const asking = [...new Set(shown.map(({ resource }) => resource.spec.kind))].map(async (name) => {
    const own = shown.filter(({ resource }) => resource.spec.kind === name);
    const surveyed = own.map(({ resource, place }) => ({ ...resource, place: place! }));
    for (const [key, { sighting, problem, after = [] }] of (await ask(await kindOf(name), surveyed)) ?? []) {
      const item = items[indexes.get(key)!]!;
      item.sighting = sighting;
      item.after = [...new Set([...item.after, ...after.flatMap((other) => indexes.get(other) ?? [])])];
      if (heedProblems) item.problem ??= problem;
    }
  });
  await Promise.all(asking);
  breakCycles(items);
}

/** From here on the request is the newest for all that it names, whether or not it changes them, and however late it gets to them. */
export async function acceptAll(items: Item[], options: RunOptions, ports: Ports): Promise<void> {
  const named = options.mode === "apply" ? items.filter(({ role, place }) => role !== "read" && place) : [];
  await pLimit(16).map(named, ({ resource, place }) => accept({ resource, place: place!, options }, ports));
}

/** Stores the schedule, and the progress of a run that has not begun. */
export async function launch(run: string, execution: string, schedule: Schedule, ports: Ports): Promise<RolloutState> {
  const { items } = schedule;
  const { store } = ports;
  for (const item of items) {
    // What is only read waits for nothing, though it passes no order on either: it does not move.
    if (item.role !== "work") Object.assign(item, { after: [], suppliers: {} });
    for (const supplier of Object.values(item.suppliers)) items[supplier]!.supplies = true;
  }
  for (const [index, before] of dependantsOf(items.map(({ after }) => new Set(after))).entries()) items[index]!.before = before;
  const waiting = items.map(({ after }) => after.length);
  const ready = [...waiting.keys()].filter((index) => waiting[index] === 0);
  const progress: Progress = { waiting, ready, running: {}, ended: {}, queued: {}, changed: 0 };
  const sealed = items.map((item) => ({ ...item, resource: withoutLiterals(item.resource) }));
  await Promise.all([
    keepSecrets(run, execution, resourcesOf(items), ports),
    store.put(STORED.schedule(run), { ...schedule, items: sealed }),
    store.put(STORED.progress(run), progress),
  ]);
  return { next: "dispatch", run, first: execution, leg: 1, round: 0 };
}

/** A schedule can be megabytes, and a warm handler needs the same one for each round. */
const latest = new WeakMap<Ports, { run: string; schedule: Schedule }>();

export async function openRollout(run: string, ports: Ports): Promise<{ schedule: Schedule; progress: Progress }> {
  const kept = latest.get(ports);
  const [schedule, progress] = await Promise.all([
    kept?.run === run ? kept.schedule : ports.store.get<Schedule>(STORED.schedule(run)),
    ports.store.get<Progress>(STORED.progress(run)),
  ]);
  if (!schedule || !progress) throw new Error(`The schedule of ${run} is no longer stored`);
  latest.set(ports, { run, schedule });
  return { schedule, progress };
}
