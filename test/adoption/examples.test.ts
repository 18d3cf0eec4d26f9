import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { systemClock } from "../../adapters/clock.ts";
import { bicepEnvironment } from "../../testkit/bicep.ts";
import { loopbackEnvironment } from "../../testkit/environment.ts";
import { createInstalledWorld } from "../support/installed-world.ts";
import { createWorld } from "../support/world.ts";
import { createNetworkedWorld } from "./worlds.ts";

function filesOf(example) {
  const folder = join("examples", example);
  const paths = readdirSync(folder, { recursive: true }).filter((path) =>
    statSync(join(folder, path)).isFile(),
  );
  return Object.fromEntries(
    paths.map((path) => [path.replaceAll("\\", "/"), readFileSync(join(folder, path), "utf8")]),
  );
}

/** Takes an example through its whole life, and lets `inspect` see it deployed. */
async function liveThrough(example, inspect, env = {}) {
  const world = await createNetworkedWorld();
  Object.assign(world.env, env);
  world.write(filesOf(example));
  const expectAll = ({ resources, error, code }, verdict) => {
    const verdicts = Object.values(resources).map(
      (result) => result.error ?? result.outcome ?? result.action,
    );
    expect({ error, code, verdicts: [...new Set(verdicts)] }).toEqual({
      code: 0,
      verdicts: [verdict],
    });
    return resources;
  };
  expectAll(await world.plan(), "create");
  inspect(expectAll(await world.apply(), "created"), world);
  world.loseLedger();
  expectAll(await world.plan("--check"), "none");
  expectAll(await world.json("destroy", "--yes"), "deleted");
}

describe("the examples", () => {
  it("one-stack makes its queue with the manifest's value", () =>
    liveThrough("one-stack", ({ orders }, { cfn }) => {
      expect(cfn.stack("orders")).toMatchObject({
        parameters: { VisibilitySeconds: "60" },
        tags: { team: "shop" },
      });
      expect(orders.outputs).toHaveProperty("QueueUrl");
    }));

  it("vpc-and-app puts the app into the network's subnets", () =>
    liveThrough("vpc-and-app", ({ network: { outputs } }, { aws }) => {
      const { parameters } = aws.cloudformation("eu-west-1").stack("storefront");
      expect(parameters).toEqual({
        VpcId: outputs.vpcId,
        SubnetIds: `${outputs.subnets["web-a"]},${outputs.subnets["web-b"]}`,
      });
    }));

  it("two-clouds points AWS at what Azure made from Bicep", async () => {
    const inspect = (_, { cfn, azure }) => {
      expect(cfn.stack("edge").parameters.OriginHost).toMatch(
        /^media\w{13}\.blob\.core\.windows\.net$/,
      );
      const { parameters } = azure.deployment("stackhand-example-media", "media").properties;
      expect(parameters.keepDeletedDays.value).toBe(14);
    };
    await liveThrough("two-clouds", inspect, await bicepEnvironment());
  }, 300_000);

  it("bucket-driven deploys on upload, and again when a parameter file changes", async () => {
    const site = await createInstalledWorld();
    await site.publish(filesOf("bucket-driven"));
    expect(
      site.cfn
        .stacks()
        .map(({ name }) => name)
        .toSorted(),
    ).toEqual(["audit-log", "invoice-alarms", "invoices"]);
    expect(site.cfn.stack("invoice-alarms").parameters).toEqual(site.cfn.stack("invoices").outputs);
    await site.publish({ "stacks/audit-log.parameters.json": { RetentionDays: 365 } });
    expect(site.cfn.stack("audit-log")).toMatchObject({
      status: "UPDATE_COMPLETE",
      parameters: { RetentionDays: "365" },
    });
    expect(site.problems()).toEqual([]);
  });

  it("ci plans and applies with the workflow's own commands, and loses data only with a plan's id", async () => {
    const world = await createWorld({ clock: systemClock, sockets: false });
    Object.assign(world.aws.settings, { resourceSeconds: 0, changeSetSeconds: 0 });
    const files = filesOf("ci");
    const program = `"${process.execPath}" --import "${import.meta.resolve("tsx")}" "${resolve("cli/main.ts")}"`;
    world.write({ ...files, "bin/stackhand": `#!/bin/sh\nexec ${program} "$@"\n` });
    chmodSync(join(world.dir, "bin/stackhand"), 0o755);
    const summary = join(world.dir, "summary.md");
    const env = {
      ...loopbackEnvironment(await world.aws.listen()),
      PATH: `${join(world.dir, "bin")}${delimiter}${process.env.PATH}`,
      AWS_ACCOUNT_ID: "111122223333",
      GITHUB_STEP_SUMMARY: summary,
    };
    /** Gives each step's exit code. The program above stands in for the step that installs it. */
    async function runJob(name, APPROVE = "") {
      world.loseLedger();
      rmSync(summary, { force: true });
      const { steps } = parse(files[".github/workflows/deploy.yaml"]).jobs[name];
      const codes = [];
      for (const { run } of steps.filter((step) => step.run && step.id !== "install")) {
        const shell = spawn("bash", ["-e", "-c", run], {
          cwd: world.dir,
          env: { ...env, APPROVE },
          stdio: "ignore",
        });
        codes.push((await once(shell, "exit"))[0]);
      }
      return codes;
    }

    expect(await runJob("apply")).toEqual([0, 0]);
    expect(existsSync(join(world.dir, "report.html"))).toBe(true);
    world.write({ "artifacts.yaml": files["artifacts.yaml"].replace(/ {2}Previews:[^]*/, "") });
    expect(await runJob("plan")).toEqual([0, 0]);
    const [, planId] = /--approve ([\w-]+)/.exec(readFileSync(summary, "utf8"));
    expect(await runJob("apply")).toEqual([3, 0]);
    expect(world.cfn.destroyed).toEqual([]);
    expect(await runJob("apply", planId)).toEqual([0, 0]);
    expect(world.cfn.destroyed).toMatchObject([{ logicalId: "Previews" }]);
  }, 240_000);
});
