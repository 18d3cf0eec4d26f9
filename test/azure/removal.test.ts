import { describe, expect, it } from "vitest";
import { createScene, denial, lossesOf } from "./scene.ts";
import {
  lock,
  MACHINE,
  machineWithDisks,
  nested,
  network,
  NETWORK,
  resource,
  STORAGE,
  storage,
  template,
} from "./templates.ts";

const ABSENT = { state: "absent", allowDestroy: true };
const LOGS = template([storage("logs")]);
const VAULT = "Microsoft.KeyVault/vaults";
const REFUSED = { error: { code: "No", message: "No." } };

describe("what goes with a resource", () => {
  it.each([
    ["state: absent", undefined, { state: "absent" }],
    ["complete mode", template([]), { mode: "complete" }],
  ])("is listed and guarded for a machine's disks, with %s", async (_, next, fields) => {
    const { azure, apply, run } = await createScene();
    await apply(template([machineWithDisks()]));
    const held = await apply(next, { ...fields, allowDestroy: ["vm", "kept"] });
    expect([held.outcome, azure.destroyed]).toEqual(["needs-approval", []]);
    expect(lossesOf(held)).toEqual(expect.arrayContaining(["vm", "boot", "data"]));
    await run("apply", "--approve", held.planId);
    expect(azure.destroyed.map((id) => id.split("/").at(-1)).toSorted()).toEqual(
      lossesOf(held).toSorted(),
    );
  });

  it("is followed from a machine through its interface to an address in another group", async () => {
    const { azure, apply } = await createScene();
    azure.addGroup("core");
    const [nic, ip] = ["networkInterfaces/nic", "publicIPAddresses/ip"].map(
      (path) => `Microsoft.Network/${path}`,
    );
    const goes = (path) => ({ id: azure.id("core", path), properties: { deleteOption: "Delete" } });
    azure.addResource("core", ip);
    const ipConfigurations = [{ properties: { publicIPAddress: goes(ip) } }];
    azure.addResource("core", nic, { properties: { ipConfigurations } });
    await apply(
      template([resource(MACHINE, "vm", { networkProfile: { networkInterfaces: [goes(nic)] } })]),
    );
    const held = await apply(undefined, { state: "absent", deleteGroup: true });
    expect(lossesOf(held).toSorted()).toEqual(["ip", "nic", "vm"]);
  });

  it.each([{}, { deleteGroup: true }])(
    "is a cluster's node group and all in it, with %j",
    async (fields) => {
      const { azure, apply } = await createScene();
      await apply(template([resource("Microsoft.ContainerService/managedClusters", "aks")]));
      azure.addResource("MC_shop_aks_westeurope", "Microsoft.Compute/disks/volume");
      const held = await apply(undefined, { state: "absent", allowDestroy: ["aks"], ...fields });
      expect([held.outcome, azure.destroyed]).toEqual(["needs-approval", []]);
      expect(lossesOf(held).toSorted()).toEqual(["MC_shop_aks_westeurope", "aks", "volume"]);
    },
  );

  it("needs approval when it is attached after the plan", async () => {
    const { azure, apply, before } = await createScene();
    await apply(template([resource(MACHINE, "vm")]));
    azure.intercept = ({ action }) => {
      if (action === "ListResources")
        before("GetDeployment", () =>
          azure.addResource("shop", `${MACHINE}/vm`, machineWithDisks()),
        );
    };
    const held = await apply(undefined, { state: "absent", allowDestroy: ["vm"] });
    expect([held.outcome, azure.destroyed]).toEqual(["needs-approval", []]);
  });

  it("cannot be retained while that resource goes", async () => {
    const { azure, apply } = await createScene();
    await apply(template([machineWithDisks()]));
    const result = await apply(undefined, { ...ABSENT, retainResources: ["data"] });
    expect([result.error.code, azure.destroyed]).toEqual(["CannotRetain", []]);
  });
});

describe("another record that lists our resource", () => {
  it("is no owner when it is our own module's under its old name", async () => {
    const { azure, world, apply } = await createScene();
    await apply(template([nested("first", [storage("logs")])]));
    await apply(template([nested("second", [storage("logs")])]));
    await apply(template([nested("second", [storage("logs"), storage("files")])]));
    world.loseLedger();
    expect((await apply(undefined, ABSENT)).outcome).toBe("deleted");
    expect([azure.names("shop"), azure.cloud.deployments.size]).toEqual([[], 0]);
  });

  it("is still known as our module's after many deployments", async () => {
    const { azure, apply } = await createScene();
    Object.assign(azure.cloud.settings, { resourceSeconds: 0, whatIfSeconds: 0 });
    for (let round = 0; round < 70; round++)
      await apply(
        template([nested(round === 0 ? "first" : "second", [storage("logs", { round })])]),
      );
    expect([(await apply(undefined, ABSENT)).outcome, azure.names("shop")]).toEqual([
      "deleted",
      [],
    ]);
  });

  it("is no owner when it is a policy's", async () => {
    const { azure, clock, apply } = await createScene();
    await apply(LOGS);
    const setting = resource(
      "Microsoft.Insights/diagnosticSettings",
      "audit",
      {},
      { scope: `${STORAGE}/logs` },
    );
    azure.deploy("shop", "PolicyDeployment_1234567890", template([setting]));
    await clock.sleep(60_000);
    expect([(await apply(undefined, ABSENT)).outcome, azure.names("shop")]).toEqual([
      "deleted",
      [],
    ]);
  });

  async function afterAnotherTool() {
    const scene = await createScene();
    scene.azure.addGroup("shop");
    scene.azure.deploy("shop", "azuredeploy", LOGS);
    await scene.clock.sleep(60_000);
    await scene.apply(template([storage("logs"), storage("files")]));
    return scene;
  }

  it("stops the deletion when it is another tool's, and our record stays", async () => {
    const { azure, apply, run } = await afterAnotherTool();
    expect(await apply(undefined, ABSENT)).toMatchObject({
      outcome: "failed",
      changed: false,
      error: { code: "OwnerUnclear", message: expect.stringContaining("azuredeploy") },
    });
    expect(azure.destroyed).toEqual([]);
    azure.cloud.deployments.delete(azure.deployment("shop", "azuredeploy").id.toLowerCase());
    expect([(await run("apply")).outcome, azure.names("shop")]).toEqual(["deleted", []]);
  });

  it("lets the rest go once the resource is retained", async () => {
    const { azure, apply } = await afterAnotherTool();
    const result = await apply(undefined, { ...ABSENT, retainResources: ["logs"] });
    expect([result.outcome, azure.names("shop")]).toEqual(["deleted", ["logs"]]);
  });

  it("stops the deletion when it is an older one of ours, which may have left the manifest", async () => {
    const { azure, apply } = await createScene();
    await apply(LOGS, { name: "old" });
    await apply(LOGS);
    expect([(await apply(undefined, ABSENT)).error?.code, azure.destroyed]).toEqual([
      "OwnerUnclear",
      [],
    ]);
  });

  it("stops the deletion for a part that it lists, for as long as that part exists", async () => {
    const { azure, clock, apply, run } = await createScene();
    await apply(template([network("hub")]));
    azure.deploy("shop", "other", template([resource(`${NETWORK}/subnets`, "hub/theirs")]));
    await clock.sleep(60_000);
    expect((await apply(undefined, ABSENT)).error?.code).toBe("OwnerUnclear");
    azure.cloud.destroy(azure.id("shop", `${NETWORK}/hub/subnets/theirs`));
    expect([(await run("apply")).outcome, azure.names("shop")]).toEqual(["deleted", []]);
  });
});

describe("a removal", () => {
  it.each([
    [`${VAULT}/secrets`, "keys/password", `${VAULT}/keys`],
    [`${VAULT}/accessPolicies`, "keys/add", `${VAULT}/keys`],
    [`${STORAGE}/blobServices`, "theirs/default", `${STORAGE}/theirs`],
  ])("names a %s that Azure cannot delete, and deletes the rest", async (type, name, parent) => {
    const { azure, apply } = await createScene();
    azure.addGroup("shop");
    azure.addResource("shop", parent);
    await apply(template([storage("logs"), resource(type, name)]));
    const result = await apply(undefined, ABSENT);
    expect(result).toMatchObject({
      outcome: "deleted",
      warnings: [expect.stringContaining(`${name.split("/")[1]} is left in place`)],
    });
    expect(azure.destroyed).toEqual([azure.id("shop", `${STORAGE}/logs`)]);
  });

  it("deletes a child that cannot be read", async () => {
    const { azure, apply } = await createScene();
    azure.addGroup("shop");
    azure.addResource("shop", `${NETWORK}/hub`);
    await apply(template([resource(`${NETWORK}/subnets`, "hub/web")]));
    azure.intercept = ({ action }) =>
      action === "GetResource" ? denial("MethodNotAllowed", 405) : undefined;
    expect([(await apply(undefined, ABSENT)).outcome, azure.names("shop")]).toEqual([
      "deleted",
      ["hub"],
    ]);
  });

  it.each([
    [`${STORAGE}/logs`, {}],
    [undefined, {}],
    [`${STORAGE}/logs`, { deleteGroup: true }],
  ])(
    "takes the template's own lock on %s first, after approval, with %j",
    async (scope, fields) => {
      const { azure, apply, run } = await createScene();
      await apply(template([storage("logs"), lock("keep", scope)]));
      const held = await apply(undefined, { state: "absent", allowDestroy: ["logs"], ...fields });
      expect(lossesOf(held).toSorted()).toEqual(["keep", "logs"]);
      expect((await run("apply", "--approve", held.planId)).outcome).toBe("deleted");
      expect(azure.names("shop")).toEqual([]);
    },
  );

  it("waits for a lock that it has removed to lose its effect", async () => {
    const { azure, apply } = await createScene();
    await apply(template([storage("logs"), lock("keep")]));
    let refusals = 2;
    azure.intercept = ({ action, path }) =>
      action === "DeleteResource" && path.endsWith("/logs") && refusals-- > 0
        ? denial("ScopeLocked", 409)
        : undefined;
    expect([(await apply(undefined, ABSENT)).outcome, azure.names("shop")]).toEqual([
      "deleted",
      [],
    ]);
  });

  it("of a failed deployment takes what it built, in its modules too", async () => {
    const { azure, apply } = await createScene();
    azure.cloud.failures.set("broken", REFUSED);
    await apply(
      template([storage("logs"), nested("inner", [storage("files"), storage("broken")])]),
    );
    azure.addResource("shop", `${STORAGE}/theirs`);
    expect([(await apply(undefined, ABSENT)).outcome, azure.names("shop")]).toEqual([
      "deleted",
      ["theirs"],
    ]);
  });

  it("of a failed deployment stops at someone's resource that it could not write", async () => {
    const { azure, apply } = await createScene();
    azure.addGroup("shop");
    azure.addResource("shop", `${STORAGE}/theirs`);
    azure.addResource("shop", `${STORAGE}/half`, { properties: { provisioningState: "Failed" } });
    for (const name of ["theirs", "half"]) azure.cloud.failures.set(name, REFUSED);
    for (const round of [1, 2])
      await apply(template([storage("theirs"), storage("half", { round })]));
    expect([(await apply(undefined, ABSENT)).error?.code, azure.destroyed]).toEqual([
      "OwnerUnclear",
      [],
    ]);
    await apply(undefined, { ...ABSENT, retainResources: ["theirs"] });
    expect(azure.names("shop")).toEqual(["theirs"]);
  });

  it("keeps the parts of a retained resource, and refuses a name that it does not know", async () => {
    const { azure, apply } = await createScene();
    await apply(
      template([
        storage("logs"),
        resource(`${STORAGE}/blobServices/containers`, "logs/default/old"),
        storage("files"),
      ]),
    );
    expect((await apply(undefined, { ...ABSENT, retainResources: ["lgos"] })).error?.code).toBe(
      "CannotRetain",
    );
    await apply(undefined, { ...ABSENT, retainResources: ["logs"] });
    expect(azure.names("shop")).toEqual(["logs", "old"]);
  });

  async function afterFailedUpdates() {
    const scene = await createScene();
    const both = (round) =>
      template([storage("first", { round }), { ...storage("second"), dependsOn: ["first"] }]);
    await scene.apply(both(0));
    scene.azure.cloud.failures.set("first", REFUSED);
    for (const round of [1, 2]) expect((await scene.apply(both(round))).outcome).toBe("failed");
    scene.world.loseLedger();
    return scene;
  }

  it("after failed updates takes what they never reached", async () => {
    const { azure, apply } = await afterFailedUpdates();
    azure.addResource("shop", `${STORAGE}/theirs`);
    expect([(await apply(undefined, ABSENT)).outcome, azure.names("shop")]).toEqual([
      "deleted",
      ["theirs"],
    ]);
  });

  it("after another tool's failed update stops at what that may have missed", async () => {
    const { azure, apply } = await afterFailedUpdates();
    azure.deployment("shop", "edge").tags = undefined;
    azure.cloud.destroy(azure.id("shop", `${STORAGE}/first`));
    expect((await apply(undefined, ABSENT)).error).toMatchObject({
      code: "OwnerUnclear",
      message: expect.stringContaining("second"),
    });
    const result = await apply(undefined, { ...ABSENT, retainResources: ["second"] });
    expect([result.outcome, azure.names("shop")]).toEqual(["deleted", ["second"]]);
  });
});
