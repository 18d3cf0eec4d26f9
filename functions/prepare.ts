import * as z from "zod";
import { isMap } from "../core/digest.ts";
import { failureOf, isTransient } from "../core/errors.ts";
import { statedEdges } from "../core/graph.ts";
import { parseWith } from "../core/manifest/issues.ts";
import { parseResource } from "../core/manifest/parse.ts";
import type { Ports } from "../core/ports.ts";
import { identityOf, runIdOf, STORED, type Declared, type Request } from "../core/request.ts";
import { defineHandler, type LastState, type Start } from "./handler.ts";
import { approvals, assertApprovalsFit, assertNoLiteralSecret, placeOf } from "./lifecycle/admission.ts";
import { loadResource } from "./lifecycle/load.ts";
import type { DeployState } from "./lifecycle/state.ts";

/** Reads a `deploy` execution's input. A rollout has stored the request already; a person gives one resource. */
export const handler = defineHandler(async (start: Start, ports): Promise<DeployState | LastState> => {
  const { input, execution } = start;
  const run = runIdOf("deploy", start.name);
  const startedAt = Date.parse(start.startedAt);
  try {
    if (!isMap(input) || !("rollout" in input))
      await ports.store.put(STORED.request(run), await requestOf(input, startedAt, ports));
    return { next: "plan", run, execution, startedAt, round: 0, waits: 0, seconds: 0 };
  } catch (error) {
    if (isTransient(error)) throw error;
    const kind = isMap(input) ? input.kind : undefined;
    return { next: "fail", output: { kind, outcome: "failed", changed: false, outputs: {}, error: failureOf(error) } };
  }
});

async function requestOf(input: unknown, requestedAt: number, ports: Ports): Promise<Request> {
  const { approve = [], ...fields } = parseWith(z.looseObject({ approve: approvals.optional() }), input, () => "input");
  const resource: Declared = { ...(await loadResource(parseResource(fields), ports.files)), patch: true };
  statedEdges([resource]);
  assertNoLiteralSecret(resource);
  const place = await placeOf(resource, ports);
  assertApprovalsFit(approve, [identityOf(resource.spec.kind, place)]);
  const repeat = { machine: "deploy" as const, input: fields };
  return { resource, place, outputs: {}, options: { mode: "apply", trigger: "direct", requestedAt, approve, repeat } };
}
