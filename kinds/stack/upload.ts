import {
  CreateBucketCommand,
  HeadBucketCommand,
  PutBucketPolicyCommand,
  PutObjectCommand,
  PutPublicAccessBlockCommand,
  S3Client,
  type BucketLocationConstraint,
} from "@aws-sdk/client-s3";
import { isTransient, refusal } from "../../core/basics/errors.ts";
import { parseS3Url } from "../../core/files/s3-url.ts";
import { partitionOf } from "../../core/installation/names.ts";
import { isLasting, unless } from "./api.ts";
import type { StackContext, StagingBucket } from "./types.ts";

const checked = new WeakMap<S3Client, Promise<void>>();

export async function upload(
  files: Map<string, string>,
  target: StagingBucket,
  { ports, spec }: StackContext,
): Promise<void> {
  const client = ports.aws.client(S3Client, { region: target.region, assumeRole: spec.assumeRole });
  if (!target.installed) {
    if (!checked.has(client)) checked.set(client, ensureBucket(client, target));
    await checked.get(client)?.catch((error: unknown) => {
      checked.delete(client);
      throw error;
    });
  }
  const owned = { Bucket: target.bucket, ExpectedBucketOwner: target.owner };
  await Promise.all(
    [...files].map(([url, Body]) =>
      client.send(
        new PutObjectCommand({
          ...owned,
          Key: parseS3Url(url)?.key,
          Body,
          ServerSideEncryption: "AES256",
        }),
      ),
    ),
  );
}

/** Undefined if we may not ask. */
export async function regionOfBucket(
  Bucket: string,
  { ports, place }: StackContext,
): Promise<string | undefined> {
  if (Bucket === ports.installation?.bucket) return ports.installation.region;
  const client = ports.aws.client(S3Client, { region: place.region });
  return (await unless(isLasting, client.send(new HeadBucketCommand({ Bucket }))))?.BucketRegion;
}

/**
 * The name is easy to guess, so a stranger could have made the bucket, and would then choose what
 * we deploy.
 */
async function ensureBucket(
  client: S3Client,
  { bucket: Bucket, region, owner }: StagingBucket,
): Promise<void> {
  const owned = { Bucket, ExpectedBucketOwner: owner };
  try {
    await client.send(new HeadBucketCommand(owned));
    return;
  } catch (error) {
    if (isTransient(error)) throw error;
    if (!(error instanceof Error) || !/NotFound|NoSuchBucket/.test(error.name)) {
      const hint =
        "Allow s3:ListBucket on it. If another account has the name, upload the template yourself and give its S3 URL.";
      throw refusal(
        "StagingBucket",
        `The staging bucket ${Bucket} cannot be read, or does not belong to account ${owner}`,
        hint,
      );
    }
  }
  const where =
    region === "us-east-1"
      ? {}
      : { CreateBucketConfiguration: { LocationConstraint: region as BucketLocationConstraint } };
  const raced = (error: unknown): boolean =>
    error instanceof Error && error.name === "BucketAlreadyOwnedByYou";
  await unless(raced, client.send(new CreateBucketCommand({ Bucket, ...where })));
  const block = {
    BlockPublicAcls: true,
    BlockPublicPolicy: true,
    IgnorePublicAcls: true,
    RestrictPublicBuckets: true,
  };
  const blocking = new PutPublicAccessBlockCommand({
    ...owned,
    PublicAccessBlockConfiguration: block,
  });
  let isOverTls = true;
  blocking.middlewareStack.add(
    (next) => (args) => {
      isOverTls = (args.request as { protocol: string }).protocol === "https:";
      return next(args);
    },
    { step: "build" },
  );
  await client.send(blocking);
  // Where the endpoint itself has no TLS, a policy that demands it would lock us out.
  if (!isOverTls) return;
  const partition = partitionOf(region);
  const Resource = [`arn:${partition}:s3:::${Bucket}`, `arn:${partition}:s3:::${Bucket}/*`];
  const tlsOnly = {
    Effect: "Deny",
    Principal: "*",
    Action: "s3:*",
    Resource,
    Condition: { Bool: { "aws:SecureTransport": "false" } },
  };
  await client.send(
    new PutBucketPolicyCommand({
      ...owned,
      Policy: JSON.stringify({ Version: "2012-10-17", Statement: [tlsOnly] }),
    }),
  );
}
