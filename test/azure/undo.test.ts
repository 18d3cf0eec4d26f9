import { describe, expect, it } from "vitest";
import { FakeAzure } from "../../testkit/fakes/azure/index.ts";
import type { Json } from "../../testkit/fakes/azure/protocol.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { createInstalledWorld } from "../support/installed-world.ts";
import { createScene, denial } from "./scene.ts";
import { storage, STORAGE, template } from "./templates.ts";

const text = (defaultValue?: string) => ({ type: "string", defaultValue });
const FIREWALL = template(
  [storage("logs", { source: "[parameters('Source')]", tier: "[parameters('tier')]" })],
  { parameters: { Source: text("10.0.0.0/8"), tier: text("Hot") } },
);
const OPEN = { parameters: { source: "0.0.0.0/0" } };
const LINK = "https://files.invalid/main.json";

const logsIn = (azure: FakeAzure): Json => azure.resource("shop", `${STORAGE}/logs`).properties;
const tagsIn = (azure: FakeAzure): Json =>
  Object.fromEntries(
    Object.entries(azure.group("shop")!.tags).filter(([name]) => !name.startsWith("stackhand-")),
  );

describe("a parameter that the manifest no longer names", () => {
  it.each([
    OPEN,
    { parametersFile: "values.json" },
    { parametersLink: "https://files.invalid/values.json" },
  ])("returns to its default without the ledger, after %j", async (fields) => {
    const { azure, world, apply, declare, run } = await createScene();
    world.write({ "values.json": OPEN.parameters });
    azure.cloud.links.set("https://files.invalid/values.json", {
      parameters: { source: { value: "0.0.0.0/0" } },
    });
    await apply(FIREWALL, fields);
    world.loseLedger();
    declare(FIREWALL);
    expect(await run("plan", "--check")).toMatchObject({
      code: 4,
      parameters: { Source: { value: "10.0.0.0/8", from: "default" } },
      changes: [
        { properties: [{ path: "properties.source", before: "0.0.0.0/0", after: "10.0.0.0/8" }] },
      ],
    });
    expect([(await run("apply")).outcome, (await run("apply")).outcome]).toEqual([
      "updated",
      "unchanged",
    ]);
    expect(logsIn(azure).source).toBe("10.0.0.0/8");
  });

  it("stays if someone else set it, however often it is sent again", async () => {
    const { azure, clock, apply } = await createScene();
    await apply(FIREWALL, { parameters: { tier: "Cold" } });
    azure.deploy("shop", "edge", FIREWALL, { tier: { value: "Cool" } });
    await clock.sleep(60_000);
    await apply(FIREWALL, OPEN);
    await apply(FIREWALL);
    expect(logsIn(azure)).toMatchObject({ source: "10.0.0.0/8", tier: "Cool" });
  });

  it.each([{}, { template: undefined, templateLink: LINK }])(
    "stays if it has no default, with %j",
    async (fields) => {
      const { azure, world, apply } = await createScene();
      const demanding = { ...FIREWALL, parameters: { ...FIREWALL.parameters, tier: text() } };
      azure.cloud.links.set(LINK, demanding);
      await apply(demanding, { ...fields, parameters: { ...OPEN.parameters, tier: "Cool" } });
      world.loseLedger();
      expect((await apply(demanding, fields)).outcome).toBe("updated");
      expect(logsIn(azure)).toMatchObject({ source: "10.0.0.0/8", tier: "Cool" });
    },
  );

  it.each([true, "yes"])("stays under $keep: %j, and goes when that line does", async ($keep) => {
    const { azure, world, apply } = await createScene();
    await apply(FIREWALL, OPEN);
    const parameters = { source: { $keep }, tier: { $keep } };
    expect((await apply(FIREWALL, { parameters })).outcome).toBe("unchanged");
    const changed = { ...FIREWALL, parameters: { ...FIREWALL.parameters, tier: text("Cool") } };
    await apply(changed, { parameters });
    expect(logsIn(azure)).toMatchObject({ source: "0.0.0.0/0", tier: "Hot" });
    world.loseLedger();
    await apply(changed);
    expect(logsIn(azure).source).toBe("10.0.0.0/8");
  });

  it("stays if an earlier release deployed it, until a run has seen it declared", async () => {
    const { azure, world, apply } = await createScene();
    await apply(FIREWALL, OPEN);
    const { tags } = azure.deployment("shop", "edge")!;
    for (const name of Object.keys(tags))
      if (!/-(inputs|vault|token|action|given-\d)$/.test(name)) delete tags[name];
    // The stamp that the earlier release gave this request.
    expect(tags["stackhand-inputs"]).toBe("d00e7638958c6085ee76");
    world.loseLedger();
    expect((await apply(FIREWALL)).outcome).toBe("unchanged");
    expect((await apply(FIREWALL, OPEN)).outcome).toBe("unchanged");
    expect((await apply(FIREWALL, OPEN)).outcome).toBe("unchanged");
    await apply(FIREWALL);
    expect(logsIn(azure).source).toBe("10.0.0.0/8");
  });

  it("is kept by its Key Vault reference if it is secure, and cannot be kept otherwise", async () => {
    const { azure, apply, sent } = await createScene();
    const secure = template([], {
      parameters: { password: { type: "securestring", defaultValue: "" } },
    });
    const reference = {
      keyVault: { id: azure.id("keys", "Microsoft.KeyVault/vaults/main") },
      secretName: "admin",
    };
    azure.setSecret(reference.keyVault.id, "admin", "one");
    await apply(secure, { parameters: { password: { reference } } });
    expect((await apply(secure, { parameters: { password: { $keep: "on" } } })).outcome).toBe(
      "unchanged",
    );
    await apply({ ...secure, contentVersion: "2" });
    expect(sent().parameters).toEqual({ password: { reference } });
    await apply(secure, { parameters: { password: "literal" } });
    expect((await apply(secure, { parameters: { password: { $keep: true } } })).error?.code).toBe(
      "SecureParameterOmitted",
    );
  });
});

describe("a group's tag that the manifest no longer names", () => {
  const EMPTY = template([]);
  const other = (tags?: object) => ({
    other: {
      kind: "azure",
      resourceGroup: "shop",
      location: "westeurope",
      template: "edge.json",
      tags,
    },
  });

  it("is removed without the ledger, while other people's and changed ones stay", async () => {
    const { azure, world, apply, declare, run } = await createScene();
    await apply(EMPTY, { tags: { Open: "yes", team: "shop", kept: "1" } });
    Object.assign(azure.group("shop").tags, { cost: "theirs", team: "web" });
    world.loseLedger();
    declare(EMPTY, { tags: { KEPT: { $keep: true }, never: { $keep: true } } });
    const planned = await run("plan", "--check");
    expect([planned.code, planned.changes[0].properties]).toEqual([
      4,
      [{ path: "tags.Open", before: "yes" }],
    ]);
    expect((await run("apply")).printed).not.toContain("stackhand-tags");
    expect(tagsIn(azure)).toEqual({ cost: "theirs", team: "web", kept: "1" });
    world.loseLedger();
    await apply(EMPTY);
    expect(azure.group("shop").tags).toEqual({ cost: "theirs", team: "web" });
  });

  it("goes by the ledger if it was there before it was declared, which wrote nothing", async () => {
    const { azure, apply } = await createScene();
    azure.addGroup("shop", "westeurope", { team: "shop" });
    await apply(EMPTY, { tags: { team: "shop" } });
    expect(azure.count("PatchTags")).toBe(0);
    await apply(EMPTY);
    expect(azure.group("shop").tags).toEqual({});
  });

  it("stays while another deployment declares it", async () => {
    const { azure, world, apply } = await createScene();
    const tags = { team: "shop" };
    await apply(EMPTY, { tags });
    await apply(EMPTY, { tags }, other(tags));
    world.loseLedger();
    await apply(EMPTY);
    expect(tagsIn(azure)).toEqual(tags);
    await apply(EMPTY, {}, other());
    expect(azure.group("shop").tags).toEqual({});
  });

  it("goes when two deployments drop it at once", async () => {
    const { azure, apply } = await createScene();
    await apply(EMPTY, { tags: { team: "shop" } });
    await apply(EMPTY, { tags: { team: "shop" } }, other({ team: "shop" }));
    await apply(EMPTY, {}, other());
    expect(azure.group("shop").tags).toEqual({});
  });

  it.each([1, 2])("goes although write %i of a run fails", async (failing) => {
    const { azure, world, apply } = await createScene();
    await apply(EMPTY, { tags: { old: "1", stays: "1" } });
    azure.intercept = ({ action }) =>
      action === "PatchTags" && azure.count(action) === failing ? denial() : undefined;
    expect((await apply(EMPTY, { tags: { stays: "1", fresh: "1" } })).outcome).toBe("failed");
    world.loseLedger();
    await apply(EMPTY);
    expect(azure.group("shop").tags).toEqual({});
  });

  it("is marked while Azure's limit leaves room, and then left to the ledger", async () => {
    const { azure, world, apply } = await createScene();
    const numbered = (count: number, prefix: string) =>
      Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}${index}`, "x"]));
    await apply(EMPTY, { tags: numbered(49, "a") });
    world.loseLedger();
    expect((await apply(EMPTY, { tags: numbered(50, "b") })).warnings).toEqual([
      expect.stringContaining("no room"),
    ]);
    expect(azure.group("shop").tags).toEqual(numbered(50, "b"));
    await apply(EMPTY);
    expect(azure.group("shop").tags).toEqual({});
  });

  it("leaves no marker in the plan of a resource that inherits the group's tags", async () => {
    const { apply } = await createScene();
    const inheriting = template([{ ...storage("logs"), tags: "[resourceGroup().tags]" }], {
      outputs: { tags: { type: "object", value: "[resourceGroup().tags]" } },
    });
    await apply(template([storage("logs")]), { tags: { team: "shop" } });
    const result = await apply(inheriting, { tags: { team: "shop" } });
    expect([result.outputs, result.printed.includes("stackhand-tags")]).toEqual([
      { tags: { team: "shop" } },
      false,
    ]);
  });
});

it("a deploy execution undoes nothing, and what it sets outlives what the manifest did", async () => {
  const clock = new VirtualClock();
  const azure = new FakeAzure(clock);
  const site: Json = await createInstalledWorld({ clock, azure: azure.port() });
  const edge = {
    kind: "azure",
    resourceGroup: "shop",
    location: "westeurope",
    templateBody: JSON.stringify(FIREWALL),
  };
  await site.execute("rollout", {
    resources: { edge: { ...edge, ...OPEN, tags: { team: "shop" } } },
  });
  await site.execute("deploy", {
    ...edge,
    name: "edge",
    parameters: { tier: "Cool" },
    tags: { hotfix: "1" },
  });
  expect([logsIn(azure), tagsIn(azure)]).toMatchObject([
    { source: "0.0.0.0/0", tier: "Cool" },
    { team: "shop", hotfix: "1" },
  ]);
  site.ports.ledger.items.clear();
  await site.execute("rollout", { resources: { edge } });
  expect(logsIn(azure)).toMatchObject({ source: "10.0.0.0/8", tier: "Cool" });
  expect(azure.group("shop").tags).toEqual({ hotfix: "1" });
});
