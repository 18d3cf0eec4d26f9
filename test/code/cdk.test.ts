import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import {
  Annotations,
  App,
  aws_ec2,
  aws_ecr_assets,
  aws_lambda,
  aws_sqs,
  CfnOutput,
  CfnParameter,
  NestedStack,
  Stack,
  Stage,
} from "aws-cdk-lib";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { contentNameOf } from "../../adapters/local/artifacts.ts";
import { service } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";
import { archiveAt } from "./projects.ts";

const ACCOUNT = "111122223333";
const VERSION = "/cdk-bootstrap/hnb659fds/version";
const role = (name, region = "us-east-1") =>
  `arn:aws:iam::${ACCOUNT}:role/cdk-hnb659fds-${name}-role-${ACCOUNT}-${region}`;
const outcomes = ({ resources, error }) =>
  error ??
  Object.fromEntries(
    Object.entries(resources).map(([key, result]) => [key, result.error ?? result.outcome]),
  );

async function bootstrapped(regions = ["us-east-1", "eu-west-1"]) {
  const world = await createWorld();
  for (const region of regions) {
    world.aws.ssm.set(VERSION, "30", { region });
    world.aws.s3.createBucket(`cdk-hnb659fds-assets-${ACCOUNT}-${region}`, { region });
  }
  world.write({ "fn/index.js": "one" });
  return world;
}

function synth(world, build) {
  const app = new App({ outdir: join(world.dir, "cdk.out") });
  build(app);
  app.synth();
}

const shop = (world) => (app) => {
  const data = new Stack(app, "Data", {
    stackName: "shop-data",
    terminationProtection: true,
    tags: { team: "shop" },
  });
  const { queueUrl } = new aws_sqs.Queue(data, "Orders");
  const api = new Stack(app, "Api");
  const { functionName } = new aws_lambda.Function(api, "Handler", {
    code: aws_lambda.Code.fromAsset(join(world.dir, world.code ?? "fn")),
    handler: "index.handler",
    runtime: aws_lambda.Runtime.NODEJS_22_X,
    environment: {
      queueUrl,
      size: new CfnParameter(api, "Size", { default: "small" }).valueAsString,
    },
  });
  void new CfnOutput(api, "Name", { value: functionName });
  const prod = new Stage(app, "Prod", { env: { account: ACCOUNT, region: "eu-west-1" } });
  void new aws_sqs.Queue(new NestedStack(new Stack(prod, "Jobs"), "Inner"), "Jobs");
};

const codeOf = (world) =>
  Object.values(world.cfn.stack("Api").resources).find(
    ({ type }) => type === "AWS::Lambda::Function",
  ).properties.Code;

describe("a cloud assembly in place of a manifest", () => {
  it("gives stacks, stages, order, tags, protection, roles and assets", async () => {
    const world = await bootstrapped();
    synth(world, (app) => [shop(world)(app), new Stack(app, "Empty")]);
    expect(outcomes(await world.apply("cdk.out"))).toEqual({
      Data: "created",
      Api: "created",
      "Prod/Jobs": "created",
    });
    expect(world.cfn.operations.map(({ stackName }) => stackName)).toEqual(["shop-data", "Api"]);
    expect(world.cfn.stack("shop-data")).toMatchObject({
      terminationProtection: true,
      tags: { team: "shop" },
      definition: { roleArn: role("cfn-exec") },
    });
    expect(world.cfn.stack("Api").templateBody).toBe(
      readFileSync(join(world.dir, "cdk.out/Api.template.json"), "utf8"),
    );
    expect(archiveAt(world, codeOf(world))).toEqual({ "index.js": "one" });
    expect(world.aws.cloudformation("eu-west-1").stacks()).toHaveLength(2);
    const assumed = world.aws.calls
      .filter(({ action }) => action === "AssumeRole")
      .map(({ input }) => input.RoleArn);
    expect(assumed.toSorted()).toEqual([
      role("deploy", "eu-west-1"),
      role("deploy"),
      role("file-publishing", "eu-west-1"),
      role("file-publishing"),
    ]);
  });

  it("is unchanged without a ledger or a change set, and shows and deploys new code", async () => {
    const world = await bootstrapped();
    synth(world, shop(world));
    await world.apply("cdk.out");
    world.loseLedger();
    expect(outcomes(await world.apply("cdk.out", "--only", "Data", "--only", "Api"))).toMatchObject(
      { Data: "unchanged", Api: "unchanged" },
    );
    expect(world.aws.count("CreateChangeSet")).toBe(0);
    world.write({ "fn2/index.js": "two" });
    synth(Object.assign(world, { code: "fn2" }), shop(world));
    expect((await world.run(["plan", "cdk.out"])).stdout).toContain("new code from Handler/Code");
    expect(outcomes(await world.apply("cdk.out"))).toEqual({
      Data: "unchanged",
      Api: "updated",
      "Prod/Jobs": "unchanged",
    });
    expect(archiveAt(world, codeOf(world))).toEqual({ "index.js": "two" });
  });

  it("is validated without a call, and does without roles that it may not assume", async () => {
    const world = await bootstrapped();
    synth(world, shop(world));
    expect([(await world.run(["validate", "cdk.out"])).code, world.aws.calls]).toEqual([0, []]);
    world.aws.settings.unassumableRoles = [role("deploy"), role("file-publishing")];
    expect((await world.apply("cdk.out")).code).toBe(0);
  });

  it("--only a stack leaves the stacks inside it alone", async () => {
    const world = await bootstrapped();
    synth(world, (app) => {
      const pipeline = new Stack(app, "Pipeline");
      for (const stack of [pipeline, new Stack(new Stage(pipeline, "Prod"), "Api")])
        void new aws_sqs.Queue(stack, "Q");
    });
    expect(outcomes(await world.apply("cdk.out", "--only", "Pipeline"))).toEqual({
      Pipeline: "created",
    });
    expect(outcomes(await world.apply("cdk.out", "--only", "Pipeline/Prod"))).toEqual({
      "Pipeline/Prod/Api": "created",
    });
  });

  it("leaves nothing out of an asset, and takes no name for its content", async () => {
    const world = await bootstrapped();
    world.write({ "fn/.git/HEAD": "kept" });
    synth(world, shop(world));
    await world.apply("cdk.out");
    expect(archiveAt(world, codeOf(world))).toEqual({ "index.js": "one", ".git/HEAD": "kept" });
    const asset = { name: "same.zip", location: "fn", needsZip: true, isNamedByAnother: true };
    const before = contentNameOf(join(world.dir, "fn"), asset);
    world.write({ "fn/index.js": "two" });
    expect(contentNameOf(join(world.dir, "fn"), asset)).not.toBe(before);
  });

  it("sends a large template from the bootstrap's bucket", async () => {
    const world = await bootstrapped();
    synth(world, (app) =>
      new aws_sqs.Queue(new Stack(app, "Large"), "Q").node.defaultChild.addMetadata(
        "Padding",
        "x".repeat(60_000),
      ),
    );
    expect(outcomes(await world.apply("cdk.out"))).toEqual({ Large: "created" });
    expect(world.aws.count("CreateBucket")).toBe(0);
  });

  it.each([
    [
      "a region that is not bootstrapped",
      shop,
      "NotBootstrapped",
      `cdk bootstrap aws://${ACCOUNT}/eu-west-1`,
    ],
    [
      "missing context",
      () => (app) =>
        aws_ec2.Vpc.fromLookup(
          new Stack(app, "A", { env: { account: ACCOUNT, region: "us-east-1" } }),
          "V",
          { isDefault: true },
        ),
      "MissingContext",
      "cdk synth",
    ],
    [
      "an error that the app reports",
      () => (app) => Annotations.of(new aws_sqs.Queue(new Stack(app, "A"), "Q")).addError("no"),
      "BadAssembly",
      "cdk synth",
    ],
  ])("is refused before any change for %s", async (_, build, code, hint) => {
    const world = await bootstrapped(["us-east-1"]);
    synth(world, build(world));
    expect((await world.apply("cdk.out")).error).toMatchObject({
      code,
      hint: expect.stringContaining(hint),
    });
    expect(world.cfn.operations).toEqual([]);
  });
});

describe("kind: cdk", () => {
  it("stands for its stacks, which mix with others", async () => {
    const world = await bootstrapped();
    synth(world, shop(world));
    world.aws.ssm.set("/size", "large");
    world.write({ "t.json": service() });
    world.declare({
      first: { kind: "stack", template: "t.json" },
      app: {
        kind: "cdk",
        assembly: "cdk.out",
        stacks: ["Data", "A*"],
        dependsOn: ["first"],
        parameters: { Size: { $ssm: "/size" } },
      },
      user: {
        kind: "stack",
        template: "t.json",
        parameters: { Version: { $output: "app/Api.Name" } },
      },
      last: { kind: "stack", template: "t.json", dependsOn: ["app", "user"] },
    });
    const { resources } = await world.apply();
    expect(world.cfn.operations.map(({ stackName }) => stackName)).toEqual([
      "first",
      "shop-data",
      "Api",
      "user",
      "last",
    ]);
    expect(world.cfn.stack("user").parameters.Version).toBe(resources["app/Api"].outputs.Name);
    expect(world.cfn.stack("Api").parameters.Size).toBe("large");
    expect(outcomes(await world.apply("--only", "app"))).toMatchObject({
      "app/Api": "unchanged",
      "app/Data": "unchanged",
    });
  });

  it.each([
    [{ stacks: ["Apj"] }, 'the app has no stack "Apj"'],
    [{ parameters: { Sise: "1" } }, 'no stack of app has the parameter "Sise"'],
    [{ assembly: "elsewhere" }, "there is no cloud assembly there"],
    [{ account: "444455556666" }, `Prod/Jobs is for account ${ACCOUNT}`],
  ])("refuses %j", async (fields, message) => {
    const world = await bootstrapped();
    synth(world, shop(world));
    world.declare({ app: { kind: "cdk", assembly: "cdk.out", ...fields } });
    expect((await world.json("validate")).error.message).toContain(message);
  });
});

describe("a container image", () => {
  async function withImage(script) {
    const world = await bootstrapped();
    world.write({
      "image/Dockerfile": "FROM scratch",
      docker: `#!/bin/sh\necho "$1" >> "$0.log"\n${script}\n`,
    });
    chmodSync(join(world.dir, "docker"), 0o755);
    vi.stubEnv("CDK_DOCKER", join(world.dir, "docker"));
    vi.stubEnv("CDK_DOCKER_CREDS_FILE", join(world.dir, "none.json"));
    onTestFinished(() => vi.unstubAllEnvs());
    const answers = {
      DescribeImages: [400, { __type: "ImageNotFoundException" }],
      DescribeRepositories: [200, { repositories: [{ repositoryUri: "registry.invalid/assets" }] }],
      GetAuthorizationToken: [
        200,
        {
          authorizationData: [
            { authorizationToken: btoa("AWS:test"), proxyEndpoint: "registry.invalid" },
          ],
        },
      ],
    };
    world.aws.mount("ecr", async ({ headers }) => {
      const [status, body] = answers[headers["x-amz-target"].split(".")[1]];
      return {
        status,
        headers: { "content-type": "application/x-amz-json-1.1" },
        body: JSON.stringify(body),
      };
    });
    synth(world, (app) => {
      const stack = new Stack(app, "Service");
      const { imageUri } = new aws_ecr_assets.DockerImageAsset(stack, "Image", {
        directory: join(world.dir, "image"),
      });
      new aws_sqs.Queue(stack, "Q").node.defaultChild.addMetadata("Image", imageUri);
    });
    return {
      world,
      asked: () => readFileSync(join(world.dir, "docker.log"), "utf8").trim().split("\n"),
    };
  }

  it("is built and pushed by apply, and not by plan", async () => {
    const { world, asked } = await withImage(
      '[ "$1" = login ] && cat > /dev/null; [ "$1" != inspect ]',
    );
    await world.plan("cdk.out");
    expect(asked()).toEqual(["info"]);
    expect(outcomes(await world.apply("cdk.out"))).toEqual({ Service: "created" });
    expect(asked()).toEqual(expect.arrayContaining(["build", "push"]));
  });

  it.each([
    ["exit 1", "NoDocker"],
    ['[ "$1" = login ] && cat > /dev/null; [ "$1" != push ]', "ImageFailed"],
  ])("that cannot be published changes nothing", async (script, code) => {
    const { world } = await withImage(script);
    const { error, resources } = await world.apply("cdk.out");
    expect([(error ?? resources.Service.error).code, world.cfn.operations]).toEqual([code, []]);
  });
});
