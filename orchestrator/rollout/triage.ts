import { isPlanFor } from "../../core/policy/approval.ts";
import { assertOwner, isNewest, isSpent, supersededBy, withSourceVersion } from "../../core/policy/newest-request.ts";
import { concluded } from "../../core/policy/recording.ts";
import type { Ending } from "../../core/ports/kind.ts";
import type { Ports } from "../../core/ports/ports.ts";
import type { ResourceRecord } from "../../core/ports/records.ts";
import { linksIn } from "../../core/manifest/references.ts";
import { identityOf, type Request } from "../../core/runs/request.ts";
import type { Result } from "../../core/results/results.ts";
import { revisionsOf, steeringOf } from "../../core/policy/revision.ts";
import { contextOf } from "../resource/context.ts";
import { kindOf } from "../../kinds/registry.ts";
import { pinLinks } from "../resource/references.ts";
import { resultOf } from "../../core/results/shaping.ts";
import { busy, cancelledEarlier, held } from "../../core/policy/skips.ts";
import { statusOf } from "../../core/results/status.ts";

/**
 * Settles a resource without an execution of its own, where the ledger and a glance are enough.
 * Undefined means that `deploy` must look, which is always safe.
 */
export async function shortcut(run: string, given: Request, inputMoved: boolean, ports: Ports): Promise<Result | undefined> {
  const { resource, options } = given;
  const { value: record = {}, version } = await ports.ledger.get("resource", identityOf(resource.spec.kind, given.place));
  const result = inputMoved ? undefined : await settle(run, given, { record, version }, ports);
  const unattended = options.mode === "apply" && (options.trigger === "upload" || options.trigger === "sweep");
  const calledOff = unattended && record.newest?.cancelled === true && isNewest(record, given);
  return result ?? (calledOff ? resultOf(given, cancelledEarlier()) : undefined);
}

async function settle(
  run: string,
  given: Request,
  { record, version }: { record: ResourceRecord; version: number },
  ports: Ports,
): Promise<Result | undefined> {
  const { resource, options } = given;
  const identity = identityOf(resource.spec.kind, given.place);
  if (options.mode === "status") return statusOf(resource.spec.kind, record);
  const applying = options.mode === "apply";
  if (options.mode === "drift" || record.last?.run === run || record.lock?.run === run) return undefined;
  if (applying) assertOwner(record, resource);
  if (applying && supersededBy(record, given)) return undefined;
  if (record.lock) {
    const waits = options.trigger === "sweep" && (await ports.engine.isRunning(record.lock.execution));
    return waits ? resultOf(given, busy(record.lock.run)) : undefined;
  }

  const { declared, opaque } = revisionsOf(given);
  const same = (earlier: ResourceRecord["last" | "applied"]): boolean =>
    earlier?.declared === declared && (!opaque || earlier.filesVersion === resource.origin?.version);
  const repeats = same(record.last) && record.last?.steering === steeringOf(resource) && !needsMore(given, record);
  const holds = applying && record.last?.held === true && repeats && !isAsked(given, identity);
  const spent = resource.spec.state === "absent" && isSpent(record, declared) && options.trigger !== "direct";
  if (!holds && !spent && (!same(record.applied) || record.notes !== undefined)) return undefined;

  // A quick sweep reads no parameter's secret or SSM value and no template, so it masks outputs as they were masked before.
  const links = spent ? [] : linksIn(resource.spec).filter(({ source }) => source !== "$output");
  const trusting = options.quick === true && (holds || record.applied?.outputs !== undefined);
  const unread = trusting ? links.filter(({ path }) => path[0] === "parameters") : [];
  const read = links.filter((link) => !unread.includes(link));
  const request = {
    ...given,
    options: { ...options, quick: trusting },
    pins: given.pins ?? (await pinLinks(read, given, ports)),
  };
  const earlier = holds ? record.last : record.applied;
  const revision = unread.length > 0 ? (earlier?.revision ?? "") : revisionsOf(request).revision;
  if (!spent && revision !== earlier?.revision) return undefined;
  // A glance reads a network whole, so it shows when someone has put right by hand what held it.
  if (holds && resource.spec.kind === "vpc" && (await glance(request, record, revision, ports).catch(() => undefined)))
    return undefined;
  // What awaits approval is planned again once a day, since the deployed side may have moved.
  if (holds) return record.last?.planId && !options.quick ? undefined : resultOf(request, held(record));

  const ending: Ending | undefined = spent
    ? { outcome: "unchanged", changed: false }
    : await glance(request, record, revision, ports);
  if (!ending) return undefined;
  const masked = trusting && "parameters" in resource.spec;
  const result = resultOf(request, masked ? { ...ending, outputs: record.applied?.outputs } : ending, { revision });
  const recorded = record.sourceVersion === resource.origin?.version && record.newest?.settled === true;
  if (!applying || (options.trigger === "sweep" && recorded)) return result;
  const conclusion = { run: given.parent?.run ?? run, at: ports.clock.now(), request, revisions: { revision, declared, opaque } };
  const settled = { ...conclusion, result: { ...result, outcome: "unchanged" as const }, ending };
  return (await ports.ledger.put("resource", identity, concluded(withSourceVersion(record, given), settled), version))
    ? result
    : undefined;
}

/** An importer that failed for want of an export deserves another try once the exporter has been uploaded. */
function needsMore({ needs = [] }: Request, { last }: ResourceRecord): boolean {
  return needs.some((need) => !last?.needs?.includes(need));
}

/** An approval asks for its own resource only, not for another try at whatever else has failed. */
function isAsked({ options }: Request, identity: string): boolean {
  if (options.trigger !== "request") return options.trigger === "direct";
  return options.approve.length === 0 || options.approve.some((planId) => isPlanFor(planId, identity));
}

async function glance(request: Request, record: ResourceRecord, revision: string, ports: Ports): Promise<Ending | undefined> {
  const [kind, { context, redact }] = await Promise.all([kindOf(request.resource.spec.kind), contextOf(request, record, ports)]);
  return redact(await kind.glance({ ...context, revision }));
}
