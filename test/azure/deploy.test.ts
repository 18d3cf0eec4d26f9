import { describe, expect, it } from "vitest";
import { createScene, denial } from "./scene.ts";
import { machine, nested, network, resource, storage, template } from "./templates.ts";

const LOGS = template([storage("logs")]);
const THREE = template([storage("logs"), storage("files"), storage("images")]);

describe("a deployment", () => {
  it("creates its group, and gives plain outputs under the template's spelling", async () => {
    const { azure, apply } = await createScene();
    const outputs = {
      BLOB_URL: { type: "string", value: "[reference('logs').primaryEndpoints.blob]" },
      Ports: { type: "array", value: [80, 443] },
      key: { type: "securestring", value: "hidden" },
    };
    const result = await apply(template([storage("logs")], { outputs }), {
      location: "West Europe",
      tags: { team: "shop" },
    });
    expect(result).toMatchObject({
      code: 0,
      outcome: "created",
      changed: true,
      id: azure.deployment("shop", "edge")?.id,
    });
    expect(result.outputs).toEqual({
      BLOB_URL: "https://logs.blob.core.windows.net/",
      Ports: [80, 443],
    });
    expect(azure.deployment("shop", "edge")?.properties.outputs).toHaveProperty("bloB_URL");
    expect(azure.group("shop")).toMatchObject({ location: "westeurope", tags: { team: "shop" } });
  });

  it("is incremental by default, and leaves the group's other machines", async () => {
    const { azure, apply, sent } = await createScene();
    azure.addGroup("shop");
    azure.addResource("shop", "Microsoft.Compute/virtualMachines/theirs");
    expect((await apply(LOGS)).outcome).toBe("created");
    expect(sent().mode).toBe("Incremental");
    expect(azure.names("shop")).toEqual(["logs", "theirs"]);
  });

  it("merges the group's tags and never writes a group that exists", async () => {
    const { azure, apply } = await createScene();
    azure.addGroup("shop", "eastus", { owner: "ana", Old: "x" });
    await apply(LOGS, { tags: { team: "shop" } });
    expect((await apply(LOGS, { tags: { team: "shop" } })).warnings).toEqual([
      expect.stringContaining("is in eastus"),
    ]);
    expect((await apply(LOGS, { tags: { team: "web", old: null } })).outcome).toBe("updated");
    expect(azure.group("shop")?.tags).toEqual({
      owner: "ana",
      team: "web",
      "stackhand-tags-edge": expect.any(String),
    });
    expect([azure.count("PutGroup"), azure.count("PutDeployment")]).toEqual([0, 1]);
  });

  it("lets its own tag win over one from `defaults` that differs in case", async () => {
    const { azure, world, run } = await createScene();
    world.write({ "edge.json": template([]) });
    const edge = {
      kind: "azure",
      resourceGroup: "shop",
      location: "westeurope",
      template: "edge.json",
      tags: { Team: "own" },
    };
    world.declare({ edge }, { tags: { team: "shared" } });
    await run("apply");
    expect(azure.group("shop").tags).toEqual({
      Team: "own",
      "stackhand-tags-edge": expect.any(String),
    });
    expect((await run("apply")).outcome).toBe("unchanged");
  });

  it("refuses two resources that would undo each other's tag on one group", async () => {
    const { apply } = await createScene();
    const other = {
      kind: "azure",
      resourceGroup: "Shop",
      template: "edge.json",
      tags: { App: "other", team: "shop" },
    };
    expect((await apply(template([]), { tags: { app: "edge" } }, { other })).error?.code).toBe(
      "SharedGroup",
    );
    expect(
      (
        await apply(
          template([]),
          { tags: { team: "shop" } },
          { other: { ...other, dependsOn: ["edge"] } },
        )
      ).code,
    ).toBe(0);
  });

  it("starts nothing when its input is unchanged, with or without the ledger", async () => {
    const { azure, world, apply, run } = await createScene();
    await apply(LOGS);
    azure.calls.length = 0;
    expect(await run("apply")).toMatchObject({ outcome: "unchanged", changed: false });
    world.loseLedger();
    expect(await run("apply")).toMatchObject({ outcome: "unchanged", changed: false });
    expect(azure.calls.map(({ action }) => action)).toEqual([
      "GetGroup",
      "GetDeployment",
      "GetGroup",
      "GetDeployment",
    ]);
  });

  it("deploys again after someone else has used its name", async () => {
    const { azure, clock, apply, run } = await createScene();
    await apply(LOGS);
    azure.deploy("shop", "edge", template([]));
    await clock.sleep(60_000);
    expect((await run("apply")).outcome).toBe("updated");
  });

  it("needs a location only for a missing group", async () => {
    const { apply } = await createScene();
    expect(await apply(LOGS, { location: undefined })).toMatchObject({
      code: 2,
      error: { code: "MissingLocation" },
    });
  });

  it.each([
    ["AuthorizationFailed", 403],
    ["SubscriptionNotFound", 404],
  ])("does not take %s for a missing group", async (code, status) => {
    const { azure, apply } = await createScene();
    azure.intercept = ({ action }) => (action === "GetGroup" ? denial(code, status) : undefined);
    expect(await apply(LOGS)).toMatchObject({ outcome: "failed", changed: false, error: { code } });
    expect(azure.count("PutGroup")).toBe(0);
  });
});

describe("waiting", () => {
  it("ends at the start with wait: false, and the next run attaches", async () => {
    const { azure, apply } = await createScene();
    expect((await apply(THREE, { wait: false })).outcome).toBe("started");
    expect((await apply(THREE)).outcome).toBe("created");
    expect(azure.count("PutDeployment")).toBe(1);
  });

  it("waits out another deployment of the same name", async () => {
    const { azure, apply } = await createScene();
    azure.addGroup("shop");
    azure.deploy("shop", "edge", template([storage("theirs")]));
    expect((await apply(LOGS)).outcome).toBe("updated");
    expect(azure.names("shop")).toEqual(["logs", "theirs"]);
  });

  it("plans afresh when another deployment starts just before ours", async () => {
    const { azure, apply, before } = await createScene();
    before("PutDeployment", () => azure.deploy("shop", "edge", template([storage("theirs")])));
    expect((await apply(LOGS)).code).toBe(0);
    expect(azure.names("shop")).toEqual(["logs", "theirs"]);
    expect(azure.count("WhatIf")).toBe(2);
  });

  it("does not claim the success of a deployment that replaced ours", async () => {
    const { azure, apply } = await createScene();
    azure.intercept = () => {
      const ours = azure.deployment("shop", "edge");
      if (ours?.tags && ours.properties.provisioningState === "Succeeded")
        azure.deploy("shop", "edge", template([]));
    };
    expect(await apply(LOGS)).toMatchObject({
      outcome: "failed",
      error: { code: "DeploymentReplaced" },
    });
  });

  it("tolerates a record that is missing just after the start", async () => {
    const { azure, apply } = await createScene();
    let misses = 0;
    azure.intercept = () =>
      azure.count("PutDeployment") > 0 && misses++ < 3 && misses > 1
        ? denial("DeploymentNotFound", 404)
        : undefined;
    expect((await apply(LOGS)).outcome).toBe("created");
  });

  it("cancels at the deadline, and says what stays", async () => {
    const { azure, apply } = await createScene();
    azure.cloud.settings.resourceSeconds = 50;
    const result = await apply(THREE, { timeoutMinutes: 1 });
    expect(result).toMatchObject({
      outcome: "timed-out",
      error: { message: expect.stringContaining("logs") },
    });
    expect(azure.deployment("shop", "edge")?.properties.provisioningState).toBe("Canceled");
    expect(azure.names("shop")).toEqual(["logs"]);
  });

  it("leaves a long Retry-After to the state machine", async () => {
    const { azure, world, apply } = await createScene();
    const throttle = { ...denial("TooManyRequests", 429), headers: { "retry-after": "600" } };
    azure.intercept = ({ action }) =>
      action === "PutDeployment" && azure.count(action) === 1 ? throttle : undefined;
    expect((await apply(LOGS)).outcome).toBe("created");
    const index = azure.calls.findIndex(({ status }) => status === 429);
    expect(azure.calls[index + 1]!.at - azure.calls[index]!.at).toBeGreaterThanOrEqual(600_000);
    expect(JSON.stringify(world.history)).toContain('"seconds":600');
  });
});

describe("instances", () => {
  const MACHINES = template([
    network("hub", ["web"]),
    ...machine("front"),
    nested("more", machine("back")),
  ]);

  it("lists each machine's addresses, nested ones too", async () => {
    const { azure, apply, run } = await createScene();
    const { instances } = await apply(MACHINES);
    const id = azure.id("shop", "Microsoft.Network/publicIPAddresses/front-ip");
    const address = azure.cloud.view(id).properties.ipAddress;
    const fqdn = "front.westeurope.cloudapp.azure.com";
    expect(instances).toMatchObject([
      { name: "back", publicIps: [{ name: "back-ip" }] },
      {
        name: "front",
        publicIps: [
          {
            name: "front-ip",
            id,
            address,
            allocationMethod: "Static",
            domainNameLabel: "front",
            fqdn,
          },
        ],
      },
    ]);
    expect((await run("apply")).instances).toEqual(instances);
  });

  it("only warns about a missing interface", async () => {
    const { azure, apply } = await createScene();
    azure.intercept = ({ path }) =>
      path.endsWith("front-nic") ? denial("ResourceNotFound", 404) : undefined;
    expect(await apply(MACHINES)).toMatchObject({
      code: 0,
      outcome: "created",
      instances: [{ publicIps: [{ name: "back-ip" }] }, { name: "front", publicIps: [] }],
      warnings: [expect.stringContaining("front-nic")],
    });
  });
});

describe("a failure", () => {
  const NESTED = template([
    storage("logs"),
    nested("inner", [storage("files"), storage("taken")], { resourceGroup: "data" }),
  ]);
  const message = JSON.stringify({ Code: "NameTaken", Message: "The name is taken." });

  async function failing() {
    const scene = await createScene();
    scene.azure.addGroup("data");
    scene.azure.cloud.settings.pageSize = 1;
    scene.azure.cloud.failures.set("taken", { error: { code: "Conflict", message } });
    return scene;
  }

  it("gives the leaf cause from another group's paged operations, and what was built", async () => {
    const { azure, apply, run } = await failing();
    const result = await apply(NESTED);
    const type = "Microsoft.Storage/storageAccounts";
    const { operationId } = azure.deployment("data", "inner")!.operations[0];
    const target = azure.id("data", `${type}/taken`);
    expect(result).toMatchObject({
      code: 1,
      outcome: "failed",
      changed: true,
      error: { code: "DeploymentFailed" },
    });
    expect(result.error.causes).toEqual([
      {
        path: "edge/inner/taken",
        type,
        code: "NameTaken",
        reason: "The name is taken.",
        operationId,
        statusCode: "BadRequest",
        target,
      },
    ]);
    expect(result.built).toEqual([
      azure.id("data", `${type}/files`),
      azure.id("shop", `${type}/logs`),
    ]);
    azure.cloud.failures.clear();
    expect((await run("apply")).outcome).toBe("updated");
  });

  it("still gives the cause when the other group cannot be read", async () => {
    const { azure, apply } = await failing();
    azure.intercept = ({ path }) => (path.includes("/data/") ? denial() : undefined);
    expect(await apply(NESTED)).toMatchObject({
      error: { causes: [{ path: "edge/inner", code: "NameTaken" }] },
      warnings: [expect.stringContaining("edge/inner")],
    });
  });

  it("does not blame an earlier run's operations for a refused start", async () => {
    const { azure, apply, run } = await failing();
    await apply(NESTED);
    azure.intercept = ({ action }) =>
      action === "PutDeployment" ? denial("DeploymentQuotaExceeded", 409) : undefined;
    const result = await run("apply");
    expect(result).toMatchObject({
      outcome: "failed",
      changed: false,
      error: { code: "DeploymentQuotaExceeded" },
    });
    expect(result.printed).not.toContain("NameTaken");
  });

  it("of what-if is never no changes, and stops an apply", async () => {
    const { azure, declare, run } = await createScene();
    azure.addGroup("shop");
    declare(template([resource("Microsoft.Web/sites", "[nonsense()]")]));
    for (const command of ["plan", "apply"]) {
      expect(await run(command)).toMatchObject({
        code: 1,
        error: { code: "WhatIfFailed", causes: [{ code: "InvalidTemplate" }] },
      });
    }
    expect(azure.count("PutDeployment")).toBe(0);
  });
});

describe("plan and drift", () => {
  it("plans for a missing group without creating it", async () => {
    const { azure, declare, run } = await createScene();
    declare(LOGS);
    const { action, changes } = await run("plan");
    expect(action).toBe("create");
    expect(changes).toMatchObject([
      { path: "resourceGroups/shop" },
      { action: "add", path: "Microsoft.Storage/storageAccounts/logs" },
    ]);
    expect(azure.group("shop")).toBeUndefined();
  });

  it("reports a change by hand but not noise, and deploys nothing", async () => {
    const { azure, apply, run } = await createScene();
    const parameters = { now: { type: "string", defaultValue: "x" } };
    await apply(
      template(
        [
          storage("files"),
          storage("logs", { tier: "Hot", peer: "[reference('files').provisioningState]" }),
        ],
        { parameters },
      ),
    );
    expect(await run("drift")).toMatchObject({ code: 0, drift: "in-sync" });
    azure.cloud.declared(
      azure.id("shop", "Microsoft.Storage/storageAccounts/logs"),
    ).properties.tier = "Cool";
    const drifted = await run("drift");
    expect(drifted).toMatchObject({ code: 4, drift: "drifted" });
    expect(drifted.changes).toMatchObject([
      { properties: [{ path: "properties.tier", before: "Cool", after: "Hot" }] },
    ]);
    expect((await run("apply")).outcome).toBe("unchanged");
    expect(azure.count("PutDeployment")).toBe(1);
  });
});
