import { execFile } from "node:child_process";
import { resolve } from "node:path";
import { promisify } from "node:util";
import {
  AssetManifest,
  AssetPublishing,
  type ClientOptions,
  type IAws,
  type IECRClient,
  type IManifestEntry,
} from "@aws-cdk/cdk-assets-lib";
import { ECR } from "@aws-sdk/client-ecr";
import { SecretsManager } from "@aws-sdk/client-secrets-manager";
import { failureOf, refusal } from "../../core/basics/errors.ts";
import { partitionOf } from "../../core/installation/names.ts";
import type { Aws, ImageAssets } from "../../core/ports/ports.ts";

/** The CDK's library gets our clients, and with them the run's profile, proxy and pacing. */
function clientsFor(aws: Aws, { account, region, assumeRole }: ImageAssets): IAws {
  const partition = partitionOf(region);
  const scopeOf = async (options: ClientOptions) => {
    const scope = {
      region: options.region ?? region,
      assumeRole: assumeRole ?? options.assumeRoleArn,
    };
    return assumeRole ? scope : aws.withRoleIfAllowed(scope);
  };
  return {
    discoverPartition: async () => partition,
    discoverDefaultRegion: async () => region,
    discoverCurrentAccount: async () => ({ accountId: account, partition }),
    discoverTargetAccount: async (options) => ({
      accountId: await aws.account(await scopeOf(options)),
      partition,
    }),
    // The library has its own, older copy of the SDK's types.
    ecrClient: async (options) => aws.client(ECR, await scopeOf(options)) as unknown as IECRClient,
    secretsManagerClient: async (options) => aws.client(SecretsManager, await scopeOf(options)),
    s3Client: () =>
      Promise.reject(new Error("Only images are published through the CDK's library")),
  };
}

async function missingOf(
  cwd: string,
  aws: Aws,
  assets: ImageAssets,
): Promise<{ publishing: AssetPublishing; missing: IManifestEntry[] }> {
  const manifest = AssetManifest.fromFile(resolve(cwd, assets.manifest));
  const publishing = new AssetPublishing(manifest, {
    aws: clientsFor(aws, assets),
    subprocessOutputDestination: "ignore",
  });
  const images = manifest.entries.filter(({ type }) => type === "docker-image");
  const published = await Promise.all(images.map((image) => publishing.isEntryPublished(image)));
  return { publishing, missing: images.filter((_, index) => !published[index]) };
}

export async function assertPublishable(cwd: string, aws: Aws, assets: ImageAssets): Promise<void> {
  const [image] = (await missingOf(cwd, aws, assets)).missing;
  if (!image) return;
  const docker = process.env.CDK_DOCKER ?? "docker";
  await promisify(execFile)(docker, ["info"], { timeout: 60_000 }).catch(() => {
    const message = `The image ${image.displayName(false)} must be built, and \`${docker} info\` fails here`;
    throw refusal(
      "NoDocker",
      message,
      "Install and start Docker, or name another builder in CDK_DOCKER.",
    );
  });
}

export async function publish(cwd: string, aws: Aws, assets: ImageAssets): Promise<void> {
  const { publishing, missing } = await missingOf(cwd, aws, assets);
  for (const image of missing) {
    if (
      (await publishing.buildEntry(image)) &&
      (await publishing.publishEntry(image)) &&
      !publishing.hasFailures
    )
      continue;
    const message = `The image ${image.displayName(false)} was not published: ${failureOf(publishing.failures[0]?.error).message}`;
    throw refusal(
      "ImageFailed",
      message,
      "Fix the cause and run it again. The stack was not changed.",
    );
  }
}
