import { describe, expect, it } from "vitest";
import { createScene } from "./scene.ts";
import { nested, network, NETWORK, resource, STORAGE, storage, template } from "./templates.ts";

const VAULT = "Microsoft.KeyVault/vaults";
const IDENTITY = "Microsoft.ManagedIdentity/userAssignedIdentities";
const LINK = "https://templates.invalid/inner.json";
const READER = {
  objectId: `[reference(resourceId('${IDENTITY}', concat('app', uniqueString('a'))), '2023-01-31').principalId]`,
  permissions: { secrets: ["get"] },
};
const ADMIN = { objectId: "admin", permissions: { secrets: ["all"] } };
const vaultWith = (accessPolicies) =>
  template([
    resource(IDENTITY, "[concat('app', uniqueString('a'))]"),
    resource(VAULT, "keys", { accessPolicies }),
  ]);
const LINKING = template([
  nested("inner", [], { properties: { mode: "Incremental", templateLink: { uri: LINK } } }),
]);
const live = (azure, path) => azure.cloud.resources.get(azure.id("shop", path).toLowerCase());

describe("a list item that uses reference()", () => {
  it.each([
    ["left alone", () => undefined, "in-sync"],
    ["moved", (list) => list.reverse(), "in-sync"],
    ["removed", (list) => list.pop(), "drifted"],
    ["given more rights", (list) => list[1].permissions.secrets.push("set"), "drifted"],
    ["joined by another", (list) => list.push({ ...list[1], objectId: "other" }), "drifted"],
    ["given to someone else", (list) => (list[1].objectId = "other"), "unknown"],
  ])("and is %s by hand is seen for what it is", async (_, meddle, verdict) => {
    const { azure, apply, run } = await createScene();
    await apply(vaultWith([ADMIN, READER]));
    meddle(live(azure, `${VAULT}/keys`).properties.accessPolicies);
    expect((await run("drift")).drift).toBe(verdict);
  });

  it("is deployed when a linked template gains it", async () => {
    const { azure, apply, run } = await createScene();
    azure.cloud.links.set(LINK, vaultWith([ADMIN]));
    await apply(LINKING);
    azure.cloud.links.set(LINK, vaultWith([ADMIN, READER]));
    expect([(await run("apply")).outcome, (await run("apply")).outcome]).toEqual([
      "updated",
      "unchanged",
    ]);
    expect(live(azure, `${VAULT}/keys`).properties.accessPolicies).toHaveLength(2);
  });
});

describe("drift", () => {
  const KEYED = template([
    storage("logs", { key: "[listKeys('other', '2024-01-01').keys[0].value]" }),
  ]);

  it("is unknown, and names the property, where a value cannot be worked out", async () => {
    const { apply, run } = await createScene();
    await apply(KEYED);
    const result = await run("drift");
    expect([result.drift, result.error.message]).toEqual([
      "unknown",
      expect.stringContaining("properties.key"),
    ]);
    expect(result.printed).not.toContain("fake-key");
  });

  it("compares a secure parameter with what Azure shows of it", async () => {
    const { azure, apply, run } = await createScene();
    const parameters = { key: { type: "securestring" } };
    await apply(template([storage("logs", { key: "[parameters('key')]" })], { parameters }), {
      parameters: { key: "first-value" },
    });
    expect((await run("drift")).drift).toBe("in-sync");
    live(azure, `${STORAGE}/logs`).properties.key = "second-value";
    expect((await run("drift")).drift).toBe("unknown");
    delete live(azure, `${STORAGE}/logs`).properties.key;
    expect(await run("drift")).toMatchObject({
      drift: "in-sync",
      warnings: [expect.stringContaining("properties.key")],
    });
  });

  it("leaves out Azure's defaults, but not a tag or a list that someone added", async () => {
    const { azure, apply, run } = await createScene();
    await apply(template([network("hub", ["web"]), storage("logs")]));
    expect((await run("drift")).drift).toBe("in-sync");
    live(azure, `${NETWORK}/hub`).tags = { owner: "me" };
    live(azure, `${STORAGE}/logs`).properties.networkAcls = { ipRules: [{ value: "192.0.2.1" }] };
    expect((await run("drift")).changes).toMatchObject([
      { properties: [{ path: "tags.owner" }] },
      { properties: [{ path: "properties.networkAcls" }] },
    ]);
  });

  it.each([
    [["tags.owner", "properties.key"], "in-sync"],
    [[`${STORAGE}/logs`], "in-sync"],
    [["logs:tags", `${STORAGE}:properties`], "in-sync"],
    [["tags"], "unknown"],
    [["files:tags", "properties.key", "tags.own"], "drifted"],
  ])("with ignoreDrift: %j is %s", async (ignoreDrift, verdict) => {
    const { azure, apply, run } = await createScene();
    await apply(KEYED);
    live(azure, `${STORAGE}/logs`).tags = { owner: "me" };
    expect((await apply(undefined, { ignoreDrift })).outcome).toBe("unchanged");
    expect((await run("drift")).drift).toBe(verdict);
  });
});

describe("a linked template", () => {
  const noisy = (rest) =>
    template([
      network("hub", ["web"]),
      storage("logs", { key: "[listKeys('a', '1').keys[0].value]", ...rest }),
    ]);

  it("is not deployed again for Azure's defaults or its own expressions, without the ledger", async () => {
    const { azure, world, apply, run } = await createScene();
    azure.cloud.links.set(LINK, noisy());
    await apply(LINKING);
    world.loseLedger();
    expect([(await run("apply")).outcome, azure.count("PutDeployment")]).toEqual(["unchanged", 1]);
  });

  it.each([{}, { tier: "Hot", key: "[listKeys('b', '1').keys[0].value]" }])(
    "is deployed when it drops a property or changes an expression: %j",
    async (rest) => {
      const { azure, apply, run } = await createScene();
      azure.cloud.links.set(LINK, noisy({ tier: "Hot" }));
      await apply(LINKING);
      azure.cloud.links.set(LINK, noisy(rest));
      expect((await run("apply")).outcome).toBe("updated");
    },
  );
});

describe("a list of plain values that the template omits", () => {
  it.each([[[ADMIN]], [[ADMIN, READER]]])(
    "is drift inside an access policy: %#",
    async (policies) => {
      const { azure, apply, run } = await createScene();
      await apply(vaultWith(policies));
      live(azure, `${VAULT}/keys`).properties.accessPolicies[0].permissions.keys = ["all", "purge"];
      expect((await run("drift")).drift).toBe("drifted");
    },
  );

  it.each([
    [{ dhcpOptions: { dnsServers: ["192.0.2.1"] } }, "drifted"],
    [{ dhcpOptions: { dnsServers: [] } }, "in-sync"],
    [{ networkProfile: { ipFamilies: ["IPv4"] } }, "in-sync"],
  ])("such as %j is %s", async (added, verdict) => {
    const { azure, apply, run } = await createScene();
    await apply(template([network("hub")]));
    Object.assign(live(azure, `${NETWORK}/hub`).properties, added);
    expect((await run("drift")).drift).toBe(verdict);
  });
});
