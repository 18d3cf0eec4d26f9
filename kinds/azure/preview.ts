import type { GenericResource } from "@azure/arm-resources";
import { digest } from "../../core/basics/digest.ts";
import type { Change } from "../../core/results/results.ts";
import type { Arm } from "./arm.ts";
import { takenWith } from "./cascade.ts";
import type { AzureContext, AzureStep, Review } from "./context.ts";
import { declaredFlow, deployedFlow } from "./deployment-flow.ts";
import { DEPLOYMENT_TYPE, field, mayBeNamed, NETWORK_TYPE, parentOf, same } from "./ids.ts";
import { inlining, inliningBy } from "./inline-children.ts";
import { readLinks } from "./linked-templates.ts";
import { lossesBy } from "./losses.ts";
import type { Request } from "./request.ts";
import type { Flow } from "./template-flow.ts";
import { hasMovingLinks } from "./template.ts";
import { unreported, unseenRetentionLosses } from "./unexpanded.ts";
import { isKnownMap } from "./unknown.ts";
import { possibleNetworkLosses, writtenNetworkLosses } from "./unseen-networks.ts";
import { askWhatIf, NO_PREVIEW } from "./what-if-retry.ts";
import { readWhatIf, type ListTest, type Preview } from "./what-if.ts";

export interface Forecast extends Preview {
  /** What-if left part of the template out, so having no changes proves nothing. */
  partial: boolean;
  /** The template has parts that only Azure sees, and that can change. */
  hasLinks: boolean;
  linksAreAsDeployed: boolean;
  /** Whether the template has, or may have, the resource at an id. */
  mayHave: (id: string) => boolean;
  /** In complete mode, names what the group holds. */
  contents?: string;
}

export function digestOfContents(contents: GenericResource[]): string {
  return digest(contents.map(({ id = "" }) => id.toLowerCase()).toSorted());
}

/** A template that cannot be read may give any list. */
function listsGivenIn(flow: Flow | undefined): ListTest {
  if (!flow) return () => true;
  const networks = flow.resources.filter(
    ({ type, skipped }) => !skipped && same(type, NETWORK_TYPE),
  );
  return (id, list) =>
    networks.some(({ type, name, body }) => {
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
  const links = await readLinks(context, arm, request, last);
  const read = (flow: Flow | undefined): Preview =>
    readWhatIf(answer.body, spec.name, arm.scopeId, contents, listsGivenIn(flow));
  const worst = read(links.flow);
  // A loss that is only possible needs approval, and is no proof of drift.
  const preview = context.mode === "drift" ? read(links.flow ?? declared) : worst;
  const mayLoseMore = worst.changes.length > preview.changes.length;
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
    linksAreAsDeployed: links.areAsDeployed,
    partial: unsure || isBlind || mayLoseMore || unseen.length > 0,
    hasLinks,
    mayHave: (id) =>
      isBlind ||
      reported.some((other) => same(other, id) || !other.startsWith("/")) ||
      unseen.some(({ type, name, unread }) => unread ?? mayBeNamed(id, type, name)) ||
      preview.expanded.some(
        ({ resourceId, after }) => same(resourceId, parentOf(id)) && inlining(id, after) !== "no",
      ) ||
      unseen.some((written) => inliningBy(id, written) !== "no"),
    contents: contents && digestOfContents(contents),
  };
}
