import { describe, expect, it } from "vitest";
import { FakeAzure } from "../../testkit/fakes/azure/index.ts";
import type { Json } from "../../testkit/fakes/azure/protocol.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { createInstalledWorld } from "../support/installed-world.ts";
import { network, storage, template } from "./templates.ts";

const DAY = 24 * 3600_000;
const SECRET = "correct-horse-battery";
const EDGE = {
  kind: "azure",
  resourceGroup: "shop",
  location: "westeurope",
  template: "edge.json",
};
const hub = (subnets: string[]): Json =>
  template([network("hub", subnets), storage("logs", { key: "[parameters('password')]" })], {
    parameters: { password: { type: "securestring" } },
  });

/**
 * An installation that has deployed `edge` from an upload, and has had its daily thorough sweep.
 */
async function installed() {
  const clock = new VirtualClock();
  const azure = new FakeAzure(clock);
  const site: Json = await createInstalledWorld({ clock, azure: azure.port() });
  site.aws.secrets.set("admin", SECRET);
  const edge = { ...EDGE, tags: { team: "shop" }, parameters: { password: { $secret: "admin" } } };
  await site.publish({
    "stackhand.yaml": { resources: { edge } },
    "edge.json": hub(["web", "older"]),
  });
  await site.sweep();
  expect(site.published("resource-changed")).toMatchObject([{ outcome: "created" }]);
  site.events.length = 0;
  return { site, azure };
}

describe("a deployment in the bucket", () => {
  it("costs a sweep no execution or notice while it is as declared", async () => {
    const { site } = await installed();
    await site.sweep();
    await site.clock.sleep(DAY);
    await site.sweep();
    expect([site.deploys().length, site.events]).toEqual([1, []]);
  });

  it("gets its group's tags back without a deployment, and follows a rotated secret within a day", async () => {
    const { site, azure } = await installed();
    azure.group("shop").tags.team = "other";
    await site.sweep();
    expect([azure.group("shop").tags.team, azure.count("PutDeployment")]).toEqual(["shop", 1]);
    site.aws.secrets.set("admin", `new-${SECRET}`);
    await site.clock.sleep(DAY);
    await site.sweep();
    expect(azure.count("PutDeployment")).toBe(2);
    expect(JSON.stringify([site.history, site.events, [...site.ports.ledger.items]])).not.toContain(
      SECRET,
    );
  });

  it("is deployed again after someone else has used its name", async () => {
    const { site, azure } = await installed();
    azure.deploy("shop", "edge", template([storage("files")]));
    await site.clock.sleep(600_000);
    await site.sweep();
    await site.sweep();
    expect(site.published("resource-changed")).toMatchObject([{ outcome: "updated" }]);
  });

  it("loses its group, after approval, when deleteGroup is added after state: absent has run", async () => {
    const { site, azure } = await installed();
    const going = { ...EDGE, state: "absent", allowDestroy: true };
    await site.publish({ "stackhand.yaml": { resources: { edge: going } } });
    expect([azure.names("shop"), azure.group("shop")?.name]).toEqual([[], "shop"]);
    await site.publish({
      "stackhand.yaml": { resources: { edge: { ...going, deleteGroup: true } } },
    });
    await site.approve(site.published("approval-needed")[0].planId);
    expect(azure.group("shop")).toBeUndefined();
  });

  it("loses a subnet only after approval, which is asked for once", async () => {
    const { site, azure } = await installed();
    await site.publish({ "edge.json": hub(["web"]) });
    await site.sweep();
    expect([
      site.deploys().length,
      site.published("approval-needed").length,
      azure.count("PutDeployment"),
    ]).toEqual([2, 1, 1]);
    expect(
      (await site.approve(site.published("approval-needed")[0].planId)).resources.edge.outcome,
    ).toBe("updated");
  });
});
