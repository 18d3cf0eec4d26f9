import { badInput, StackhandError } from "../../core/basics/errors.ts";
import type { Kind, Verb } from "../../core/ports/kind.ts";
import { Arm } from "./arm.ts";
import { conceal } from "./conceal.ts";
import {
  lookAgain,
  type AzureContext,
  type AzureStep,
  type DeploymentSpec,
  type Memo,
  type Notes,
  type Source,
} from "./context.ts";
import { cancelDeployment, createGroup, deploy, pollDeployment, tagGroup } from "./deploy.ts";
import { drift } from "./drift.ts";
import { Throttled } from "./faults.ts";
import { load } from "./load.ts";
import { outputsOf, revealOutputs } from "./outputs.ts";
import { planRemoval } from "./plan-removal.ts";
import { glance, planDeployment } from "./plan.ts";
import { pollGroup, pollResources, removeGroup, removeResources } from "./remove.ts";
import { checkGroups } from "./shared-groups.ts";

type Stage = (context: AzureContext, arm: Arm, memo: Memo) => Promise<AzureStep>;

const plan: Stage = async (context, arm) => {
  if (context.spec.state === "absent") return planRemoval(context, arm);
  if (context.notes && context.mode === "apply") await context.remember(undefined);
  return planDeployment(context, arm);
};

const act: Stage = async (context, arm, memo) => {
  if (memo.phase === "create-group") return createGroup(context, arm);
  if (memo.phase === "tag-group") return tagGroup(context, arm);
  if (memo.phase === "deploy") return deploy(context, arm, memo);
  if (memo.phase === "remove") return removeResources(context, arm, memo);
  if (memo.phase === "remove-group") return removeGroup(context, arm, memo);
  return lookAgain();
};

const VERBS: Partial<Record<Memo["phase"], Verb>> = { "create-group": "create", "tag-group": "update", "remove-group": "delete" };

const poll: Stage = async (context, arm, memo) => {
  if (memo.phase === "running") return pollDeployment(context, arm, memo);
  if (memo.phase === "remove") return pollResources(arm, memo);
  if (memo.phase === "group-going") return pollGroup(context, arm, memo);
  // The wait was a pause before work that could not start yet.
  const verb = memo.phase === "deploy" ? memo.verb : VERBS[memo.phase];
  return verb ? { next: "act", verb, memo } : lookAgain();
};

/** Runs a stage, and masks the secrets in whatever it reports or throws. */
async function concealed(stage: Stage, context: AzureContext, memo: Memo): Promise<AzureStep> {
  const arm = await Arm.open(context);
  const step = await stage(context, arm, memo).catch(async (error: unknown) => {
    if (!(error instanceof StackhandError) || !error.failure.causes) throw error;
    throw new StackhandError((await conceal(context, arm, { error: error.failure })).error);
  });
  if (step.next === "finish") return { ...step, ending: await conceal(context, arm, step.ending) };
  return step.next === "propose" ? { ...step, proposal: await conceal(context, arm, step.proposal) } : step;
}

/** Turns a long Retry-After into a wait of the state machine's. */
function staged(stage: Stage, resume: "plan" | "wait"): (context: AzureContext) => Promise<AzureStep> {
  return async (context) => {
    const memo = context.memo ?? { phase: "observe" };
    try {
      return await concealed(stage, context, memo);
    } catch (error) {
      if (!(error instanceof Throttled)) throw error;
      const pause = { status: "throttled by Azure", seconds: error.seconds };
      return resume === "plan" ? { next: "plan", memo, pause } : { next: "wait", memo, idle: true, ...pause };
    }
  };
}

export const azure: Kind<DeploymentSpec, Source, Memo, Notes> = {
  load,

  async locate(spec, ports) {
    const subscription = spec.subscription ?? ports.azure.env.AZURE_SUBSCRIPTION_ID;
    if (!subscription) {
      throw badInput(
        "MissingSubscription",
        `${spec.name} names no Azure subscription`,
        "Give `subscription`, or set AZURE_SUBSCRIPTION_ID.",
      );
    }
    return { account: subscription.toLowerCase(), region: spec.resourceGroup.toLowerCase(), name: spec.name.toLowerCase() };
  },

  relate: checkGroups,

  async read(context) {
    const arm = await Arm.open(context);
    const deployment = await arm.deployment();
    return deployment && { id: deployment.id!, outputs: await outputsOf(context.source, arm, deployment) };
  },

  reveal: async (resource, ports) => revealOutputs(resource.source, await Arm.open({ ...resource, ports })),

  async glance(context) {
    if (context.spec.state === "absent") return undefined;
    const arm = await Arm.open(context);
    const ending = await glance(context, arm);
    return ending && conceal(context, arm, ending);
  },

  plan: staged(plan, "plan"),
  act: staged(act, "wait"),
  poll: staged(poll, "wait"),
  drift: staged(drift, "plan"),

  async cancel(context) {
    const { memo } = context;
    return memo?.phase === "deploy" || memo?.phase === "running"
      ? cancelDeployment(context, await Arm.open(context), memo)
      : undefined;
  },
};
