import { describe, expect, it } from "vitest";
import { renderMarkdown } from "../../cli/render/markdown.ts";
import { Progress } from "../../cli/render/progress.ts";
import { renderRun } from "../../cli/render/run.ts";
import { styleFor } from "../../cli/render/style.ts";
import { shopWorld } from "../environments/shop.ts";
import { gated } from "./gated.ts";
import { LARGE, PLAN_ID, promotion, targetsOf } from "./promotions.ts";

const APPROVING = { command: "stackhand apply --approve" };
const terminal = (run) => renderRun(run, styleFor({}, {}), APPROVING).join("\n");
const markdown = (run) => renderMarkdown(run, APPROVING);
const headings = (run) => terminal(run).match(/^\S+ \(stack\).*/gm);
const occurrences = (text, part) => text.split(part).length - 1;

const change = (index, more = {}) => ({
  action: "modify",
  path: "Queue",
  type: "AWS::SQS::Queue",
  id: `queue-${index}`,
  aliases: [`queue-${index}`],
  properties: [{ path: "Delay", before: "1", after: "2" }],
  ...more,
});
const update = ({ index }) => ({
  action: "update",
  changes: [change(index)],
  parameters: { Size: { value: "small", from: "manifest" } },
});
const gate = ({ environment }) =>
  environment === "prod" && { planId: PLAN_ID, reason: "prod needs approval." };

describe("a plan of several environments", () => {
  it("shows a change once, whatever its physical ids, and the gate's plan id once", () => {
    const run = promotion((at) => ({ ...update(at), ...gate(at) }));
    expect(terminal(run).split("\n")).toEqual([
      "app (stack) update in dev, staging and prod (8 targets)",
      "    ~ Queue AWS::SQS::Queue",
      "        Delay: 1 -> 2",
      "    Size = small (manifest)",
      "",
      "Needs approval: app in prod (6 targets)",
      "    prod needs approval.",
      `    To approve: stackhand apply --approve ${PLAN_ID}`,
      "",
      "dev:      1 to update",
      "staging:  1 to update",
      "prod:     6 to update",
      "8 to update.",
    ]);
    expect(markdown(run).match(/^###.*/gm)).toEqual([
      "### Needs approval: `app in prod (6 targets)`",
      "### `app` (stack): update in `dev, staging and prod (8 targets)`",
    ]);
  });

  it.each([
    ["a parameter", { parameters: { Size: { value: "large", from: "manifest" } } }, "Size = large"],
    ["a property", { changes: [change(0, { properties: [{ path: "Delay", after: 9 }] })] }, "-> 9"],
    ["a loss", { changes: [change(0, { destructive: true })] }, "destructive"],
    ["a warning", { warnings: ["It has drifted."] }, "It has drifted."],
    ["an error", { error: { code: "Denied", message: "No access", hint: "Ask." } }, "No access"],
  ])("keeps apart a target that differs in %s", (_, difference, text) => {
    const run = promotion((at) => ({ ...update(at), ...(at.index === 5 && difference) }));
    for (const output of [terminal(run), markdown(run)]) {
      expect(occurrences(output, text)).toBe(1);
      expect(output).toContain("prod (1 of 6 targets: 333300000001/us-east-1)");
      expect(output).toContain(
        "dev, staging and prod (5 of 6 targets: all but 333300000001/us-east-1)",
      );
    }
  });

  it("folds over the ids that each target's own resources supply, and over no other value", () => {
    const given = (from, valueOf) =>
      promotion((at) => ({ action: "create", parameters: { Net: { from, value: valueOf(at) } } }));
    const id = ({ index }) => `vpc-0123456${index}`;
    expect(terminal(given("$output net.vpcId", id))).toContain(
      "(8 targets)\n    Net ($output net.vpcId) has 8 values",
    );
    expect(headings(given("manifest", id))).toHaveLength(8);
    expect(headings(given("$output net.size", ({ index }) => `size-${index}`))).toHaveLength(8);
  });

  it("folds over the copy that a $output means, in its own target or another", async () => {
    const world = await shopWorld();
    world.use(gated());
    const { stdout } = await world.run(["plan"]);
    expect(stdout.match(/^app .*/gm)).toEqual([
      "app (stack) create in dev, staging and prod (6 targets)",
    ]);
    expect(stdout).toContain("Name = (known after apply) ($output base.Id)");
  });

  it("names the $output as written where its ids differ, in the bucket's runs too", () => {
    const run = promotion(
      ({ prefix, index }) => ({
        action: "create",
        parameters: {
          Net: { from: `$output ${prefix.split(":")[1]}net.vpcId`, value: `vpc-0123456${index}` },
        },
      }),
      { source: "shop/stackhand.yaml:" },
    );
    expect(terminal(run)).toContain("(8 targets)\n    Net ($output net.vpcId) has 8 values");
  });

  it("names a region or an account in place of its targets", () => {
    const only = (part) =>
      promotion((at) => (at.target?.includes(part) ? update(at) : { action: "none" }), {
        prod: targetsOf(50, 4),
      });
    expect(terminal(only("us-west-2"))).toContain("prod (50 of 200 targets: all in us-west-2)");
    expect(terminal(only("0007"))).toContain("prod (4 of 200 targets: all in 333300000007)");
  });

  it("gives each plan id of losses outside a gate, with its place", () => {
    const run = promotion((at) => ({
      action: "update",
      changes: [change(at.index, { destructive: true })],
      planId: `plan-${at.index}`,
      reason: "It would destroy Queue.",
    }));
    for (const output of [terminal(run), markdown(run)]) {
      expect(new Set(output.match(/--approve plan-\d/g)).size).toBe(8);
      expect(occurrences(output, "It would destroy Queue.")).toBe(1);
    }
    expect(terminal(run)).toContain("To approve staging: stackhand apply --approve plan-1");
  });

  it("keeps the bucket's manifests apart, and shows one without environments as ever", () => {
    const [shop, blog] = ["shop.yaml:", "blog.yaml:"].map((source) =>
      promotion(update, { source }),
    );
    const plain = { kind: "stack", action: "create", outputs: {} };
    const resources = { ...shop.resources, ...blog.resources, "old.yaml:app": plain };
    expect(headings({ resources })).toEqual([
      "old.yaml:app (stack) create",
      "shop.yaml:app (stack) update in dev, staging and prod (8 targets)",
      "blog.yaml:app (stack) update in dev, staging and prod (8 targets)",
    ]);
  });

  it("fits 2,000 changes into a comment", () => {
    const run = promotion((at) => ({ ...update(at), ...gate(at) }), LARGE);
    for (const output of [terminal(run), markdown(run)]) {
      expect(output.length).toBeLessThan(3000);
      expect(occurrences(output, PLAN_ID)).toBe(1);
      expect(occurrences(output, "dev, staging and prod (202 targets)")).toBe(10);
    }
  });
});

describe("the results of a promotion", () => {
  it("end with the one failure among 2,000", () => {
    const error = { code: "StackFailed", message: "No room", hint: "Make some." };
    const run = promotion(({ index, resource }) => {
      if (index === 2 && resource === "app0") return { outcome: "rolled-back", error };
      return { outcome: "updated", outputs: { Arn: `arn-${index}`, Version: "2" } };
    }, LARGE);
    expect(headings(run)).toHaveLength(11);
    expect(headings(run).at(-1)).toBe(
      "app0 (stack) rolled-back in prod (1 of 200 targets: 333300000000/eu-west-1)",
    );
    expect(terminal(run)).toContain("    Version = 2\n    Arn has 202 values, which --json lists");
  });

  it("are not streamed one by one for resources that never started", async () => {
    const written = [];
    const { listener } = await Progress.open({
      stderr: { write: (text) => written.push(text) },
      env: {},
    });
    const { resources } = promotion(({ environment }) =>
      environment === "dev" ? { outcome: "failed" } : { outcome: "skipped", dependency: "dev/app" },
    );
    for (const [key, result] of Object.entries(resources))
      listener.onEvent({ type: "result", key, result });
    expect(written).toEqual(["dev/app: failed\n"]);
  });

  it("list an output's few values with their places", () => {
    const run = promotion(({ environment }) => ({
      outcome: "created",
      outputs: environment === "dev" ? {} : { Url: `${environment}.example` },
    }));
    expect(terminal(run).split("\n").slice(1, 4)).toEqual([
      "    Url = (none) in dev",
      "    Url = staging.example in staging",
      "    Url = prod.example in prod (6 targets)",
    ]);
  });

  it("fold the targets that each waited for their own copy of a dependency", () => {
    const run = promotion(({ prefix }) => ({
      outcome: "skipped",
      dependency: `${prefix}net`,
      reason: `It waits for ${prefix}net, which ended as failed.`,
    }));
    expect(terminal(run)).toContain("(8 targets)\n    It waits for net, which ended as failed.");
  });
});
