import { AwsAccess } from "../../adapters/aws/access.ts";
import { systemClock } from "../../adapters/clock.ts";
import { STACK_MARK } from "../../core/installation/names.ts";
import { nameIn } from "../../kinds/stack/api.ts";
import { loopbackEnvironment } from "../environment.ts";
import {
  DEFAULT_ACCOUNT,
  DEFAULT_REGION,
  FakeAws,
  type StackStatusEvent,
} from "../fakes/aws/index.ts";
import { FakeAzure } from "../fakes/azure/index.ts";
import { FakeEc2 } from "../fakes/ec2/index.ts";
import { startMiniStack } from "./emulator.ts";
import { startGateway, type Forward, type Passage } from "./gateway.ts";
import { deliverServiceEvent } from "./service-events.ts";

export const ADDRESS = {
  name: "stackhand",
  partition: "aws",
  account: DEFAULT_ACCOUNT,
  region: DEFAULT_REGION,
};

/** The emulator's own administrator. Each function signs with a key of its role. */
const OWNER = { accessKeyId: "test", secretAccessKey: "test" };

/** The element that holds the stacks in the answer to each listing. */
const LISTINGS: Record<string, string> = { DescribeStacks: "Stacks", ListStacks: "StackSummaries" };

/**
 * An empty AWS account and Azure subscription on loopback, which look the same to every caller.
 * MiniStack hosts an installation, enforces its IAM policies and has all services but two. The
 * other stacks and the networks are in our fakes, since MiniStack's CloudFormation sends no status
 * events and cannot be told to fail or take its time.
 */
export async function startAccount() {
  const fake = new FakeAws(systemClock);
  const ec2 = new FakeEc2(systemClock);
  const azure = new FakeAzure(systemClock);
  Object.assign(fake.settings, { resourceSeconds: 0.3, changeSetSeconds: 0.2, driftSeconds: 0.2 });
  Object.assign(azure.cloud.settings, { resourceSeconds: 1, deleteSeconds: 1, whatIfSeconds: 0 });
  fake.mount("ec2", ec2.handler);
  const fakeUrl = await fake.listen();
  const gateway = await startGateway({ azure, aws: route });
  const { AZURE_SUBSCRIPTION_ID: subscription = "", ...azureSettings } = azure.env(
    gateway.url.replace("http:", "https:"),
  );
  const settings = {
    ...azureSettings,
    AUTH: "true",
    MINISTACK_ACCOUNT_ID: ADDRESS.account,
    AWS_ENDPOINT_URL: gateway.url,
  };
  const emulator = await startMiniStack(settings).catch(async (error: unknown) => {
    await Promise.all([gateway.close(), fake.close()]);
    throw error;
  });
  const aws = new AwsAccess(systemClock, {
    ...ADDRESS,
    client: { endpoint: gateway.url, credentials: OWNER },
  });
  const installationStacks = new Set<string>();
  const emulatedChangeSets = new Set<string>();

  async function route(passage: Passage, forward: Forward): ReturnType<Forward> {
    account.onPassage(passage);
    if (passage.service === "cloudformation") return routeStackCall(passage, forward);
    if (passage.service === "ec2") return forward(fakeUrl);
    const reply = await forward(emulator.url);
    if (reply.status < 300) await copyForCloudFormation(passage);
    return reply;
  }

  async function routeStackCall(passage: Passage, forward: Forward): ReturnType<Forward> {
    const input = new URLSearchParams(passage.body.toString());
    const name = nameIn(input.get("StackName") ?? "");
    // An installation begins with its storage stack.
    if (input.get("TemplateBody")?.includes(STACK_MARK))
      installationStacks.add(name).add(name.replace(/-storage$/, ""));
    // A change set's ARN holds its own name, and not its stack's.
    const changeSet = nameIn(input.get("ChangeSetName") ?? "");
    if (
      installationStacks.has(name) ||
      emulatedChangeSets.has(changeSet) ||
      account.isEmulated(passage)
    ) {
      if (changeSet) emulatedChangeSets.add(changeSet);
      return forward(emulator.url);
    }
    const reply = await forward(fakeUrl);
    const element =
      name === "" && !input.has("NextToken") ? LISTINGS[input.get("Action") ?? ""] : undefined;
    if (!element || reply.status >= 300) return reply;
    const members =
      new RegExp(`<${element}>(.*)</${element}>`, "s").exec(
        (await forward(emulator.url)).body.toString(),
      )?.[1] ?? "";
    const body = reply.body
      .toString()
      .replace(`<${element}/>`, `<${element}></${element}>`)
      .replace(`<${element}>`, (tag) => tag + members);
    return {
      status: reply.status,
      headers: { "content-type": "text/xml" },
      body: Buffer.from(body),
    };
  }

  /** The fake CloudFormation reads templates and SSM parameters from the fakes beside it. */
  async function copyForCloudFormation({
    service,
    method,
    path,
    headers,
    body,
    region,
  }: Passage): Promise<void> {
    if (headers["x-amz-target"] === "AmazonSSM.PutParameter") {
      const { Name, Value, Type } = JSON.parse(body.toString()) as {
        Name: string;
        Value: string;
        Type?: string;
      };
      fake.ssm.set(Name, Value, { region, secure: Type === "SecureString" });
    }
    const [, bucket, key] =
      service === "s3" && method === "PUT" ? (/^\/([^/]+)\/([^?]+)/.exec(path) ?? []) : [];
    if (!bucket || !key || !/\.(template|ya?ml|json)$/.test(key)) return;
    fake.s3.put(bucket, decodeURIComponent(key), body.toString());
  }

  const account = {
    aws,
    fake,
    azure,
    subscription,
    ec2: ec2.region(),
    cfn: fake.cloudformation(),
    env: loopbackEnvironment(gateway.url),
    /**
     * Replace these to see each request, to lose a status event, or to send a call to MiniStack's
     * own CloudFormation.
     */
    onPassage: (_passage: Passage): void => undefined,
    isLost: (_event: StackStatusEvent): boolean => false,
    isEmulated: (_passage: Passage): boolean => false,

    send: (event: object): Promise<number> => deliverServiceEvent(aws, event),

    async close(): Promise<void> {
      await Promise.all([fake.close(), azure.close()]);
      await emulator.stop();
      await gateway.close();
    },
  };
  fake.onEvent = (event) =>
    void (
      account.isLost(event) || account.send(event).catch((error: unknown) => console.error(error))
    );
  return account;
}
