import { canonical, isMap } from "../../core/basics/digest.ts";
import { same } from "./ids.ts";
import {
  amount,
  amountOf,
  at,
  expiry,
  FOREVER,
  inEach,
  itemsAt,
  lessOf,
  protection,
  shorter,
  type Measure,
  type Rule,
} from "./retention-rules.ts";

// The changes in place that make a data service keep less. A setting that a template omits counts
// at Azure's default, because a deployment resets it. So a default that what-if shows as removed
// loses nothing, while taking out a longer time does.

const WORKSPACE_DAYS = 30;

/**
 * A table keeps data for the longer of its two times, and follows its workspace where it gives
 * neither.
 */
const tableKeepsLess: Rule = (before, after) => {
  const keys = ["retentionInDays", "totalRetentionInDays"];
  const timesOf = (table: unknown): number[] =>
    keys.map((key) => amount(key, -1)(table)!).filter((days) => days !== -1);
  const followed = keys.every((key) => at(before, `${key}AsDefault`) === true);
  if (followed && timesOf(after).length === 0) return false;
  return lessOf((table) =>
    timesOf(table).length > 0 ? Math.max(...timesOf(table)) : WORKSPACE_DAYS,
  )(before, after);
};

/** Azure shows both of these, and a template gives either. */
const hubHours: Measure = (hub) => {
  const days = amount("messageRetentionInDays")(hub);
  return amount("retentionDescription.retentionTimeInHours", days && days * 24, [-1])(hub);
};

interface Deletion {
  /** What is deleted, and which age counts. */
  condition: string;
  days: number;
  filters: unknown;
}

function deletionsIn(properties: unknown): Deletion[] {
  const rules = itemsAt(properties, "policy.rules").filter(
    (rule) => amount("enabled", 1)(rule) !== 0,
  );
  return rules.flatMap((rule) =>
    ["baseBlob", "snapshot", "version"].flatMap((blobs) => {
      const action = at(rule, `definition.actions.${blobs}.delete`) ?? {};
      const ages = Object.entries(isMap(action) ? action : { unknown: action }).filter(
        ([, days]) => days !== null,
      );
      const filters = at(rule, "definition.filters");
      return ages.map(([age, days]) => ({
        condition: `${blobs} ${age}`,
        days: amountOf(days),
        filters,
      }));
    }),
  );
}

/** Whether all that the second would delete, the first deletes already. */
function covers(old: Deletion, fresh: Deletion): boolean {
  const lists = (key: string): [string[], string[]] => {
    const textsOf = ({ filters }: Deletion): string[] =>
      itemsAt(filters, key).map((item) => (typeof item === "string" ? item : canonical(item)));
    return [textsOf(old), textsOf(fresh)];
  };
  const [[oldPrefixes, prefixes], [oldTypes, types], [oldTags, tags]] = [
    lists("prefixMatch"),
    lists("blobTypes"),
    lists("blobIndexMatch"),
  ];
  const isInside = (prefix: string): boolean =>
    oldPrefixes.some((outer) => prefix.startsWith(outer));
  return (
    same(old.condition, fresh.condition) &&
    old.days <= fresh.days &&
    (oldPrefixes.length === 0 || (prefixes.length > 0 && prefixes.every(isInside))) &&
    types.every((type) => oldTypes.some((other) => same(other, type))) &&
    oldTags.every((tag) => tags.includes(tag))
  );
}

const deletesMore: Rule = (before, after) =>
  deletionsIn(after).some((fresh) => !deletionsIn(before).some((old) => covers(old, fresh)));

const BACKUP_TIMES = [
  "",
  "dailySchedule.",
  "weeklySchedule.",
  "monthlySchedule.",
  "yearlySchedule.",
].map((schedule) => lessOf(amount(`retentionPolicy.${schedule}retentionDuration`, 0)));
const backupsKeptLess: Rule = (before, after) => BACKUP_TIMES.some((rule) => rule(before, after));

/**
 * The types, in lower case and without `microsoft.`, and their rules by the property that a plan
 * names.
 */
const TABLE: [types: RegExp, rules: Record<string, Rule>][] = [
  [/^operationalinsights\/workspaces$/, shorter("retentionInDays", WORKSPACE_DAYS)],
  [/^operationalinsights\/workspaces\/tables$/, { totalRetentionInDays: tableKeepsLess }],
  [/^insights\/components$/, shorter("RetentionInDays", 90)],
  [/^network\/networkwatchers\/flowlogs$/, expiry("retentionPolicy", "enabled", FOREVER, [0])],
  [/^kusto\/clusters\/databases$/, shorter("softDeletePeriod", FOREVER)],
  [/^sql\/\w+\/databases\/backupshorttermretentionpolicies$/, shorter("retentionDays", 7)],
  [
    /^sql\/\w+\/databases\/backuplongtermretentionpolicies$/,
    {
      ...shorter("weeklyRetention", 0),
      ...shorter("monthlyRetention", 0),
      ...shorter("yearlyRetention", 0),
    },
  ],
  [
    /^dbfor(postgresql|mysql|mariadb)\/(flexible)?servers$/,
    {
      ...shorter("backup.backupRetentionDays", 7),
      ...shorter("storageProfile.backupRetentionDays", 7),
    },
  ],
  [
    /^storage\/storageaccounts\/blobservices$/,
    {
      ...protection("deleteRetentionPolicy"),
      ...protection("containerDeleteRetentionPolicy"),
      ...protection("restorePolicy"),
      ...protection("changeFeed", "enabled", "retentionInDays", FOREVER),
      ...shorter("isVersioningEnabled", 0),
    },
  ],
  // Shares are protected for a week unless someone says otherwise.
  [
    /^storage\/storageaccounts\/fileservices$/,
    {
      ...shorter("shareDeleteRetentionPolicy.enabled", 1),
      ...shorter("shareDeleteRetentionPolicy.days", 7),
    },
  ],
  [/^storage\/storageaccounts\/managementpolicies$/, { "policy.rules": deletesMore }],
  [
    /^documentdb\/databaseaccounts$/,
    {
      ...shorter("backupPolicy.periodicModeProperties.backupRetentionIntervalInHours"),
      ...shorter("backupPolicy.continuousModeProperties.tier"),
    },
  ],
  [
    /^documentdb\/databaseaccounts\/\w+\/(containers|graphs|tables|collections)$/,
    {
      ...shorter("resource.defaultTtl", FOREVER, [-1, 0]),
      ...shorter("resource.analyticalStorageTtl", 0, [-1]),
      "resource.indexes": inEach(
        "resource.indexes",
        "key",
        lessOf(amount("options.expireAfterSeconds", FOREVER, [-1])),
      ),
    },
  ],
  [/^sql\/\w+(\/databases)?\/(extended)?auditingsettings$/, shorter("retentionDays", FOREVER, [0])],
  [
    /^cache\/redis$/,
    {
      ...shorter("redisConfiguration.rdb-backup-enabled", 0),
      ...shorter("redisConfiguration.aof-backup-enabled", 0),
    },
  ],
  [/^eventhub\/namespaces\/eventhubs$/, { retentionDescription: lessOf(hubHours) }],
  [
    /^servicebus\/namespaces\/(queues|topics|topics\/subscriptions)$/,
    { ...shorter("defaultMessageTimeToLive", FOREVER), ...shorter("autoDeleteOnIdle", FOREVER) },
  ],
  [
    /^keyvault\/(vaults|managedhsms)$/,
    {
      ...shorter("softDeleteRetentionInDays", 90),
      ...shorter("enableSoftDelete", 1),
      ...shorter("enablePurgeProtection"),
    },
  ],
  [/^appconfiguration\/configurationstores$/, shorter("softDeleteRetentionInDays", 7)],
  [
    /^containerregistry\/registries$/,
    {
      ...expiry("policies.retentionPolicy", "status", 7),
      ...protection("policies.softDeletePolicy", "status", "retentionDays", 7),
    },
  ],
  [
    /^recoveryservices\/vaults$/,
    {
      ...shorter("securitySettings.softDeleteSettings.softDeleteState"),
      ...shorter("securitySettings.softDeleteSettings.softDeleteRetentionPeriodInDays"),
    },
  ],
  [
    /^recoveryservices\/vaults\/backupconfig$/,
    { ...shorter("softDeleteFeatureState", 1), ...shorter("softDeleteRetentionPeriodInDays", 14) },
  ],
  [
    /^recoveryservices\/vaults\/backuppolicies$/,
    {
      ...shorter("instantRpRetentionRangeInDays"),
      retentionPolicy: backupsKeptLess,
      subProtectionPolicy: inEach("subProtectionPolicy", "policyType", backupsKeptLess),
    },
  ],
  [
    /^dataprotection\/backupvaults\/backuppolicies$/,
    {
      policyRules: inEach(
        "policyRules",
        "name",
        inEach(
          "lifecycles",
          "sourceDataStore.dataStoreType",
          lessOf(amount("deleteAfter.duration", 0)),
        ),
      ),
    },
  ],
  [
    /^netapp\/netappaccounts\/backuppolicies$/,
    {
      ...shorter("dailyBackupsToKeep"),
      ...shorter("weeklyBackupsToKeep"),
      ...shorter("monthlyBackupsToKeep"),
    },
  ],
];

/** These hold no data of their own. A new one changes how its parent's data is kept. */
const SETTINGS =
  /\/(managementpolicies|backupshorttermretentionpolicies|fileservices|backupconfig|workspaces\/tables)$/i;

function rulesFor(type: string): Record<string, Rule> | undefined {
  const short = type.toLowerCase().replace(/^microsoft\./, "");
  return TABLE.find(([types]) => types.test(short))?.[1];
}

export function hasRetention(type: string): boolean {
  return rulesFor(type) !== undefined;
}

export function governsParent(type: string): boolean {
  return SETTINGS.test(type);
}

/**
 * The properties by which a resource would keep less data, or may, because their values cannot be
 * worked out.
 */
export function shortenedBy(type: string, before: unknown, after: unknown): string[] {
  return Object.entries(rulesFor(type) ?? {}).flatMap(([path, rule]) =>
    rule(before, after) ? [`properties.${path}`] : [],
  );
}

export function retentionNote(paths: string[]): string {
  return `It may keep less data, by ${paths.join(" and ")}`;
}
