import {
  CreateChangeSetCommand,
  DeleteChangeSetCommand,
  DescribeChangeSetCommand,
  ListChangeSetsCommand,
  type ChangeSetSummary,
  type DescribeChangeSetOutput,
  type ResourceChange,
} from "@aws-sdk/client-cloudformation";
import { TOKEN_PREFIX } from "../../core/ports/stack-statuses.ts";
import { allOf, clientOf, fingerprintOf, nameIn, pagesOf, unless, type Client } from "./api.ts";
import { deploymentFor } from "./desired.ts";
import { isEmptyChangeSet, isMissingChangeSet, isNameTaken, isTokenUsed } from "./error-texts.ts";
import { updatePending } from "./intents.ts";
import type { Carryover, Deployed, StackContext } from "./types.ts";

/**
 * No run keeps a change set this long, so one of ours that is older was left by a run that died.
 */
const ABANDONED_MS = 3600_000;

const ON_FAILURE = { rollback: "ROLLBACK", delete: "DELETE", keep: "DO_NOTHING" } as const;

export function onFailureOf({ spec }: StackContext): (typeof ON_FAILURE)[keyof typeof ON_FAILURE] {
  return ON_FAILURE[spec.onCreateFailure ?? (spec.disableRollback ? "keep" : "rollback")];
}

/** Returns its ARN. */
export async function createChangeSet(
  context: StackContext,
  stack: Deployed,
  carryover: Carryover,
  IncludeNestedStacks: boolean,
): Promise<string> {
  // A step that runs again may reuse its change set only if that was worked out against the stack
  // as it is now.
  const name = `${TOKEN_PREFIX}${context.stepId}-${fingerprintOf(stack)}`;
  if (context.pending?.changeSet?.name !== name) await discardChangeSet(context);
  await updatePending(context, { changeSet: { stackId: stack.id, name } });
  const creating = stack.status === "REVIEW_IN_PROGRESS";
  const command = new CreateChangeSetCommand({
    ...(await deploymentFor(context, stack, carryover)),
    StackName: stack.name,
    ChangeSetName: name,
    ClientToken: name,
    IncludeNestedStacks,
    ...(creating && { ChangeSetType: "CREATE", OnStackFailure: onFailureOf(context) }),
  });
  const client = clientOf(context);
  const made = await unless(
    (error) => isNameTaken(error) || isTokenUsed(error),
    client.send(command),
  );
  return made?.Id ?? (await readChangeSet(client, name, stack.id)).ChangeSetId ?? "";
}

export type ChangeSet = DescribeChangeSetOutput & { changes: ResourceChange[] };

export function isEmpty({ Status, StatusReason }: ChangeSet): boolean {
  return Status === "FAILED" && isEmptyChangeSet(StatusReason);
}

/** Reads every page. An ARN needs no `StackName`. */
export async function readChangeSet(
  client: Client,
  ChangeSetName: string,
  StackName?: string,
  values?: true,
): Promise<ChangeSet> {
  const pages: DescribeChangeSetOutput[] = [];
  const read = (NextToken?: string): Promise<DescribeChangeSetOutput> =>
    client.send(
      new DescribeChangeSetCommand({
        ChangeSetName,
        StackName,
        NextToken,
        IncludePropertyValues: values,
      }),
    );
  for await (const page of pagesOf(read)) pages.push(page);
  const Changes = pages.flatMap((page) => page.Changes ?? []);
  return {
    ...pages[0],
    Changes,
    NextToken: undefined,
    changes: Changes.flatMap((change) => change.ResourceChange ?? []),
  };
}

export function listChangeSets(client: Client, StackName: string): Promise<ChangeSetSummary[]> {
  return allOf(
    (NextToken) => client.send(new ListChangeSetsCommand({ StackName, NextToken })),
    (page) => page.Summaries,
  );
}

async function remove(client: Client, stackId: string, ChangeSetName = ""): Promise<void> {
  const command = new DeleteChangeSetCommand({ StackName: nameIn(stackId), ChangeSetName });
  await unless(isMissingChangeSet, client.send(command));
}

/**
 * Removes this run's change set, and those that dead runs of ours left. Other people's are never
 * touched.
 */
export async function discardChangeSet(context: StackContext): Promise<void> {
  const { stepState, pending, mode, ports } = context;
  const client = clientOf(context);
  const own =
    stepState?.changeSet && stepState.stackId
      ? { stackId: stepState.stackId, name: nameIn(stepState.changeSet) }
      : undefined;
  // A plan holds no lock, so the change set among the pending intents is that of a run that may
  // still be alive.
  const noted =
    mode === "apply" && pending?.changeSet?.name !== own?.name ? pending?.changeSet : undefined;
  const stackId = (own ?? noted)?.stackId;
  if (stackId === undefined) return;
  const listed = (await unless(isMissingChangeSet, listChangeSets(client, stackId))) ?? [];
  const doomed = listed.filter(
    ({ ChangeSetName: name = "", CreationTime, ExecutionStatus = "" }) => {
      const abandoned =
        name.startsWith(TOKEN_PREFIX) &&
        ports.clock.now() - (CreationTime?.getTime() ?? Infinity) > ABANDONED_MS;
      return (
        name !== own?.name &&
        (abandoned || name === noted?.name) &&
        !ExecutionStatus.startsWith("EXECUTE_")
      );
    },
  );
  if (own) await remove(client, stackId, stepState?.changeSet);
  for (const { ChangeSetId } of doomed) await remove(client, stackId, ChangeSetId);
  await updatePending(context, { changeSet: undefined });
}
