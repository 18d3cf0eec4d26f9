import { CloudFormationClient, DescribeStacksCommand } from "@aws-sdk/client-cloudformation";
import { expect, it } from "vitest";
import { until, type Site } from "../../../testkit/emulated/site.ts";
import { service, table, topic } from "../../stack/templates.ts";
import { createInstalledWorld } from "../../support/installed-world.ts";
import { samples } from "../samples.ts";

const stack = (name, fields = {}, Seconds = 0.3) => ({
  kind: "stack",
  name,
  templateBody: service(topic, { Seconds }),
  ...fields,
});

/** What does not depend on ids and clocks. */
const gistOf = ({ outcome, changed, error, outputs, changes }) => ({
  outcome,
  changed,
  version: outputs.Version,
  error: error && [error.code, error.message, error.causes],
  changes: changes?.map(({ action, path }) => [action, path]),
});

/**
 * How often a run waits and looks depends on timing. That it does, and all that it does besides,
 * must not.
 */
const courseOf = (states) =>
  states
    .filter((name) => !name.endsWith("?"))
    .join(" ")
    .replace(/( (WaitForEvent|Sleep) Poll( TellRollback)?)+/g, " (wait)")
    .replace(/( Pause Plan)+/g, " (pause)")
    .replace(/( WaitForResources Dispatch)+/g, " (children)");

const statesIn = ({ history }, { execution }) =>
  history.filter(({ name }) => name === execution.name).map(({ state }) => state);

export function executions(site: Site) {
  it("creates, leaves, updates, rolls back, holds and deletes a stack just as the embedded engine does", async () => {
    const embedded = await createInstalledWorld();
    const templateBody = service(table, { Seconds: 1 });
    const steps = [
      ["created", "SUCCEEDED", {}],
      ["unchanged", "SUCCEEDED", {}],
      ["updated", "SUCCEEDED", { parameters: { Version: "2" } }],
      ["rolled-back", "FAILED", { parameters: { Version: "3", Fail: "no capacity" } }],
      ["failed", "FAILED", { parameters: { Verison: "3" } }],
      ["needs-approval", "FAILED", { state: "absent" }],
      ["deleted", "SUCCEEDED", { state: "absent", allowDestroy: true }],
    ];
    for (const [outcome, status, fields] of steps) {
      const input = stack("twin", { templateBody, ...fields });
      const [there, here] = [
        await site.execute("deploy", input),
        await embedded.execute("deploy", input),
      ];
      expect([there.said?.outcome, there.status, here.execution.status]).toEqual([
        outcome,
        status,
        status,
      ]);
      expect(gistOf(there.said)).toEqual(gistOf(here));
      expect(courseOf(await site.statesOf(there.execution))).toBe(
        courseOf(statesIn(embedded, here)),
      );
    }
    expect(site.cfn.destroyed.filter(({ stackName }) => stackName === "twin")).toHaveLength(1);
  });

  it("rolls a graph out, past a failure, just as the embedded engine does", async () => {
    const embedded = await createInstalledWorld();
    const resources = {
      base: stack("base", { parameters: { Version: "7" } }),
      user: stack("user", { parameters: { Version: { $output: "base.Version" } } }),
      broken: stack("broken", { parameters: { Fail: "no capacity" } }),
      blocked: stack("blocked", { dependsOn: ["broken"] }),
    };
    const [there, here] = [
      await site.execute("rollout", { resources }),
      await embedded.execute("rollout", { resources }),
    ];
    const gists = (result) => Object.values(result.resources).map(gistOf);
    expect(gists(there.said).map(({ outcome }) => outcome)).toEqual([
      "created",
      "created",
      "rolled-back",
      "skipped",
    ]);
    expect([there.status, gists(there.said)]).toEqual([here.execution.status, gists(here)]);
    expect(courseOf(await site.statesOf(there.execution))).toBe(courseOf(statesIn(embedded, here)));
  });

  it("a status event ends a wait long before its timer", async () => {
    const { execution, said } = await site.execute("deploy", stack("prompt", {}, 2));
    const lag = Date.now() - site.cfn.operations.at(-1).at - 2000;
    expect(said.outcome).toBe("created");
    expect((await site.statesOf(execution)).filter((name) => /Wait|Sleep|Poll/.test(name))).toEqual(
      ["WaitForEvent", "Poll"],
    );
    expect(lag).toBeLessThan(20_000);
  });

  it("stages a long template, and describes it whole past 256 KiB", async () => {
    const templateBody = { ...service(), Metadata: { Padding: "0123456789".repeat(30_000) } };
    site.write({
      "long/app.json": templateBody,
      "long/stackhand.yaml": { resources: { long: { kind: "stack", template: "app.json" } } },
    });
    expect(await site.json("apply", "long", "--remote")).toMatchObject({
      code: 0,
      resources: { long: { outcome: "created" } },
    });
    const { stacks, stdout } = await site.json("describe", "long", "--template", "--remote");
    expect(stdout.length).toBeGreaterThan(262_144);
    expect(JSON.stringify(stacks.long.template)).toContain(templateBody.Metadata.Padding);
  });

  it("deploys a real queue on MiniStack's own CloudFormation, under the installation's role", async () => {
    site.isEmulated = ({ body }) => body.includes("emulated");
    const templateBody = {
      Resources: { Queue: { Type: "AWS::SQS::Queue" } },
      Outputs: { Url: { Value: { Ref: "Queue" } } },
    };
    const remote = await site.start("deploy", { kind: "stack", name: "emulated", templateBody });
    const describe = () =>
      site.aws.client(CloudFormationClient, {}).send(new DescribeStacksCommand({}));
    const made = await until("the stack", async () =>
      (await describe()).Stacks.find(
        ({ StackName, StackStatus }) =>
          StackName === "emulated" && StackStatus === "CREATE_COMPLETE",
      ),
    );
    const event = samples("in")["stack-status"];
    await site.send({ ...event, detail: { ...event.detail, "stack-id": made.StackId } });
    expect((await site.ending(remote)).said).toMatchObject({
      outcome: "created",
      outputs: { Url: made.Outputs[0].OutputValue },
    });
    const create = site.passages.find(
      ({ body }) => body.includes("Action=CreateStack") && body.includes("emulated"),
    );
    expect(new URLSearchParams(create.body.toString()).get("RoleARN")).toBe(
      site.names.deployRoleArn,
    );
  });

  it("refuses its own stacks, and names the option that a denied call needs", async () => {
    for (const name of ["stackhand", "stackhand-storage"])
      expect((await site.execute("deploy", stack(name, { state: "absent" }))).said.error.code).toBe(
        "OwnStack",
      );
    const { said } = await site.execute(
      "deploy",
      stack("denied", { parameters: { Version: { $ssm: "/not/granted" } } }),
    );
    expect(said.error).toMatchObject({
      code: "AccessDenied",
      hint: expect.stringContaining("install --parameter"),
    });
  });

  it("has a rule for each sample event, and none for an operation that is under way or for another bucket", async () => {
    const { upload, "stack-status": status, "network-call": call } = samples("in");
    const running = {
      ...status,
      detail: { ...status.detail, "status-details": { status: "UPDATE_IN_PROGRESS" } },
    };
    const ours = { ...upload, detail: { ...upload.detail, bucket: { name: site.bucket.name } } };
    expect(
      await Promise.all([ours, status, call, running, upload].map((event) => site.send(event))),
    ).toEqual([1, 1, 1, 0, 0]);
  });
}

/** The timer takes a minute, which the tests in between use. */
export function lostEvents(site: Site) {
  let remote;
  return {
    begin() {
      it("a run waits", async () => {
        site.isLost = ({ detail }) =>
          detail["stack-id"].includes("/deaf/") || detail["client-request-token"] === "unheard";
        remote = await site.start("deploy", stack("deaf"));
        await until("its wait", async () =>
          (await site.statesOf(remote.execution)).includes("WaitForEvent"),
        );
        expect(await site.engine.isRunning(remote.execution)).toBe(true);
      });

      it("uninstall refuses to cut it off", async () => {
        expect(await site.json("uninstall")).toMatchObject({
          code: 1,
          error: { code: "RunsUnderWay" },
        });
      });
    },
    end() {
      it("the run has ended on its timer", async () => {
        const { said } = await site.ending(remote, 90);
        expect(said.outcome).toBe("created");
        expect(Date.parse(said.endedAt) - Date.parse(said.startedAt)).toBeGreaterThanOrEqual(
          60_000,
        );
      });
    },
  };
}
