import { CloudFormation } from "@aws-sdk/client-cloudformation";
import { EC2 } from "@aws-sdk/client-ec2";
import { S3 } from "@aws-sdk/client-s3";
import { SecretsManager } from "@aws-sdk/client-secrets-manager";
import { SSM } from "@aws-sdk/client-ssm";
import { STS } from "@aws-sdk/client-sts";
import { expect, test } from "vitest";
import { FakeAws } from "../../testkit/fakes/aws/index.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { CREDENTIALS, ONE, queue, rig, template } from "./rig.ts";

test("an assumed role works in its own account until it expires", async () => {
  const { fake, config, pass, region } = await rig();
  const { Credentials: given } = await new STS(config).assumeRole({
    RoleArn: "arn:aws:iam::444455556666:role/r",
    RoleSessionName: "s",
  });
  const credentials = { accessKeyId: given!.AccessKeyId!, secretAccessKey: "test" };
  const cfn = new CloudFormation({ ...config, credentials, region: "eu-west-1" });
  await cfn.createStack({ StackName: "app", TemplateBody: ONE });
  expect([
    region.stacks().length,
    fake.cloudformation("eu-west-1", "444455556666").stacks().length,
  ]).toEqual([0, 1]);
  pass(3600);
  await expect(cfn.listStacks({})).rejects.toMatchObject({ name: "ExpiredToken" });
});

test.each(["path-style", "virtual-host"])("S3 keeps versions, %s", async (style) => {
  const { fake, config } = await rig();
  const s3 = new S3(
    style === "path-style"
      ? config
      : { ...config, endpoint: "http://localhost", requestHandler: fake.requestHandler },
  );
  const [Bucket, Key] = ["files", "a/b c+d"];
  await expect(s3.headBucket({ Bucket })).rejects.toMatchObject({ name: "NotFound" });
  await s3.createBucket({ Bucket });
  await s3.putBucketVersioning({ Bucket, VersioningConfiguration: { Status: "Enabled" } });
  const { VersionId } = await s3.putObject({ Bucket, Key, Body: "één" });
  expect((await s3.headObject({ Bucket, Key })).VersionId).toBe(VersionId);
  expect((await s3.listObjectsV2({ Bucket, Prefix: "a/" })).Contents).toMatchObject([{ Key }]);
  await s3.deleteObject({ Bucket, Key });
  await expect(s3.getObject({ Bucket, Key })).rejects.toMatchObject({ name: "NoSuchKey" });
  expect(await (await s3.getObject({ Bucket, Key, VersionId })).Body!.transformToString()).toBe(
    "één",
  );
  await expect(
    s3.getObject({ Bucket, Key, ExpectedBucketOwner: "444455556666" }),
  ).rejects.toMatchObject({ name: "AccessDenied" });
});

test("parameters and secrets have versions", async () => {
  const { fake, config } = await rig();
  const [ssm, secrets] = [new SSM(config), new SecretsManager(config)];
  fake.ssm.set("/p", "old", { secure: true });
  fake.ssm.set("/p", "new", { secure: true });
  expect((await ssm.getParameter({ Name: "/p:1", WithDecryption: true })).Parameter).toMatchObject({
    Value: "old",
    Version: 1,
  });
  await expect(ssm.getParameter({ Name: "/q" })).rejects.toMatchObject({
    name: "ParameterNotFound",
  });
  const VersionId = fake.secrets.set("db", "old");
  fake.secrets.set("db", "new");
  expect((await secrets.getSecretValue({ SecretId: "db" })).SecretString).toBe("new");
  expect((await secrets.getSecretValue({ SecretId: "db", VersionId })).SecretString).toBe("old");
});

test("an error comes before the effect, and a lost reply after it", async () => {
  const { fake, create, region } = await rig();
  fake.intercept = () => "error";
  await expect(create(ONE)).rejects.toMatchObject({ $metadata: { httpStatusCode: 500 } });
  expect(region.stacks()).toHaveLength(0);
  fake.intercept = async () => "lose-reply" as const;
  await expect(create(ONE)).rejects.toMatchObject({ code: "ECONNRESET" });
  expect(region.stacks()).toHaveLength(1);
});

test("each action has its own budget, and can be denied", async () => {
  const { fake, cfn, pass } = await rig();
  Object.assign(fake.settings, { ratePerSecond: 1, deny: ["ListExports"] });
  await cfn.listStacks({});
  await expect(cfn.listStacks({})).rejects.toMatchObject({
    name: "Throttling",
    message: "Rate exceeded",
  });
  await expect(cfn.listExports({})).rejects.toMatchObject({ name: "AccessDenied" });
  pass(1);
  await cfn.listStacks({});
  expect(fake.calls.map(({ throttled }) => throttled)).toEqual([false, true, false, false]);
});

test("a mounted service is counted and intercepted", async () => {
  const { fake, config } = await rig();
  fake.mount("ec2", async () => ({
    status: 200,
    body: "<DescribeVpcsResponse><vpcSet/></DescribeVpcsResponse>",
  }));
  const ec2 = new EC2(config);
  expect((await ec2.describeVpcs({ Filters: [{ Name: "tag:Name", Values: ["x"] }] })).Vpcs).toEqual(
    [],
  );
  fake.intercept = () => "throttle";
  await expect(ec2.describeVpcs({})).rejects.toMatchObject({ name: "RequestLimitExceeded" });
  expect(fake.count("ec2:DescribeVpcs")).toBe(2);
});

test("events arrive on time, in process, and a finished stack leaves no sleeper", async () => {
  const clock = new VirtualClock(0);
  const fake = new FakeAws(clock);
  const seen: unknown[] = [];
  const finished = new Promise<void>((resolve) => {
    fake.onEvent = ({ detail }) => {
      seen.push([clock.now(), detail["status-details"].status, detail["client-request-token"]]);
      if (seen.length === 2) resolve();
    };
  });
  const cfn = new CloudFormation({
    region: "us-east-1",
    credentials: CREDENTIALS,
    requestHandler: fake.requestHandler,
  });
  const TemplateBody = template({ A: queue({}, { Seconds: 20 }) });
  await cfn.createStack({
    StackName: "app",
    TemplateBody,
    ClientRequestToken: "op",
    TimeoutInMinutes: 60,
  });
  await finished;
  await new Promise((resolve) => setTimeout(resolve, 20));
  expect(seen).toEqual([
    [0, "CREATE_IN_PROGRESS", "op"],
    [20_000, "CREATE_COMPLETE", "op"],
  ]);
  expect(clock.now()).toBe(20_000);
  await fake.close();
});
