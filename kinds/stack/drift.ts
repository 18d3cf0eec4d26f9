import {
  DescribeStackDriftDetectionStatusCommand,
  DescribeStackResourceDriftsCommand,
  DetectStackDriftCommand,
  type StackResourceDrift,
} from "@aws-sdk/client-cloudformation";
import type { Ending } from "../../core/kind.ts";
import { MASK } from "../../core/redact.ts";
import type { Change } from "../../core/results.ts";
import { allOf, clientOf, describeStack, resourcesOf, templateOf, unless, type Client } from "./api.ts";
import { isDetectionRunning } from "./error-texts.ts";
import { readStack } from "./observe.ts";
import { safeOutputsOf } from "./outputs.ts";
import { isLive } from "./removal.ts";
import { phaseOf } from "./statuses.ts";
import { mayShow, parseDeployed, refersToSecret } from "./template.ts";
import { STACK_TYPE, type Memo, type StackContext, type StackStep } from "./types.ts";

type Detection = NonNullable<Memo["detections"]>[number];

export async function drift(context: StackContext): Promise<StackStep> {
  const client = clientOf(context);
  const finish = (ending: Omit<Ending, "changed">): StackStep => ({ next: "finish", ending: { ...ending, changed: false } });
  let detections = context.memo?.detections;
  if (!detections) {
    const stack = await readStack(context);
    if (context.spec.state === "absent")
      return finish(stack ? { drift: "drifted", id: stack.id, reason: "It should be absent." } : { drift: "in-sync" });
    if (!stack) return finish({ drift: "absent" });
    const checkable = phaseOf(stack.status) === "stable" || phaseOf(stack.status) === "rollback-stuck";
    if (!checkable) return finish({ drift: "unknown", id: stack.id, reason: `Drift cannot be checked in ${stack.status}.` });
    detections = await familyOf(client, stack.id, "");
  }
  const pause = { status: "detecting drift" };
  if (detections.some(({ id }) => !id))
    return { next: "plan", pause, memo: { detections: await Promise.all(detections.map((one) => begin(client, one))) } };
  const statuses = await Promise.all(
    detections.map(({ id }) => client.send(new DescribeStackDriftDetectionStatusCommand({ StackDriftDetectionId: id }))),
  );
  if (statuses.some(({ DetectionStatus }) => DetectionStatus === "DETECTION_IN_PROGRESS"))
    return { next: "plan", pause, memo: { detections } };

  const drifted = detections.filter((_, index) => statuses[index]?.StackDriftStatus !== "IN_SYNC");
  const stack = await readStack(context);
  // A parent can pass its secret to a nested stack's ordinary parameter.
  const secretAbove = Object.values(stack?.parameters ?? {}).includes(MASK);
  const changes = (await Promise.all(drifted.map((one) => differencesOf(client, one, secretAbove && one.path !== "")))).flat();
  const failed = statuses.filter(({ DetectionStatus }) => DetectionStatus === "DETECTION_FAILED");
  const warnings = failed.map(({ DetectionStatusReason }) => `Not all could be checked: ${DetectionStatusReason}`);
  const state = changes.length > 0 ? "drifted" : failed.length + drifted.length > 0 ? "unknown" : "in-sync";
  return finish({ drift: state, id: stack?.id, outputs: stack && (await safeOutputsOf(client, stack)), changes, warnings });
}

/** Detection does not look into nested stacks, so each gets its own. */
async function familyOf(client: Client, stackId: string, path: string): Promise<Detection[]> {
  const children = (await resourcesOf(client, stackId)).filter(
    (resource) => resource.ResourceType === STACK_TYPE && isLive(resource),
  );
  const below = children.map(({ PhysicalResourceId = "", LogicalResourceId }) =>
    familyOf(client, PhysicalResourceId, `${path}${LogicalResourceId}/`),
  );
  return [{ path, stackId }, ...(await Promise.all(below)).flat()];
}

async function begin(client: Client, detection: Detection): Promise<Detection> {
  if (detection.id) return detection;
  const started = await unless(isDetectionRunning, client.send(new DetectStackDriftCommand({ StackName: detection.stackId })));
  return { ...detection, id: started?.StackDriftDetectionId };
}

async function differencesOf(client: Client, { stackId: StackName, path }: Detection, hidden: boolean): Promise<Change[]> {
  const drifts: StackResourceDrift[] = await allOf(
    (NextToken) =>
      client.send(
        new DescribeStackResourceDriftsCommand({
          StackName,
          NextToken,
          StackResourceDriftStatusFilters: ["MODIFIED", "DELETED"],
        }),
      ),
    (page) => page.StackResourceDrifts,
  );
  if (drifts.length === 0) return [];
  const [text, stack] = await Promise.all([templateOf(client, StackName, "Processed"), describeStack(client, StackName)]);
  const parsed = parseDeployed(text);
  // The live resource has the secret itself where a plain parameter has only a reference to it.
  const referring = Object.entries(stack?.parameters ?? {}).filter(([, value]) => refersToSecret(value));
  const secret = Object.fromEntries(referring.map(([name]) => [name, { noEcho: true }]));
  const template = parsed && { ...parsed, parameters: { ...parsed.parameters, ...secret } };
  return drifts.map(
    ({
      LogicalResourceId: id = "",
      ResourceType: type = "",
      PhysicalResourceId,
      StackResourceDriftStatus,
      PropertyDifferences = [],
    }) => ({
      action: StackResourceDriftStatus === "DELETED" ? "remove" : "modify",
      path: path + id,
      type,
      id: PhysicalResourceId,
      properties: PropertyDifferences.map(({ PropertyPath = "", ExpectedValue, ActualValue }) => {
        const parts = PropertyPath.split("/").filter(Boolean);
        const shown = !hidden && mayShow(template, id, parts[0]);
        return { path: parts.join("."), before: shown ? ExpectedValue : MASK, after: shown ? ActualValue : MASK };
      }),
    }),
  );
}
