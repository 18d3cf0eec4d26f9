import * as z from "zod";
import { isMap } from "../../core/basics/digest.ts";
import { failureOf, isTransient } from "../../core/basics/errors.ts";
import { statedEdges } from "../../core/policy/graph.ts";
import { withoutLiterals } from "../../core/secrets/literal-secrets.ts";
import { parseWith } from "../../core/manifest/issues.ts";
import { parseResource } from "../../core/manifest/parse.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { identityOf, runIdOf, STORED, type Declared, type Request } from "../../core/runs/request.ts";
import { defineHandler, type LastState, type Start } from "../../adapters/handler.ts";
import { approvals, assertApprovalsFit, assertNoLiteralSecret, placeOf, rankOf, repetition } from "../input/admission.ts";
import { loadResource } from "../input/load.ts";
import { accept } from "../resource/lock.ts";
import { keepSecrets } from "../resource/secrets.ts";
import type { DeployState } from "../../core/runs/deploy-state.ts";

/** Reads a `deploy` execution's input. A rollout has stored the request already; a person gives one resource. */
export const handler = defineHandler(async (start: Start, ports): Promise<DeployState | LastState> => {
  const { input, execution } = start;
  const run = runIdOf("deploy", start.name);
  const startedAt = Date.parse(start.startedAt);
  try {
    if (!isMap(input) || !("rollout" in input)) {
      const request = await requestOf(input, run, startedAt, ports);
      await keepSecrets(run, execution, [request.resource], ports);
      await ports.store.put(STORED.request(run), { ...request, resource: withoutLiterals(request.resource) });
      await accept(request, ports);
    }
    return { next: "plan", run, execution, startedAt, round: 0, waits: 0, seconds: 0 };
  } catch (error) {
    if (isTransient(error)) throw error;
    const kind = isMap(input) ? input.kind : undefined;
    return { next: "fail", output: { kind, outcome: "failed", changed: false, outputs: {}, error: failureOf(error) } };
  }
});

const inputSchema = z.looseObject({ approve: approvals.optional(), ...repetition });

async function requestOf(input: unknown, run: string, startedAt: number, ports: Ports): Promise<Request> {
  const { approve = [], repeats, requestedAt, ...fields } = parseWith(inputSchema, input, () => "input");
  const resource: Declared = { ...(await loadResource(parseResource(fields), ports.files)), patch: true };
  statedEdges([resource]);
  assertNoLiteralSecret(resource);
  const place = await placeOf(resource, ports);
  assertApprovalsFit(approve, [identityOf(resource.spec.kind, place)]);
  const rank = rankOf(run, startedAt, { repeats, requestedAt });
  const repeat = { machine: "deploy" as const, input: { ...fields, repeats: rank.acceptedAs, requestedAt: rank.requestedAt } };
  return { resource, place, outputs: {}, options: { mode: "apply", trigger: "direct", ...rank, approve, repeat } };
}
