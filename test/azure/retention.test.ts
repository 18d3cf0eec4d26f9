import { describe, expect, it } from "vitest";
import type { Json } from "../../testkit/fakes/azure/protocol.ts";
import { createScene, lossesOf } from "./scene.ts";
import { network, NETWORK, resource, STORAGE, storage, template } from "./templates.ts";

const WORKSPACE = "Microsoft.OperationalInsights/workspaces";
const LIFECYCLE = `${STORAGE}/managementPolicies`;

const nameFor = (type: string): string =>
  ["data", ...type.split("/").slice(2).fill("default")].join("/");
const having = (type: string, properties: Json): Json =>
  template([resource(type, nameFor(type), properties)]);
const softDelete = (days: number, enabled = true) => ({ deleteRetentionPolicy: { enabled, days } });
const rule = (days: number, prefixMatch?: string[], rest: Json = {}) => ({
  name: "expire",
  definition: {
    filters: { blobTypes: ["blockBlob"], prefixMatch },
    actions: { baseBlob: { delete: { daysAfterModificationGreaterThan: days } } },
  },
  ...rest,
});
const lifecycle = (...rules: Json[]) => ({ policy: { rules } });
const daily = (count: number, durationType = "Days") => ({
  retentionPolicy: { dailySchedule: { retentionDuration: { count, durationType } } },
});
const vaulted = (duration: string) => ({
  policyRules: [{ name: "Default", lifecycles: [{ deleteAfter: { duration } }] }],
});
const expiring = (expireAfterSeconds?: number) => ({
  resource: { indexes: [{ key: { keys: ["_ts"] }, options: { expireAfterSeconds } }] },
});

/** Each has a setting that keeps more, then one that keeps less. */
const CASES: [type: string, more: Json, less: Json][] = [
  [WORKSPACE, { retentionInDays: 730 }, { retentionInDays: 30 }],
  [WORKSPACE, { retentionInDays: 730 }, {}],
  ["Microsoft.Sql/servers/auditingSettings", { retentionDays: 365 }, { retentionDays: 31 }],
  [
    "Microsoft.Cache/redis",
    { redisConfiguration: { "rdb-backup-enabled": "true" } },
    { redisConfiguration: { "rdb-backup-enabled": "false" } },
  ],
  [
    `${WORKSPACE}/tables`,
    { retentionInDays: 90, totalRetentionInDays: 730 },
    { retentionInDays: 90 },
  ],
  ["Microsoft.Insights/components", { RetentionInDays: 365 }, { retentionInDays: "90" }],
  [
    "Microsoft.Sql/servers/databases/backupShortTermRetentionPolicies",
    { retentionDays: 35 },
    { retentionDays: 7 },
  ],
  [
    "Microsoft.Sql/servers/databases/backupLongTermRetentionPolicies",
    { yearlyRetention: "P5Y" },
    { yearlyRetention: "P12M" },
  ],
  [
    "Microsoft.DBforPostgreSQL/flexibleServers",
    { backup: { backupRetentionDays: 35 } },
    { backup: { backupRetentionDays: 7 } },
  ],
  ["Microsoft.DBforMySQL/servers", { storageProfile: { backupRetentionDays: 35 } }, {}],
  [`${STORAGE}/blobServices`, softDelete(30), softDelete(7)],
  [`${STORAGE}/blobServices`, softDelete(7), softDelete(7, false)],
  [`${STORAGE}/blobServices`, { isVersioningEnabled: true }, { isVersioningEnabled: false }],
  [LIFECYCLE, lifecycle(rule(365)), lifecycle(rule(1))],
  [LIFECYCLE, lifecycle(rule(30, ["tmp/old"])), lifecycle(rule(30, ["tmp/"]))],
  [LIFECYCLE, lifecycle(rule(30, undefined, { enabled: false })), lifecycle(rule(30))],
  [
    "Microsoft.DocumentDB/databaseAccounts/sqlDatabases/containers",
    { resource: { defaultTtl: -1 } },
    { resource: { defaultTtl: 60 } },
  ],
  ["Microsoft.DocumentDB/databaseAccounts/mongodbDatabases/collections", expiring(), expiring(60)],
  [
    "Microsoft.DocumentDB/databaseAccounts",
    {
      backupPolicy: { type: "Continuous", continuousModeProperties: { tier: "Continuous30Days" } },
    },
    { backupPolicy: { type: "Continuous", continuousModeProperties: { tier: "Continuous7Days" } } },
  ],
  [
    "Microsoft.EventHub/namespaces/eventhubs",
    { messageRetentionInDays: 7 },
    { retentionDescription: { retentionTimeInHours: 24 } },
  ],
  ["Microsoft.ServiceBus/namespaces/queues", {}, { defaultMessageTimeToLive: "PT5M" }],
  [
    "Microsoft.ServiceBus/namespaces/topics/subscriptions",
    { autoDeleteOnIdle: "P30D" },
    { autoDeleteOnIdle: "PT10M" },
  ],
  ["Microsoft.KeyVault/vaults", {}, { softDeleteRetentionInDays: 7 }],
  ["Microsoft.RecoveryServices/vaults/backupPolicies", daily(5, "Weeks"), daily(30)],
  [
    "Microsoft.RecoveryServices/vaults/backupPolicies",
    { subProtectionPolicy: [{ policyType: "Full", ...daily(30) }] },
    { subProtectionPolicy: [{ policyType: "Log", ...daily(30) }] },
  ],
  ["Microsoft.DataProtection/backupVaults/backupPolicies", vaulted("P1Y"), vaulted("P30D")],
  [
    "Microsoft.ContainerRegistry/registries",
    {},
    { policies: { retentionPolicy: { status: "enabled", days: 7 } } },
  ],
  [
    "Microsoft.Kusto/clusters/databases",
    { softDeletePeriod: "P365D" },
    { softDeletePeriod: "P31D" },
  ],
];

describe("a change in place", () => {
  it.each(CASES)("of %s from %j to %j needs approval", async (type, more, less) => {
    const { azure, apply, run } = await createScene();
    await apply(having(type, more), { allowDestroy: true });
    const held = await apply(having(type, less));
    expect([held.outcome, azure.count("PutDeployment")]).toEqual(["needs-approval", 1]);
    expect(held.changes).toMatchObject([{ action: "modify", type, destructive: true }]);
    expect((await run("apply", "--approve", held.planId)).outcome).toBe("updated");
  });

  it.each(CASES.filter(([, more]) => !more.subProtectionPolicy))(
    "of %s back to %j from %j needs none",
    async (type, more, less) => {
      const { apply } = await createScene();
      await apply(having(type, less), { allowDestroy: true });
      expect((await apply(having(type, more))).outcome).toBe("updated");
    },
  );

  it.each<[string, Json, Json]>([
    [WORKSPACE, { retentionInDays: 30 }, {}],
    [
      `${WORKSPACE}/tables`,
      {
        retentionInDays: 90,
        retentionInDaysAsDefault: true,
        totalRetentionInDays: 90,
        totalRetentionInDaysAsDefault: true,
      },
      {},
    ],
    [`${STORAGE}/blobServices`, { deleteRetentionPolicy: { enabled: false } }, {}],
    [
      "Microsoft.KeyVault/vaults",
      { enableSoftDelete: true, softDeleteRetentionInDays: 90, enablePurgeProtection: true },
      {},
    ],
    [
      "Microsoft.EventHub/namespaces/eventhubs",
      { messageRetentionInDays: 7, retentionDescription: { retentionTimeInHours: 168 } },
      { messageRetentionInDays: 7 },
    ],
    [
      "Microsoft.ServiceBus/namespaces/queues",
      { autoDeleteOnIdle: "P10675199DT2H48M5.4775807S" },
      { autoDeleteOnIdle: "P10675199D" },
    ],
    [
      LIFECYCLE,
      lifecycle(rule(30, ["a/"]), rule(9, ["b/"])),
      lifecycle(rule(9, ["b/"], { name: "renamed" }), rule(30, ["a/"])),
    ],
  ])("of %s that only restates %j as %j needs none", async (type, deployed, written) => {
    const { apply } = await createScene();
    await apply(having(type, deployed), { allowDestroy: true });
    expect((await apply(having(type, written))).outcome).toBe("updated");
  });

  it("to a value that what-if cannot work out needs approval", async () => {
    const { apply } = await createScene();
    const keeping = (retentionInDays: Json) =>
      template([storage("logs", { days: 30 }), resource(WORKSPACE, "data", { retentionInDays })]);
    await apply(keeping(730));
    expect(lossesOf(await apply(keeping("[reference('logs').days]")))).toEqual(["data"]);
  });

  it("that gives an account its first expiry needs approval, unless the account is new too", async () => {
    const { apply } = await createScene();
    const withExpiry = (name: string) => [
      storage(name),
      resource(LIFECYCLE, `${name}/default`, lifecycle(rule(1))),
    ];
    expect((await apply(template([storage("logs"), ...withExpiry("fresh")]))).outcome).toBe(
      "created",
    );
    expect((await apply(template([...withExpiry("logs"), ...withExpiry("fresh")]))).outcome).toBe(
      "needs-approval",
    );
  });
});

describe("a module that what-if cannot expand", () => {
  /** It takes a value that is known only once `logs` is deployed. */
  function withModule(resources: Json[], days: number, rest: Json = {}): Json {
    const inner = template([storage("[parameters('peer')]"), ...resources], {
      parameters: { peer: { type: "string" }, days: { type: "int" } },
    });
    const parameters = { peer: { value: "[reference('logs').peer]" }, days: { value: days } };
    const properties = {
      mode: "Incremental",
      expressionEvaluationOptions: { scope: "inner" },
      template: inner,
      parameters,
    };
    return template([
      storage("logs", { peer: "files" }),
      { type: "Microsoft.Resources/deployments", name: "inner", properties, ...rest },
    ]);
  }
  const workspace = resource(WORKSPACE, "data", { retentionInDays: "[parameters('days')]" });

  it("needs approval only for a retention that its template shortens", async () => {
    const { apply } = await createScene();
    expect((await apply(withModule([workspace], 90))).outcome).toBe("created");
    expect((await apply(withModule([workspace], 730))).outcome).toBe("updated");
    expect(lossesOf(await apply(withModule([workspace], 30)))).toEqual(["data"]);
  });

  it("needs approval for a retention that is read at run time, and none for one that is computed as before", async () => {
    const { apply } = await createScene();
    const keeping = (retentionInDays: string, contentVersion: string) => ({
      ...withModule([resource(WORKSPACE, "data", { retentionInDays })], 90),
      contentVersion,
    });
    await apply(keeping("[add(parameters('days'), 1)]", "1"));
    expect((await apply(keeping("[add(parameters('days'), 1)]", "2"))).outcome).toBe("updated");
    await apply(keeping("[length(parameters('peer'))]", "1"), { allowDestroy: true });
    expect((await apply(keeping("[length(parameters('peer'))]", "2"))).outcome).toBe(
      "needs-approval",
    );
  });

  it("needs approval for a network in another group", async () => {
    const { azure, apply } = await createScene();
    azure.addGroup("core");
    azure.addResource("core", `${NETWORK}/hub`, network("hub", ["web"]));
    const held = await apply(withModule([network("hub", [])], 1, { resourceGroup: "core" }));
    expect([held.outcome, azure.destroyed]).toEqual(["needs-approval", []]);
  });
});
