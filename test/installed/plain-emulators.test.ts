import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { startMiniStack, startMoto } from "../../testkit/emulated/emulator.ts";
import { createProject } from "../../testkit/emulated/project.ts";
import { loopbackEnvironment } from "../../testkit/environment.ts";
import { buildOnce } from "./build.ts";

// The built CLI against each emulator as it comes, with nothing of ours in between.

const queues = (more = {}) => ({
  Parameters: { Seconds: { Type: "String", Default: "30" } },
  Resources: {
    Jobs: { Type: "AWS::SQS::Queue", Properties: { VisibilityTimeout: { Ref: "Seconds" } } },
    ...more,
  },
  Outputs: { Seconds: { Value: { Ref: "Seconds" } } },
});
const spare = { Spare: { Type: "AWS::SQS::Queue" } };
const large = (template) => ({ ...template, Metadata: { Padding: "x".repeat(60_000) } });

beforeAll(buildOnce);

describe.each([
  ["MiniStack", startMiniStack],
  ["moto", startMoto],
])("on plain %s", { timeout: 150_000 }, (name, start) => {
  let emulator, project;
  beforeAll(async () => {
    emulator = await start();
    project = createProject(loopbackEnvironment(emulator.url));
  });
  afterAll(async () => {
    project?.remove();
    await emulator?.stop();
  });

  async function run(key, template, fields, ...args) {
    const resources = { [key]: { kind: "stack", template: "app.json", ...fields } };
    project.write({ "app.json": template, "stackhand.yaml": { resources } });
    const { resources: results, error } = await project.json(...args);
    return results?.[key] ?? { error };
  }

  it.each([
    ["small", (template) => template],
    ["large", large],
  ])("a %s stack is created, updated through change sets and destroyed", async (key, sized) => {
    const apply = (template, fields, ...args) =>
      run(key, sized(template), fields, "apply", ...args);
    expect(await apply(queues(spare))).toMatchObject({
      outcome: "created",
      outputs: { Seconds: "30" },
    });
    const parameters = { Seconds: 60 };
    expect(await apply(queues(spare), { parameters })).toMatchObject({
      outcome: "updated",
      // moto does not work outputs out again after a change set.
      outputs: { Seconds: name === "moto" ? "30" : "60" },
    });
    expect(await apply(queues(spare), { parameters })).toMatchObject({ outcome: "unchanged" });
    const held = await apply(queues(), { parameters });
    expect(held).toMatchObject({ outcome: "needs-approval" });
    const { outcome, resources } = await apply(queues(), { parameters }, "--approve", held.planId);
    expect([outcome, resources.map(({ logicalId }) => logicalId)]).toEqual(["updated", ["Jobs"]]);
    const gone = await run(key, sized(queues()), {}, "destroy", "--yes");
    expect(gone).toMatchObject({ outcome: "deleted" });
  });

  // MiniStack sends no status events, so the wait lasts until its timer of one minute.
  it.runIf(name === "MiniStack")("an installation is made, and deploys a stack", async () => {
    const installed = await project.json(
      "install",
      "--deploy-policy",
      "arn:aws:iam::aws:policy/AdministratorAccess",
    );
    expect(installed).toMatchObject({ code: 0 });
    expect(await run("remote", large(queues()), {}, "apply", "--remote")).toMatchObject({
      outcome: "created",
    });
  });
});
