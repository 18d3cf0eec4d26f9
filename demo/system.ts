import assert from "node:assert/strict";
import type { Site } from "../testkit/emulated/site.ts";
import type { Narrator } from "./narrator.ts";

export async function showSystem(narrator: Narrator, site: Site): Promise<void> {
  const lostTables = (): number =>
    site.cfn.destroyed.filter(({ logicalId }) => logicalId === "Table").length;

  narrator.heading("A small system, through the CLI");
  console.log(site.read("shop/stackhand.yaml"));
  await narrator.command("apply shop --remote");
  const { VpcId, AssetsHost } = site.cfn.stack("app")?.parameters ?? {};
  assert.ok(site.ec2.inventory.vpcs.some(({ vpcId }) => vpcId === VpcId));
  assert.equal(AssetsHost, "shopassets.blob.core.windows.net");

  narrator.say("A new name would replace the table, so the run holds that change back.");
  narrator.edit("shop/stackhand.yaml", "TableName: carts", "TableName: baskets");
  const planId = /--approve (\S+)/.exec(await narrator.command("apply shop --remote", 3))?.[1];
  assert.equal(lostTables(), 0);
  narrator.say("Approving carries out exactly that plan.");
  await narrator.command(`approve ${planId}`);
  assert.equal(lostTables(), 1);
}
