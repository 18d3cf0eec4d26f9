import { dirname, join, relative, resolve } from "node:path";
import { AssetManifestArtifact } from "@aws-cdk/cloud-assembly-api";
import { digest, without } from "../../../core/basics/digest.ts";
import { badInput, Problems } from "../../../core/basics/errors.ts";
import { artifactName } from "../../../core/files/artifacts.ts";
import { httpsUrlOf, parseS3Url } from "../../../core/files/s3-url.ts";
import { partitionOf } from "../../../core/installation/names.ts";
import type { Loaded } from "../../../core/manifest/resource.ts";
import type { Member, Reader, Workstation } from "../../../core/ports/kind.ts";
import { MAX_INLINE_BYTES } from "../nested.ts";
import type { StackSpec } from "../schema.ts";
import type { CdkNeeds, StackSource } from "../types.ts";
import { assertDeployable, chosenStacks, keyOf, openAssembly, type CdkStack } from "./assembly.ts";
import type { CdkSpec } from "./schema.ts";

/** One stack of an app, once it is known where it goes. */
interface Placed {
  stack: CdkStack;
  app: CdkSpec;
  account: string;
  region: string;
  at: string;
  /** Fills in the placeholders of a bootstrap resource's name. */
  fill: <Text extends string | undefined>(text: Text) => Text;
  /** An absolute path, as the manifest would give it. */
  locationOf: (path: string) => string;
}

/** Turns a cloud assembly into plain stacks, which use its bootstrap's roles and bucket. */
export async function expand(
  app: CdkSpec,
  at: Reader["at"],
  { pathOf, aws }: Workstation,
): Promise<Member[]> {
  const folder = pathOf(app.assembly);
  const stacks = chosenStacks(openAssembly(folder, at("assembly")), app.stacks, at("stacks"));
  const problems = new Problems();
  const members = stacks.map(async (stack): Promise<Member> => {
    assertDeployable(stack, at("assembly"));
    const given = stack.environment;
    const region = given.region === "unknown-region" ? await aws.region(app) : given.region;
    const account =
      given.account === "unknown-account"
        ? (app.account ?? (await aws.account({ ...app, region })))
        : given.account;
    if (app.account !== undefined && app.account !== account)
      throw badInput(
        "WrongAccount",
        `${at("account")}: ${keyOf(stack)} is for account ${account}`,
        "Choose other stacks, or take `account` out.",
      );
    const values: Record<string, string> = {
      Partition: partitionOf(region),
      AccountId: account,
      Region: region,
    };
    const placed: Placed = {
      stack,
      app,
      account,
      region,
      at: at("assembly"),
      fill: (text) =>
        text?.replace(
          /\$\{AWS::(Partition|AccountId|Region)\}/g,
          (_, name: string) => values[name]!,
        ) as typeof text,
      locationOf: (path) => join(app.assembly, relative(folder, path)),
    };
    const deployRole = roleOf(placed, stack.assumeRoleArn, stack.assumeRoleExternalId);
    const { assumeRole } = app.assumeRole
      ? app
      : await aws.withRoleIfAllowed({ region, assumeRole: deployRole });
    return {
      key: keyOf(stack),
      spec: { ...specOf(placed, stacks), assumeRole },
      complete: (loaded, reader) => withNeeds(loaded as Loaded<never, StackSource>, placed, reader),
    };
  });
  const expanded = await problems.settle(members);
  problems.assertNone();
  return expanded;
}

/**
 * The manifest's `assumeRole` takes the place of every bootstrap role that the CDK would assume.
 */
function roleOf(
  { app, fill, at }: Placed,
  arn: string | undefined,
  externalId: string | undefined,
): string | undefined {
  if (externalId !== undefined && !app.assumeRole)
    throw badInput(
      "BadAssembly",
      `${at}: the role ${fill(arn)} needs an external id, which Stackhand cannot give`,
      "Name another role as assumeRole.",
    );
  return app.assumeRole ?? fill(arn);
}

function specOf(
  { stack, app, account, region, fill, locationOf }: Placed,
  chosen: CdkStack[],
): StackSpec & { name: string } {
  const tags = { ...stack.tags, ...app.tags };
  return {
    ...without(app, ["assembly", "stacks", "tags"]),
    ...(Object.keys(tags).length > 0 && { tags }),
    kind: "stack",
    name: stack.stackName,
    account,
    region,
    dependsOn: chosen.filter((other) => stack.dependencies.includes(other)).map(keyOf),
    template: locationOf(stack.templateFullPath),
    parameters: { ...stack.parameters, ...app.parameters },
    capabilities: ["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"],
    roleArn: fill(stack.cloudFormationExecutionRoleArn),
    notificationArns: stack.notificationArns,
    terminationProtection: stack.terminationProtection ?? false,
  };
}

async function filesOf(
  placed: Placed,
  manifest: AssetManifestArtifact,
  reader: Reader,
): Promise<CdkNeeds["files"]> {
  const { app, fill, at } = placed;
  const files = Object.values(manifest.contents.files ?? {}).flatMap(
    ({ source, destinations, displayName }) =>
      Object.values(destinations).map(async (destination) => {
        if (source.path === undefined)
          throw badInput(
            "BadAssembly",
            `${at}: the asset ${displayName ?? destination.objectKey} is built by a command`,
            "Build it before `cdk synth`.",
          );
        const key = fill(destination.objectKey);
        const asZip = String(source.packaging) === "zip";
        const packing = { asZip, name: artifactName(digest(["cdk", key], 64), key, asZip) };
        const assumeRole = roleOf(
          placed,
          destination.assumeRoleArn,
          destination.assumeRoleExternalId,
        );
        return {
          artifact: await reader.measure(
            placed.locationOf(resolve(dirname(manifest.file), source.path)),
            undefined,
            packing,
          ),
          label: displayName ?? key,
          to: {
            bucket: fill(destination.bucketName),
            key,
            region: destination.region ?? placed.region,
            owner: assumeRole?.split(":")[4] ?? placed.account,
            assumeRole,
            isRoleOptional: app.assumeRole ? undefined : (true as const),
            isOurs: false,
          },
        };
      }),
  );
  return Promise.all(files);
}

async function withNeeds(
  loaded: Loaded<never, StackSource>,
  placed: Placed,
  reader: Reader,
): Promise<Loaded> {
  const { stack, app, fill, region } = placed;
  const manifests = stack.dependencies.filter(AssetManifestArtifact.isAssetManifestArtifact);
  const files = (
    await Promise.all(manifests.map((manifest) => filesOf(placed, manifest, reader)))
  ).flat();
  const withImages = manifests.filter(
    ({ contents }) => Object.keys(contents.dockerImages ?? {}).length > 0,
  );
  const images = withImages.map(async ({ file }) => ({
    artifact: await reader.measure(placed.locationOf(file), undefined, { asZip: false }),
    assumeRole: app.assumeRole,
  }));
  const template = parseS3Url(fill(stack.stackTemplateAssetObjectUrl) ?? "");
  const isLarge = Buffer.byteLength(loaded.source.template?.body ?? "") > MAX_INLINE_BYTES;
  const { bootstrapStackVersionSsmParameter: parameter, requiresBootstrapStackVersion: version } =
    stack;
  const cdk: CdkNeeds = {
    files: files.filter(({ to }) => isLarge || to.key !== template?.key),
    images: await Promise.all(images),
    bootstrap: parameter && version ? { parameter: fill(parameter), version } : undefined,
    templateUrl: template && httpsUrlOf({ ...template, region }),
  };
  return {
    ...loaded,
    source: { ...loaded.source, cdk },
    readsAsCaller: app.assumeRole ? undefined : true,
  };
}
