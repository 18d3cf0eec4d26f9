import type { GenericResource } from "@azure/arm-resources";
import { digest } from "../../core/basics/digest.ts";
import { StackhandError } from "../../core/basics/errors.ts";
import type { Change } from "../../core/results/results.ts";
import type { Arm } from "./arm.ts";
import type { AzureContext, AzureStep, Review } from "./context.ts";
import { declaredFlow, deployedFlow } from "./deployment-flow.ts";
import { causesOf, orRefusal, Refused } from "./faults.ts";
import { DEPLOYMENT_TYPE } from "./ids.ts";
import type { Request } from "./request.ts";
import type { Reply } from "./session.ts";
import { unexpandedLosses } from "./unexpanded.ts";
import { readWhatIf, whatIfFailure, type Forecast } from "./what-if.ts";

export type Question = "validate" | "what-if";

const LINK_HINT =
  "Fix what the causes name. A linked template is not seen beforehand: write a number as { value: 3 }, and set a parameter that it lacks to null.";

/** The question that this run has open, unless the deployment has changed since it was asked. */
export function openQuestion(
  { stepState }: AzureContext,
  basis: string,
): (Review & { phase: Question; url: string }) | undefined {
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
  const reply = await orRefusal(open?.phase === phase ? arm.follow(open.url) : begin());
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

export function digestOfContents(contents: GenericResource[]): string {
  return digest(contents.map(({ id = "" }) => id.toLowerCase()).toSorted());
}

export async function forecast(
  context: AzureContext,
  arm: Arm,
  request: Request,
  review: Review,
): Promise<(Forecast & { contents?: string }) | AzureStep> {
  const answer = await ask(context, arm, "what-if", request, review);
  if ("next" in answer) return answer;
  const contents = context.spec.mode === "complete" ? await arm.contents() : undefined;
  const found = readWhatIf(answer.body, context.spec.name, arm.groupId, contents);
  if (found.expanded && context.mode !== "drift")
    found.changes.push(...(await hiddenLosses(context, arm, found.expanded)));
  return { ...found, contents: contents && digestOfContents(contents) };
}

async function hiddenLosses(
  context: AzureContext,
  arm: Arm,
  expanded: string[],
): Promise<Change[]> {
  const last = await arm.latestDeployment();
  const deployed = last && (await deployedFlow(context.source, arm, last));
  // A linked template is not seen beforehand, and is most like the one that was deployed.
  const declared = (await declaredFlow(context, arm, last)) ?? deployed;
  return declared ? unexpandedLosses(declared, deployed, expanded, arm.groupId) : [];
}
