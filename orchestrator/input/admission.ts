import * as z from "zod";
import { isPlanFor, PLAN_ID } from "../../core/policy/approval.ts";
import { badInput } from "../../core/basics/errors.ts";
import type { Place } from "../../core/ports/kind.ts";
import type { Ports } from "../../core/ports/ports.ts";
import type { Declared, RunOptions } from "../../core/runs/request.ts";
import { literalSecrets } from "../../core/secrets/literal-secrets.ts";
import { kindOf } from "../../kinds/registry.ts";

export const approvals = z.array(z.string().regex(PLAN_ID, "is not a plan id"));

/** An approval sets these, to repeat a request without making it newer than those that came since. */
export const repetition = { repeats: z.string().optional(), requestedAt: z.number().optional() };

export function rankOf(
  run: string,
  startedAt: number,
  { repeats, requestedAt = startedAt }: { repeats?: string; requestedAt?: number },
): Pick<RunOptions, "acceptedAs" | "requestedAt" | "repeated"> {
  return { acceptedAs: repeats ?? run, requestedAt: Math.min(startedAt, requestedAt), repeated: repeats !== undefined };
}

/** Finds where a resource lives, and refuses a place where it must not be touched. */
export async function placeOf({ spec, key, at }: Declared, ports: Ports): Promise<Place> {
  const place = await (await kindOf(spec.kind)).locate(spec, ports);
  if (spec.kind !== "azure" && spec.account !== undefined && spec.account !== place.account) {
    const message = `${at}: ${key} is for account ${spec.account}, but the credentials are for ${place.account}`;
    throw badInput("WrongAccount", message, "Choose the right profile, or set assumeRole.");
  }
  const own = ports.installation;
  const here = own?.account === place.account && own.region === place.region;
  if (spec.kind === "stack" && here && [own.stackName, own.storageStackName].includes(place.name)) {
    throw badInput("OwnStack", `${at}: ${place.name} is the orchestrator's own stack`, "Change it with `stackhand install`.");
  }
  return place;
}

/** For what a caller put into StartExecution's input. */
export function assertNoLiteralSecret(resource: Declared): void {
  const name = Object.keys(literalSecrets(resource)).find((parameter) => !resource.fromFile?.includes(parameter));
  if (name === undefined) return;
  const message = `${resource.at}: ${name} is a secret, and its value is now in this execution's history`;
  throw badInput("LiteralSecret", message, 'Rotate it, keep it in Secrets Manager, and pass { "$secret": "ID" }.');
}

export function assertApprovalsFit(planIds: string[], identities: string[]): void {
  const stray = planIds.find((planId) => !identities.some((identity) => isPlanFor(planId, identity)));
  if (stray === undefined) return;
  const hint = "Check the account, region and manifest, or get a new id from `stackhand plan`.";
  throw badInput("UnknownPlan", `The plan ${stray} is for none of these resources`, hint);
}
