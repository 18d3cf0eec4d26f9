import { describe, expect, it } from "vitest";
import { renderStatus } from "../../cli/render/status.ts";
import { styleFor } from "../../cli/render/style.ts";
import { shopWorld } from "../environments/shop.ts";
import { gated } from "./gated.ts";
import { LARGE, PLAN_ID, promotion } from "./promotions.ts";

const status = (run) => renderStatus(run, styleFor({}, {}));
const cells = (run) => status(run).map((line) => line.split(/ {2,}/));
const at = (revision, outcome = "updated") => ({
  outcome,
  revision: revision.repeat(16),
  endedAt: "2027-01-04T10:00:00.123Z",
});

describe("status with environments", () => {
  it("shows which revision is where, and which target failed", () => {
    const run = promotion(
      ({ environment, resource, index }) => {
        if (resource === "dns") return environment === "staging" ? undefined : index < 3 && {};
        if (environment !== "prod") return at(environment === "dev" ? "a" : "b");
        return index === 4 ? at("c", "failed") : at(index < 4 ? "c" : "d");
      },
      { names: ["app", "dns"] },
    );
    expect(status(run)).toEqual([
      "RESOURCE    dev                   staging               prod",
      "app         updated aaaaaaaa      updated bbbbbbbb      3 updated dddddddd",
      "                                                        2 updated cccccccc",
      "                                                        1 failed cccccccc",
      "dns         never run             -                     never run",
      "(last run)  2027-01-04T10:00:00Z  2027-01-04T10:00:00Z  2027-01-04T10:00:00Z",
      "",
      "app in prod (1 of 6 targets: 333300000001/eu-west-1): failed",
      "",
      expect.stringMatching(/^A revision covers its target's own values/),
    ]);
  });

  it("counts revisions where each target has its own, and names a gate's plan once", () => {
    const run = promotion(
      ({ environment, index }) =>
        environment === "prod"
          ? { ...at(`${index}x`, "needs-approval"), planId: PLAN_ID }
          : at("a"),
      LARGE,
    );
    expect(cells(run)[1].at(-1)).toBe("200 needs-approval (200 revisions)");
    expect(status(run).slice(12)).toEqual([
      "",
      `app0, app1, app2, app3, app4 and 5 more in prod (200 targets): plan ${PLAN_ID}`,
      "",
      expect.stringMatching(/^A revision covers/),
    ]);
  });

  it("says that a gate also holds the targets that the run did not reach", async () => {
    const world = await shopWorld();
    const caveat = "All changes to prod await that approval";
    const { resources } = await world.promote(gated());
    expect((await world.run(["status"])).stdout).toContain(caveat);
    await world.promote(gated(), "--approve", Object.values(resources).at(-1).planId);
    expect((await world.run(["status"])).stdout).not.toContain(caveat);
  });

  it("does not take the plan of one loss for a gate's", () => {
    const run = promotion(({ index }) => ({ ...at("a"), ...(index === 2 && { planId: PLAN_ID }) }));
    expect(status(run).at(-1)).toContain(`plan ${PLAN_ID}`);
  });

  it("prints no control character of a name", () => {
    const lines = status(promotion(() => ({ lockedBy: "\u001B[2J" }), { names: ["a\u001B[2J"] }));
    expect(lines.at(-1)).toContain("has not ended");
    expect(lines.join("")).not.toContain("\u001B");
  });
});
