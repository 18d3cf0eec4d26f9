import type { GenericResource } from "@azure/arm-resources";
import { digest } from "../../core/basics/digest.ts";
import { StackhandError } from "../../core/basics/errors.ts";
import type { Change } from "../../core/results/results.ts";
import type { Arm } from "./arm.ts";
import { takenWith } from "./cascade.ts";
import type { AzureContext, AzureStep, Review } from "./context.ts";
import { lossesBy } from "./deletions.ts";
import { declaredFlow, deployedFlow } from "./deployment-flow.ts";
import { causesOf, isInternal, orRefusal, Refused, Unserved } from "./faults.ts";
import { DEPLOYMENT_TYPE, field, mayBeNamed, NETWORK_TYPE, same } from "./ids.ts";
import type { Request } from "./request.ts";
import type { Reply } from "./session.ts";
import type { Flow } from "./template-flow.ts";
import { hasMovingLinks } from "./template.ts";
import { unreported, unseenRetentionLosses } from "./unexpanded.ts";
import { isKnownMap } from "./unknown.ts";
import { possibleNetworkLosses, writtenNetworkLosses } from "./unseen-networks.ts";
import { readWhatIf, whatIfFailure, type ListTest, type Preview } from "./what-if.ts";

export interface Forecast extends Preview {
  /** What-if left part of the template out, so having no changes proves nothing. */
  partial: boolean;
  /** The template has parts that only Azure sees, and that can change. */
  hasLinks: boolean;
  /** Whether the template has, or may have, the resource at an id. */
  mayHave: (id: string) => boolean;
  /** In complete mode, names what the group holds. */
  contents?: string;
}

const WHAT_IF_ATTEMPTS = 3;
const RETRY_SECONDS = 10;
/** Stands in for a what-if that Azure could not carry out. */
const NO_PREVIEW = {
  status: "Succeeded",
  properties: { changes: [], diagnostics: [{ message: "It failed inside Azure each time" }] },
};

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

export function digestOfContents(contents: GenericResource[]): string {
  return digest(contents.map(({ id = "" }) => id.toLowerCase()).toSorted());
}

async function askWhatIf(
  context: AzureContext,
  arm: Arm,
  request: Request,
  review: Review,
): Promise<{ body: unknown } | AzureStep> {
  const failures = openQuestion(context, review.basis)?.failures ?? 0;
  const answer = await ask(context, arm, "what-if", request, { ...review, failures }).catch(
    (error: unknown) => {
      if (!(error instanceof Unserved && error.status === 500)) throw error;
    },
  );
  if (answer && ("next" in answer || !isInternal((answer.body as { error?: unknown })?.error)))
    return answer;
  if (failures + 1 >= WHAT_IF_ATTEMPTS) return { body: NO_PREVIEW };
  return {
    next: "plan",
    stepState: { ...review, phase: "what-if", url: undefined, failures: failures + 1 },
    pause: { status: "trying what-if again", seconds: RETRY_SECONDS },
  };
}

function listsGivenIn(flow: Flow | undefined): ListTest {
  const networks = flow?.resources.filter(
    ({ type, skipped }) => !skipped && same(type, NETWORK_TYPE),
  );
  return (id, list) =>
    (networks ?? []).some(({ type, name, body }) => {
      const properties = field(body, "properties") ?? {};
      // What-if has worked out properties that are one expression, and shows a list that is in
      // them.
      const isGiven = isKnownMap(properties)
        ? field(properties, list) !== undefined
        : list === "subnets";
      return isGiven && mayBeNamed(id, type, name);
    });
}

function unpreviewed({ spec }: AzureContext): Change {
  return {
    action: "may-replace",
    path: `what ${spec.name} deploys over`,
    type: DEPLOYMENT_TYPE,
    destructive: true,
    note: "Azure could not preview it. An approval deploys it without a preview",
  };
}

export async function forecast(
  context: AzureContext,
  arm: Arm,
  request: Request,
  review: Review,
): Promise<Forecast | AzureStep> {
  const { spec, source } = context;
  const answer = await askWhatIf(context, arm, request, review);
  if ("next" in answer) return answer;
  const contents = spec.mode === "complete" ? await arm.contents() : undefined;
  const last = await arm.latestDeployment();
  const deployed = last && (await deployedFlow(source, arm, last));
  // A linked template is not seen beforehand, and is most like the one that was deployed.
  const declared = (await declaredFlow(context, arm, last)) ?? deployed;
  const preview = readWhatIf(answer.body, spec.name, arm.scopeId, contents, listsGivenIn(declared));
  const { reported, skipped, unsure } = preview;
  const hasLinks = !source.template || hasMovingLinks(source.template);
  const isBlind = answer.body === NO_PREVIEW || (skipped !== undefined && hasLinks);
  const unseen = skipped && declared ? unreported(declared, reported, arm.scopeId) : [];

  const removed = preview.changes.flatMap(({ action, id }) =>
    action === "remove" && id ? [id] : [],
  );
  const hidden =
    context.mode === "drift"
      ? []
      : [
          ...(answer.body === NO_PREVIEW ? [unpreviewed(context)] : []),
          ...lossesBy(await takenWith(arm, removed), arm.scopeId),
          ...(declared ? unseenRetentionLosses(unseen, declared, deployed) : []),
          ...(await writtenNetworkLosses(arm, unseen, reported)),
          ...(skipped && hasLinks ? await possibleNetworkLosses(arm, skipped, reported) : []),
        ];
  const distinct = new Map(hidden.map((change) => [change.path, change]));
  return {
    ...preview,
    changes: [...preview.changes, ...distinct.values()],
    partial: unsure || isBlind || unseen.length > 0,
    hasLinks,
    mayHave: (id) =>
      isBlind ||
      reported.some((other) => same(other, id) || !other.startsWith("/")) ||
      unseen.some(({ type, name, unread }) => unread ?? mayBeNamed(id, type, name)),
    contents: contents && digestOfContents(contents),
  };
}
