import { canonical, isMap, own } from "../../core/basics/digest.ts";
import { holdsUnknown, Unknown } from "./evaluate.ts";

// Some properties change in place and still discard data: a shorter retention, a new expiry, a
// backup that is switched off. Each rule below is given a property's value before and after. It
// answers true when in doubt.

type Rule = (before: unknown, after: unknown) => boolean;

const FOR_EVER = Infinity;

/**
 * Follows a dotted path, and goes into JSON text on the way, since some properties take either
 * form.
 */
function at(value: unknown, path: string): unknown {
  return path.split(".").reduce((node, key) => {
    const map = fromJson(node);
    return map instanceof Unknown ? map : isMap(map) ? own(map, key) : undefined;
  }, value);
}

function fromJson(value: unknown): unknown {
  if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
  try {
    return JSON.parse(value);
  } catch {
    return new Unknown(value);
  }
}

const isSame = (one: unknown, other: unknown): boolean => canonical(one) === canonical(other);
const isOn = (value: unknown): boolean =>
  /^(true|enabled|yes)$/i.test(typeof value === "object" ? "" : String(value as string));
const mayBeOn = (value: unknown): boolean => value instanceof Unknown || isOn(value);
const itemsOf = (list: unknown): unknown[] =>
  Array.isArray(list) ? list : list instanceof Unknown ? [list] : [];

/**
 * `unset` is what the service takes when the property is left out, and `endless` the number by
 * which it means no limit.
 */
function shortened(unset: number, endless?: number): Rule {
  const amount = (value: unknown): number =>
    value === undefined ? unset : Number(value) === endless ? FOR_EVER : Number(value);
  return (before, after) => amount(after) !== FOR_EVER && !(amount(after) >= amount(before));
}

const switchedOff: Rule = (before, after) => mayBeOn(before) && !isOn(after);
const changedOrRemoved: Rule = (before) => before !== undefined;

const expiryBegins: Rule = (before, after) =>
  mayBeOn(at(after, "Enabled")) &&
  !(isOn(at(before, "Enabled")) && isSame(at(before, "AttributeName"), at(after, "AttributeName")));

function inside(rules: Record<string, Rule>): Rule {
  return (before, after) =>
    Object.entries(rules).some(
      ([path, rule]) =>
        !isSame(at(before, path), at(after, path)) && rule(at(before, path), at(after, path)),
    );
}

/**
 * Compares the items of a list that have the same `key`. One that goes is a loss, unless a new one
 * `mayStandIn` and keeps as much.
 */
function forEach(key: string, rule: Rule, mayStandIn: boolean): Rule {
  return (before, after) => {
    const namesake = (list: unknown, one: unknown): unknown =>
      itemsOf(list).find((item) => isSame(at(item, key), at(one, key)));
    const added = itemsOf(after).filter(
      (item) => mayStandIn && namesake(before, item) === undefined,
    );
    return itemsOf(before).some((old) => {
      const successor = namesake(after, old);
      return (successor === undefined ? added : [successor]).every(
        (item) => item instanceof Unknown || rule(old, item),
      );
    });
  };
}

/**
 * A list of expiry rules discards more when one of its rules is not covered by one that was there.
 */
function gainsRule(
  expires: (rule: unknown) => boolean,
  covers: (old: unknown, rule: unknown) => boolean,
): Rule {
  return (before, after) =>
    itemsOf(after).some(
      (rule) =>
        expires(rule) && !itemsOf(before).some((old) => isSame(old, rule) || covers(old, rule)),
    );
}

/**
 * The ways in which an S3 lifecycle rule deletes objects. Transitions and the removal of broken
 * uploads lose nothing.
 */
const S3_EXPIRIES: ((rule: unknown) => unknown)[] = [
  (rule) => at(rule, "ExpirationInDays"),
  (rule) => at(rule, "ExpirationDate"),
  (rule) =>
    at(rule, "NoncurrentVersionExpiration.NoncurrentDays") ??
    at(rule, "NoncurrentVersionExpirationInDays"),
];

function coversObjects(old: unknown, rule: unknown): boolean {
  const [wider = "", narrower = ""] = [old, rule].map((one) => at(one, "Prefix"));
  const prefixed =
    typeof wider === "string" && typeof narrower === "string"
      ? narrower.startsWith(wider)
      : isSame(wider, narrower);
  const filters = ["TagFilters", "ObjectSizeGreaterThan", "ObjectSizeLessThan"];
  return (
    prefixed &&
    filters.every(
      (filter) => at(old, filter) === undefined || isSame(at(old, filter), at(rule, filter)),
    )
  );
}

const keptVersions = (rule: unknown): number =>
  Number(at(rule, "NoncurrentVersionExpiration.NewerNoncurrentVersions") ?? 0);

const s3Expiry: Rule = (before, after) =>
  S3_EXPIRIES.some((limitOf) => {
    const expires = (rule: unknown): boolean =>
      mayBeOn(at(rule, "Status")) && limitOf(rule) !== undefined;
    const isNoSooner = (old: unknown, rule: unknown): boolean =>
      isSame(limitOf(old), limitOf(rule)) || Number(limitOf(old)) <= Number(limitOf(rule));
    const covers = (old: unknown, rule: unknown): boolean =>
      isOn(at(old, "Status")) &&
      isNoSooner(old, rule) &&
      keptVersions(old) <= keptVersions(rule) &&
      coversObjects(old, rule);
    return gainsRule(expires, covers)(before, after);
  });

function coversImages(old: unknown, rule: unknown): boolean {
  const [wider, narrower] = [old, rule].map((one) => ({
    ...(at(one, "selection") as object),
    countNumber: undefined,
  }));
  return (
    isSame(wider, narrower) &&
    Number(at(old, "selection.countNumber")) <= Number(at(rule, "selection.countNumber"))
  );
}

/**
 * An image that one rule selects is safe from all later rules, so taking a rule out can also expire
 * more.
 */
const expiresMoreImages: Rule = (before, after) => {
  const priorityOf = (rule: unknown): number => Number(at(rule, "rulePriority"));
  const gone = itemsOf(before).filter(
    (old) => !itemsOf(after).some((rule) => coversImages(old, rule)),
  );
  const uncovers = gone.some((old) =>
    itemsOf(before).some((other) => priorityOf(other) > priorityOf(old) && !gone.includes(other)),
  );
  return uncovers || gainsRule(() => true, coversImages)(before, after);
};

const parameterExpires: Rule = (before, after) =>
  gainsRule(
    (policy) => policy instanceof Unknown || at(policy, "Type") === "Expiration",
    () => false,
  )(fromJson(before), fromJson(after));

const RECOVERY = {
  "PointInTimeRecoverySpecification.PointInTimeRecoveryEnabled": switchedOff,
  "PointInTimeRecoverySpecification.RecoveryPeriodInDays": shortened(35),
};
const TABLE = {
  TimeToLiveSpecification: expiryBegins,
  "StreamSpecification.StreamViewType": changedOrRemoved,
};
const BACKUPS = { BackupRetentionPeriod: shortened(1) };
const SNAPSHOTS = { SnapshotRetentionLimit: shortened(0) };
const FILE_SYSTEMS = ["Lustre", "Ontap", "OpenZFS", "Windows"].map(
  (kind) => `${kind}Configuration.AutomaticBackupRetentionDays`,
);

/** By type, and then by the property's path. */
const RULES: Record<string, Record<string, Rule>> = {
  "AWS::APS::Workspace": { "WorkspaceConfiguration.RetentionPeriodInDays": shortened(150) },
  "AWS::Backup::BackupPlan": {
    "BackupPlan.BackupPlanRule": forEach(
      "RuleName",
      inside({ "Lifecycle.DeleteAfterDays": shortened(FOR_EVER, -1) }),
      true,
    ),
  },
  "AWS::Cassandra::Table": {
    DefaultTimeToLive: shortened(FOR_EVER, 0),
    PointInTimeRecoveryEnabled: switchedOff,
  },
  "AWS::CloudTrail::EventDataStore": { RetentionPeriod: shortened(366) },
  "AWS::DLM::LifecyclePolicy": {
    RetainInterval: shortened(7),
    "PolicyDetails.Schedules": forEach(
      "Name",
      inside({
        "RetainRule.Count": shortened(0),
        "RetainRule.Interval": shortened(0),
        "RetainRule.IntervalUnit": changedOrRemoved,
      }),
      true,
    ),
  },
  "AWS::DocDB::DBCluster": BACKUPS,
  "AWS::DocDBElastic::Cluster": BACKUPS,
  "AWS::DynamoDB::GlobalTable": { ...TABLE, Replicas: forEach("Region", inside(RECOVERY), false) },
  "AWS::DynamoDB::Table": { ...TABLE, ...RECOVERY },
  "AWS::ECR::Repository": { "LifecyclePolicy.LifecyclePolicyText.rules": expiresMoreImages },
  "AWS::EFS::FileSystem": { "BackupPolicy.Status": switchedOff },
  "AWS::ElastiCache::CacheCluster": SNAPSHOTS,
  "AWS::ElastiCache::ReplicationGroup": SNAPSHOTS,
  "AWS::ElastiCache::ServerlessCache": SNAPSHOTS,
  "AWS::Events::Archive": { RetentionDays: shortened(FOR_EVER, 0) },
  "AWS::FSx::FileSystem": Object.fromEntries(FILE_SYSTEMS.map((path) => [path, shortened(0)])),
  "AWS::Kinesis::Stream": { RetentionPeriodHours: shortened(24) },
  "AWS::KinesisVideo::Stream": { DataRetentionInHours: shortened(0) },
  "AWS::Logs::LogGroup": { RetentionInDays: shortened(FOR_EVER) },
  "AWS::MemoryDB::Cluster": SNAPSHOTS,
  "AWS::Neptune::DBCluster": BACKUPS,
  "AWS::RDS::DBCluster": { ...BACKUPS, BacktrackWindow: shortened(0) },
  "AWS::RDS::DBInstance": { ...BACKUPS, AutomaticBackupReplicationRetentionPeriod: shortened(0) },
  "AWS::Redshift::Cluster": {
    AutomatedSnapshotRetentionPeriod: shortened(1),
    ManualSnapshotRetentionPeriod: shortened(FOR_EVER, -1),
  },
  "AWS::S3::Bucket": {
    "LifecycleConfiguration.Rules": s3Expiry,
    "VersioningConfiguration.Status": switchedOff,
  },
  "AWS::S3Express::DirectoryBucket": { "LifecycleConfiguration.Rules": s3Expiry },
  // Any edit to it makes a new password in place of the one in use.
  "AWS::SecretsManager::Secret": { GenerateSecretString: (_, after) => after !== undefined },
  "AWS::SNS::Topic": { "ArchivePolicy.MessageRetentionPeriod": shortened(0) },
  "AWS::SQS::Queue": { MessageRetentionPeriod: shortened(345_600) },
  "AWS::SSM::Parameter": { Policies: parameterExpires },
  "AWS::Timestream::Table": {
    "RetentionProperties.MagneticStoreRetentionPeriodInDays": shortened(73_000),
  },
  // The CDK sets the retention of a function's logs through this.
  "Custom::LogRetention": { RetentionInDays: shortened(FOR_EVER) },
};

export function hasDataSettings(type: string): boolean {
  return Object.hasOwn(RULES, type);
}

/**
 * The paths of the properties whose change discards data. `before` and `after` are a resource's
 * resolved properties. `listed` are the properties that the change set names: an unknown value that
 * is written as before has changed only if it is among them.
 */
export function discardingProperties(
  type: string,
  before: unknown,
  after: unknown,
  listed: string[],
): string[] {
  const discarding = Object.entries(own(RULES, type) ?? {}).filter(([path, discards]) => {
    const [old, next] = [at(before, path), at(after, path)];
    if (!isSame(old, next)) return discards(old, next);
    const [property = ""] = path.split(".");
    return (
      holdsUnknown(next) &&
      listed.includes(property) &&
      isSame(at(before, property), at(after, property))
    );
  });
  return discarding.map(([path]) => path);
}
