import type { Readable } from "node:stream";
import {
  GetBucketEncryptionCommand,
  HeadObjectCommand,
  PutObjectCommand,
  S3Client,
  type PutObjectCommandInput,
} from "@aws-sdk/client-s3";
import pLimit from "p-limit";
import { isTransient } from "../../core/basics/errors.ts";
import type { Destination } from "../../core/files/artifacts.ts";
import type { Aws } from "../../core/ports/ports.ts";

type Encryption = Pick<PutObjectCommandInput, "ServerSideEncryption" | "SSEKMSKeyId">;

/** Each stream holds a few parts of 5 MB in memory. */
const streaming = pLimit(4);
const PARTS_AT_ONCE = 2;

const encryptions = new WeakMap<S3Client, Map<string, Promise<Encryption>>>();

const undefinedUnlessTransient = (error: unknown): undefined => {
  if (isTransient(error)) throw error;
  return undefined;
};

/** The bucket encrypts this way by itself, but a company's policy may demand the header. */
async function encryptionOf(
  client: S3Client,
  { bucket, owner, isOurs }: Destination,
): Promise<Encryption> {
  if (isOurs) return { ServerSideEncryption: "AES256" };
  const known = encryptions.get(client) ?? new Map<string, Promise<Encryption>>();
  encryptions.set(client, known);
  const ask = async (): Promise<Encryption> => {
    const answer = await client
      .send(new GetBucketEncryptionCommand({ Bucket: bucket, ExpectedBucketOwner: owner }))
      .catch((error: unknown) => {
        if (isTransient(error)) known.delete(bucket);
        return undefinedUnlessTransient(error);
      });
    const usual =
      answer?.ServerSideEncryptionConfiguration?.Rules?.[0]?.ApplyServerSideEncryptionByDefault;
    return { ServerSideEncryption: usual?.SSEAlgorithm, SSEKMSKeyId: usual?.KMSMasterKeyID };
  };
  if (!known.has(bucket)) known.set(bucket, ask());
  return known.get(bucket)!;
}

/** Writes a text, or what `content` opens. */
export async function put(
  aws: Aws,
  content: string | (() => Promise<Readable>),
  to: Destination,
  Metadata?: Record<string, string>,
): Promise<void> {
  const client = aws.client(S3Client, to);
  const object = {
    Bucket: to.bucket,
    Key: to.key,
    ExpectedBucketOwner: to.owner,
    Metadata,
    ...(await encryptionOf(client, to)),
  };
  if (typeof content === "string") {
    await client.send(new PutObjectCommand({ ...object, Body: content }));
    return;
  }
  const { Upload } = await import("@aws-sdk/lib-storage");
  await streaming(async () =>
    new Upload({
      client,
      params: { ...object, Body: await content() },
      queueSize: PARTS_AT_ONCE,
    }).done(),
  );
}

/**
 * An object's metadata, or undefined if it is not there. Without the right to list, S3 says so with
 * a denial.
 */
export async function metadataAt(
  aws: Aws,
  to: Destination,
): Promise<Record<string, string> | undefined> {
  const command = new HeadObjectCommand({
    Bucket: to.bucket,
    Key: to.key,
    ExpectedBucketOwner: to.owner,
  });
  const found = await aws.client(S3Client, to).send(command).catch(undefinedUnlessTransient);
  return found && (found.Metadata ?? {});
}
