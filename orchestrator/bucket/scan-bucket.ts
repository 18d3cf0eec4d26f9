import { pushedFolderOf, stackNameOf } from "../../core/files/bucket-layout.ts";
import { isNewest } from "../../core/policy/newest-request.ts";
import { digest } from "../../core/basics/digest.ts";
import type { Failure } from "../../core/basics/errors.ts";
import { parseWith } from "../../core/manifest/issues.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { runIdOf, STORED, type Declared, type RunOptions } from "../../core/runs/request.ts";
import { CONTROL, isPaused, setControl } from "../control.ts";
import { occasionSchema, reconcileSoon, type Occasion } from "./reconcile-reason.ts";
import { recordOwners } from "./owners.ts";
import { installationOf, readBucket, type BucketView, type Source } from "../input/sources.ts";
import { defineHandler, type LastState, type Start } from "../../adapters/handler.ts";
import { forgetAbandonedSecrets } from "../resource/secrets.ts";
import { isChildOf } from "../rollout/dispatcher.ts";
import { acceptAll, arrange, identityOfItem, launch, surveyItems } from "../rollout/schedule.ts";
import type { Item, RolloutState } from "../../core/runs/rollout-state.ts";

const DAY_MS = 24 * 3600_000;
const STALLED_PUSH_MS = 15 * 60_000;

interface QuietState {
  next: "quiet";
  seconds: number;
  run: string;
  execution: string;
  occasion: Occasion;
}

/** Begins a `reconcile` execution: reads all that the bucket declares, and schedules the part that the occasion is about. */
export const handler = defineHandler(async (event: Start | QuietState, ports): Promise<QuietState | RolloutState | LastState> => {
  const run = "run" in event ? event.run : runIdOf("reconcile", event.name);
  const occasion = "run" in event ? event.occasion : parseWith(occasionSchema, event.input, () => "input");
  const { trigger = "sweep" } = occasion;
  const { quietSeconds } = installationOf(ports);
  const { execution } = event;
  if (!("run" in event) && (trigger === "upload" || trigger === "change"))
    return { next: "quiet", seconds: quietSeconds, run, execution, occasion };
  // A cancelled run goes on as far as its schedule, so that what it was to carry out is on record as cancelled.
  const cancelledAt = await ports.store.writtenAt(STORED.cancel(run));
  if (cancelledAt === undefined && (await isPaused(ports.ledger)))
    return { next: "succeed", output: { ok: true, run, paused: true } };

  const requestedAt = ports.clock.now();
  const view = await readBucket(ports);
  const quietSince = cancelledAt ?? requestedAt - quietSeconds * 1000;
  const arriving = [...view.objects.values()].some(({ modifiedAt }) => modifiedAt > quietSince);
  if (arriving && trigger === "upload") {
    await reconcileSoon(occasion, ports);
    if (cancelledAt === undefined) return { next: "succeed", output: { ok: true, run, postponed: true } };
  }
  const timing = { requestedAt, quietSince, arriving: arriving && cancelledAt === undefined };
  return schedule({ run, execution, occasion }, view, timing, ports);
});

async function schedule(
  { run, execution, occasion: { trigger = "sweep", identity = "" } }: Pick<QuietState, "run" | "execution" | "occasion">,
  view: BucketView,
  { requestedAt, quietSince, arriving }: { requestedAt: number; quietSince: number; arriving: boolean },
  ports: Ports,
): Promise<RolloutState> {
  const { ledger } = ports;
  const [records, control] = await Promise.all([ledger.list("resource"), ledger.list("control")]);
  const thorough = trigger === "sweep" && requestedAt - Number(control.get(CONTROL.thoroughAt)?.value ?? 0) >= DAY_MS;
  const options: RunOptions = {
    mode: trigger === "drift" ? "drift" : "apply",
    trigger: trigger === "upload" ? "upload" : "sweep",
    quick: !thorough && trigger !== "upload",
    requestedAt,
    acceptedAs: run,
    approve: [],
  };
  const known = new Set([...records.values()].map(({ owner }) => owner?.source));
  // While files arrive, a new template may be the part of a parent that has yet to come.
  const isUnsettled = ({ key, torn, modifiedAt }: Source): boolean =>
    torn || modifiedAt > quietSince || (arriving && stackNameOf(key) !== undefined && !known.has(key));
  const unsettled = new Set(view.sources.filter(isUnsettled).map(({ key }) => key));
  const items = await arrange(view.sources.flatMap(qualified), options, ports);
  const sourceOf = (item: Item): string => item.resource.origin?.source ?? "";
  const broken = view.sources.filter(({ problem }) => problem);
  const unclear = [...unsettled, ...broken.map(({ key }) => key), ...items.filter(({ place }) => !place).map(sourceOf)];
  await recordOwners(items, records, new Set(unclear), ledger);

  const isNew = (item: Item): boolean => records.get(identityOfItem(item) ?? "")?.sourceVersion !== item.resource.origin?.version;
  const uploaded = new Set(items.filter((item) => item.role === "work" && !item.problem && isNew(item)).map(sourceOf));
  for (const item of items) {
    const own = identityOfItem(item) ?? "";
    const meant = identity === "" || own === identity || (identity.endsWith("/") && own.startsWith(identity));
    const selected = trigger === "upload" ? uploaded.has(sourceOf(item)) : meant;
    if (!selected || unsettled.has(sourceOf(item))) item.role = "read";
  }
  const unaccepted = items.filter((item) => !isNewest(records.get(identityOfItem(item) ?? "") ?? {}, { ...item, options }));
  await acceptAll(unaccepted, options, ports);
  const locks = [...records.values()].flatMap(({ lock }) => lock?.run ?? []);
  await forgetAbandonedSecrets((other) => locks.some((holder) => isChildOf(holder, other)), ports);
  const surveyedAt = ports.clock.now();
  await surveyItems(items, options, ports);

  const found = [
    ...broken.map(({ key, version, problem }) => ({ source: key, version, problem: { key, ...problem! } })),
    ...items.flatMap(({ resource: { key, origin }, problem }) =>
      problem ? [{ source: origin!.source, version: origin!.version, problem: { key, ...problem } }] : [],
    ),
    ...stalledPushes(view, requestedAt),
  ].filter(({ source }) => !unsettled.has(source));
  const marks = found.map((entry) => digest(entry, 10));
  const told = new Set(control.get(CONTROL.told)?.value.split(" "));
  const problems = found.filter((_, index) => !told.has(marks[index]!)).map(({ problem }) => problem);
  const state = await launch(run, execution, { options, surveyedAt, items, problems, told: marks.join(" ") }, ports);
  const notes = view.named.map((key): [string, string] => [CONTROL.named(key), String(view.objects.get(key)?.modifiedAt)]);
  if (thorough) notes.push([CONTROL.thoroughAt, String(requestedAt)]);
  if (problems.length === 0) notes.push([CONTROL.told, marks.join(" ")]);
  for (const [key, value] of notes) if ((control.get(key)?.value ?? "") !== value) await setControl(ledger, key, value);
  return state;
}

/** A source's resources, under keys that no other source's can have. */
function qualified({ key: source, resources }: Source): Declared[] {
  if (stackNameOf(source) !== undefined) return resources.map((resource) => ({ ...resource, key: source }));
  return resources.map((resource) => ({ ...resource, prefix: `${source}:`, key: `${source}:${resource.key}` }));
}

function stalledPushes(
  { objects }: BucketView,
  now: number,
): { source: string; version: string; problem: { key: string } & Failure }[] {
  const stalled = [...objects.values()].filter(
    ({ key, modifiedAt }) => pushedFolderOf(key) !== undefined && now - modifiedAt > STALLED_PUSH_MS,
  );
  return stalled.map(({ key, modifiedAt }) => {
    const message = `A push to /${pushedFolderOf(key)} did not finish, so nothing in that folder is carried out`;
    return {
      source: key,
      version: String(modifiedAt),
      problem: { key, code: "PushUnfinished", message, hint: "Push the folder again." },
    };
  });
}
