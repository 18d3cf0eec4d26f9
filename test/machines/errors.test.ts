import { CloudFormationClient, DescribeStacksCommand } from "@aws-sdk/client-cloudformation";
import { EC2Client, ReleaseAddressCommand } from "@aws-sdk/client-ec2";
import { GetParameterCommand, SSMClient } from "@aws-sdk/client-ssm";
import { describe, expect, it } from "vitest";
import { AwsAccess } from "../../adapters/aws/access.ts";
import { Bucket } from "../../adapters/aws/bucket.ts";
import { failureOf } from "../../core/basics/errors.ts";
import { withKnownWordsOnly } from "../../core/secrets/reasons.ts";
import { inProcessHandler } from "../../testkit/fakes/aws/transport.ts";
import { errorReply, queryReply, ServiceError } from "../../testkit/fakes/aws/wire.ts";
import { FakeAzure } from "../../testkit/fakes/azure/index.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { storage, template } from "../azure/templates.ts";
import { declareApp, service, topic } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

const PLACE = { account: "111122223333", region: "eu-west-1" };

function awsThat(serve) {
  const requestHandler = inProcessHandler(async (request) => serve(request));
  return new AwsAccess(new VirtualClock(), { ...PLACE, client: { requestHandler } });
}

const describeApp = (aws) =>
  aws.client(CloudFormationClient, {}).send(new DescribeStacksCommand({ StackName: "app" }));
const readParameter = (aws) =>
  aws.client(SSMClient, {}).send(new GetParameterCommand({ Name: "/shop/size" }));
const bucketOf = (aws) => new Bucket(aws, PLACE, "files");
const refusing = (code, status) => errorReply("query", new ServiceError(code, "No.", status));

describe("an error names the call, its target and the status", () => {
  describe.each([
    ["DescribeStacks on app", describeApp],
    ["GetParameter on /shop/size", readParameter],
    ["GetObject on s3://files/a", (aws) => bucketOf(aws).read("a")],
  ])("of %s", (call, send) => {
    it.each([
      [400, "", "UnrecognisedReply"],
      [403, "<html>Blocked</html>", "UnrecognisedReply"],
      [404, "", "UnrecognisedReply"],
      [407, "", "ProxyRefused"],
      [429, "", "Throttled"],
      [502, "<html>Bad gateway", "NoAnswer"],
    ])("for a %i with the body %j", async (status, body, code) => {
      const failure = await send(awsThat(() => ({ status, body }))).catch(failureOf);
      expect(failure.code).toBe(code);
      expect(failure.message).toContain(`(${call} in eu-west-1, status ${status})`);
      expect(failure.message + failure.hint).not.toMatch(/Unknown|Fix what|Deserial/);
    });
  });

  it("of a HEAD, whose refusal never has a body", async () => {
    const aws = awsThat(() => ({ status: 403 }));
    expect(await bucketOf(aws).versionOf("a").catch(failureOf)).toMatchObject({
      code: "AccessDenied",
      message: expect.stringContaining("(HeadObject on s3://files/a in eu-west-1, status 403)"),
    });
  });

  it.each([
    ["AccessDenied", 403, "AccessDenied"],
    ["ExpiredToken", 403, "BadCredentials"],
    ["ValidationError", 400, "ValidationError"],
    ["InternalFailure", 500, "NoAnswer"],
  ])("when AWS says %s", async (name, status, code) => {
    expect(await describeApp(awsThat(() => refusing(name, status))).catch(failureOf)).toMatchObject(
      {
        code,
        message: expect.stringContaining(
          `No. (DescribeStacks on app in eu-west-1, status ${status})`,
        ),
      },
    );
  });

  it("even where the words that may be secret are masked", () => {
    const call = "(UpdateStack on app in eu-west-1, status 400)";
    expect(withKnownWordsOnly(`hunter2 is invalid ${call}`, new Set())).toBe(
      `**** is invalid ${call}`,
    );
  });

  it.each([[403], [500]])("when Azure answers %i", async (status) => {
    const clock = new VirtualClock();
    const azure = new FakeAzure(clock);
    const world = await createWorld({ clock, azure: azure.port() });
    const templateBody = template([storage("logs")]);
    world.declare({ edge: { kind: "azure", resourceGroup: "shop", templateBody } });
    azure.intercept = () => ({ status, headers: { "x-ms-correlation-request-id": "1" } });
    const { error, resources } = await world.plan();
    expect((error ?? resources.edge.error).message).toMatch(
      new RegExp(`\\(GET /subscriptions/\\S+shop\\S*, status ${status}\\)`),
    );
  });
});

describe("a clock that is off", () => {
  /** AWS dates every reply. The date moves, as it does when its whole seconds tick over. */
  function dated(reply, minutes) {
    const date = new Date(Date.now() + minutes * 60_000 + (ticks++ % 2) * 2000).toUTCString();
    return { ...reply, headers: { ...reply.headers, date } };
  }
  let ticks = 0;

  it.each([[4.5], [-4.5], [60]])("by %d minutes leaves AWS's answer as it is", async (minutes) => {
    const aws = awsThat(() => dated(refusing("ValidationError", 400), minutes));
    expect((await describeApp(aws).catch(failureOf)).code).toBe("ValidationError");
  });

  it.each([[4.5], [-4.5]])("by %d minutes creates and updates a stack", async (minutes) => {
    const world = await createWorld({ sockets: false });
    const { requestHandler } = world.aws;
    const { handle } = requestHandler;
    requestHandler.handle = async (...args) => ({
      response: dated((await handle(...args)).response, minutes),
    });
    const clock = {
      now: () => world.clock.now() - minutes * 60_000,
      sleep: (...args) => world.clock.sleep(...args),
    };
    for (const [Version, outcome] of [
      ["1", "created"],
      ["2", "updated"],
    ]) {
      declareApp(world, service(topic), { parameters: { Version } });
      const { stdout } = await world.run(["apply", "--json"], { clock });
      expect(JSON.parse(stdout).resources.app.outcome).toBe(outcome);
    }
  });

  it("signs again by AWS's time when the signature is refused for it", async () => {
    const aws = awsThat(({ headers }) => {
      const stamp = headers["x-amz-date"].replace(/(....)(..)(..)T(..)(..)/, "$1-$2-$3T$4:$5:");
      const isLate = Date.parse(stamp) < Date.now() + 45 * 60_000;
      const answer = queryReply("DescribeStacks", { Stacks: [] });
      return dated(isLate ? refusing("SignatureDoesNotMatch", 403) : answer, 60);
    });
    expect((await describeApp(aws)).Stacks).toEqual([]);
  });

  it("does not make EC2's AuthFailure a passing fault", async () => {
    const aws = awsThat(() => dated(errorReply("ec2", new ServiceError("AuthFailure", "No.")), 5));
    const release = new ReleaseAddressCommand({ AllocationId: "eipalloc-1" });
    const failure = await aws.client(EC2Client, {}).send(release).catch(failureOf);
    expect(failure).toMatchObject({ code: "BadCredentials", nature: "input" });
  });
});

it("uploads with the encryption header, which a policy may demand", async () => {
  const sent = [];
  const aws = awsThat(({ headers }) => {
    sent.push(headers["x-amz-server-side-encryption"]);
    return { status: 200, headers: { etag: '"1"' } };
  });
  await bucketOf(aws).write("a", "text");
  expect(sent).toEqual(["AES256"]);
});
