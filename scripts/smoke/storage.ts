import {
  GetTemplateCommand,
  UpdateTerminationProtectionCommand,
} from "@aws-sdk/client-cloudformation";
import { applyOwnStack, isOwnStack } from "../../cli/commands/install/own-stacks.ts";
import type { Host } from "../../cli/host.ts";
import { namesOf, stacksOf, type Address } from "../../core/installation/names.ts";
import type { Aws } from "../../core/ports/ports.ts";
import { clientFor, describeRaw } from "../../kinds/stack/api.ts";
import { emptyBucket, hasBucket } from "./buckets.ts";
import { assertNoErrors, smokeFailure } from "./project.ts";

/** A stack in these states cannot be updated. It kept nothing, or is being removed already. */
const PAST_UPDATING = /^(ROLLBACK|DELETE)_/;

/** Deletes what `uninstall` keeps: the buckets, the ledger, the log group and the role. */
export async function removeStorage(address: Address, aws: Aws, host: Host): Promise<void> {
  const StackName = stacksOf(address.name).storage;
  if (!(await isOwnStack(aws, StackName))) return;
  const client = clientFor({ aws }, {});
  if (!PAST_UPDATING.test((await describeRaw(client, StackName))?.StackStatus ?? "")) {
    const { TemplateBody = "" } = await client.send(new GetTemplateCommand({ StackName }));
    const fields = { templateBody: retainingNothing(TemplateBody), allowDestroy: true };
    assertNoErrors(await applyOwnStack(StackName, fields, aws, host));
  }
  await client.send(
    new UpdateTerminationProtectionCommand({ StackName, EnableTerminationProtection: false }),
  );
  const { bucket, workBucket } = namesOf(address);
  for (const name of [bucket, workBucket]) await emptyBucket(name, address, aws);
  assertNoErrors(
    await applyOwnStack(StackName, { state: "absent", allowDestroy: true }, aws, host),
  );
  if (await hasBucket(bucket, address, aws))
    throw smokeFailure(`${StackName} is deleted, but CloudFormation kept ${bucket}`);
}

function retainingNothing(text: string): string {
  const template = JSON.parse(text) as { Resources: Record<string, object> };
  // The metadata makes it a change, which a new policy alone may not be to CloudFormation.
  for (const resource of Object.values(template.Resources))
    Object.assign(resource, {
      DeletionPolicy: "Delete",
      UpdateReplacePolicy: "Delete",
      Metadata: { Retained: false },
    });
  return JSON.stringify(template);
}
