import {
  DeleteBucketCommand,
  DeleteObjectCommand,
  HeadBucketCommand,
  ListObjectVersionsCommand,
  S3Client,
} from "@aws-sdk/client-s3";
import { Bucket } from "../../adapters/aws/bucket.ts";
import { failureOf } from "../../core/basics/errors.ts";
import type { Aws } from "../../core/ports/ports.ts";
import type { Place, Trial } from "./trial.ts";

/** How far this machine's clock may be ahead of S3's. */
const CLOCK_SKEW_MS = 15 * 60_000;

export function stagingBucketOf({ account, region }: Place): string {
  return `stackhand-staging-${account}-${region}`;
}

export async function hasBucket(
  name: string,
  { account, region }: Place,
  aws: Aws,
): Promise<boolean> {
  const command = new HeadBucketCommand({ Bucket: name, ExpectedBucketOwner: account });
  try {
    await aws.client(S3Client, { region }).send(command);
    return true;
  } catch (error) {
    if (/^(NotFound|NoSuchBucket)$/.test(failureOf(error).code)) return false;
    throw error;
  }
}

/** Removes every version of every object, if the bucket exists. */
export async function emptyBucket(name: string, place: Place, aws: Aws): Promise<void> {
  if (!(await hasBucket(name, place, aws))) return;
  const client = aws.client(S3Client, { region: place.region });
  const owned = { Bucket: name, ExpectedBucketOwner: place.account };
  for (let hasMore = true; hasMore;) {
    const page = await client.send(new ListObjectVersionsCommand(owned));
    for (const { Key, VersionId } of [...(page.Versions ?? []), ...(page.DeleteMarkers ?? [])])
      await client.send(new DeleteObjectCommand({ ...owned, Key, VersionId }));
    hasMore = page.IsTruncated === true;
  }
}

/**
 * The staging bucket is shared with all else that Stackhand deploys here. So only templates that
 * hold the trial's id go, and the bucket only if the trial made it and nobody else has used it.
 */
export async function removeStagedTemplates(trial: Trial, aws: Aws): Promise<void> {
  const { account, region } = trial;
  const name = stagingBucketOf(trial);
  if (!(await hasBucket(name, trial, aws))) return;
  const bucket = new Bucket(aws, trial, name);
  let isUsed = false;
  for (const { key, modifiedAt } of await bucket.list()) {
    const isRecent = modifiedAt > trial.startedAt - CLOCK_SKEW_MS;
    if (isRecent && (await bucket.read(key))?.includes(trial.id)) await bucket.remove(key);
    else isUsed = true;
  }
  if (isUsed || !trial.makesStagingBucket) return;
  const command = new DeleteBucketCommand({ Bucket: name, ExpectedBucketOwner: account });
  await aws.client(S3Client, { region }).send(command);
}
