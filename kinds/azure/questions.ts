import { StackhandError } from "../../core/basics/errors.ts";
import type { Arm } from "./arm.ts";
import type { AzureContext, AzureStep, Review } from "./context.ts";
import { causesOf, orRefusal, Refused } from "./faults.ts";
import { DEPLOYMENT_TYPE } from "./ids.ts";
import type { Request } from "./request.ts";
import type { Reply } from "./session.ts";
import { whatIfFailure } from "./what-if.ts";

// Validation and what-if may answer later, so each is asked in one step and followed in the next.

export type Question = "validate" | "what-if";

const LINK_HINT =
  "Fix what the causes name. A linked template is not seen beforehand: write a number as { value: 3 }, and set a parameter that it lacks to null.";

/** The question that this run has open, unless the deployment has changed since it was asked. */
export function openQuestion(
  { stepState }: AzureContext,
  basis: string,
): (Review & { phase: Question; url?: string }) | undefined {
  return (stepState?.phase === "validate" || stepState?.phase === "what-if") &&
    stepState.basis === basis
    ? stepState
    : undefined;
}

/** Asks, or asks after the answer. Returns the answer's body, or the step that waits for it. */
export async function ask(
  context: AzureContext,
  arm: Arm,
  phase: Question,
  request: Request,
  review: Review,
): Promise<{ body: unknown } | AzureStep> {
  const open = openQuestion(context, review.basis);
  const begin = (): Promise<Reply> =>
    phase === "validate" ? arm.validate(request.deployment) : arm.whatIf(request.deployment);
  const reply = await orRefusal(open?.phase === phase && open.url ? arm.follow(open.url) : begin());
  if (reply instanceof Refused) {
    const { name, templateLink } = context.spec;
    if (reply.status !== 403) throw whatIfFailure(reply.body, name, templateLink && LINK_HINT);
    throw new StackhandError({
      ...reply.failure,
      causes: causesOf(reply.body, name, DEPLOYMENT_TYPE),
    });
  }
  if (!reply.url) return { body: reply.body };
  return {
    next: "plan",
    stepState: { ...review, phase, url: reply.url },
    pause: { status: `waiting for ${phase}`, seconds: reply.seconds },
  };
}
