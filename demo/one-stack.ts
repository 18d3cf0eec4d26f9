import assert from "node:assert/strict";
import type { Result } from "../core/results/results.ts";
import type { Site } from "../testkit/emulated/site.ts";
import type { Narrator } from "./narrator.ts";

export async function showOneStack(narrator: Narrator, site: Site): Promise<void> {
  const templateBody = site.read("orders.yaml");
  const deploy = async (fields: object, outcome: Result["outcome"]): Promise<Result> => {
    console.log(`StartExecution deploy ${JSON.stringify({ name: "orders", ...fields })}`);
    const { execution, status, said } = await site.execute("deploy", {
      kind: "stack",
      name: "orders",
      templateBody,
      ...fields,
    });
    const states = (await site.statesOf(execution)).filter((name) => !name.endsWith("?"));
    const result = said as unknown as Result;
    console.log(
      `  ${states.join(" > ")}\n  ${status}: ${result.outcome} ${JSON.stringify(result.outputs)}`,
    );
    assert.equal(result.outcome, outcome, result.error?.message);
    return result;
  };

  narrator.heading("One stack, through StartExecution");
  narrator.say("Create it. CloudFormation's status event ends the wait.");
  await deploy({ parameters: { Retention: "3600" } }, "created");
  narrator.say("The same input again changes nothing.");
  await deploy({ parameters: { Retention: "3600" } }, "unchanged");
  narrator.say("Update it.");
  const updated = await deploy({ parameters: { Retention: "7200" } }, "updated");
  assert.equal(updated.outputs.Retention, "7200");

  narrator.say("An update that rolls back is a failure, with its first real cause.");
  const { error } = await deploy({ parameters: { Retention: "9999999" } }, "rolled-back");
  console.log(`  ${error?.message}`);
  assert.equal(error?.causes?.[0]?.path, "orders/Queue");

  narrator.say("Describe it.");
  assert.match(await narrator.command("describe orders --remote"), /UPDATE_ROLLBACK_COMPLETE/);
  narrator.say("Delete it. A queue holds data, so that needs allowDestroy or an approval.");
  await deploy({ state: "absent", allowDestroy: true }, "deleted");
  assert.deepEqual(
    site.cfn.destroyed.map(({ logicalId }) => logicalId),
    ["Queue"],
  );
}
