import {
  CloudFormation,
  type CreateStackInput,
  type UpdateStackInput,
} from "@aws-sdk/client-cloudformation";
import { onTestFinished } from "vitest";
import { FakeAws } from "../../testkit/fakes/aws/index.ts";

export const CREDENTIALS = { accessKeyId: "test", secretAccessKey: "test" };

/** A fake on loopback with a real client, for the fake's own tests. Time moves only by `pass`. */
export async function rig() {
  let now = Date.parse("2027-01-04T09:00:00Z");
  const fake = new FakeAws({ now: () => now, sleep: () => new Promise(() => {}) });
  const config = {
    endpoint: await fake.listen(),
    region: "us-east-1",
    credentials: CREDENTIALS,
    maxAttempts: 1,
  };
  onTestFinished(() => fake.close());
  const cfn = new CloudFormation(config);
  const pass = (seconds = 600) => void (now += seconds * 1000);
  const describe = async (StackName = "app") =>
    (await cfn.describeStacks({ StackName })).Stacks![0]!;
  return {
    fake,
    config,
    cfn,
    pass,
    describe,
    region: fake.cloudformation(),
    status: async (name = "app") => (await describe(name)).StackStatus,
    /** Oldest first, as `LOGICAL_ID STATUS reason`. */
    async story(StackName = "app") {
      const events = (await cfn.describeStackEvents({ StackName })).StackEvents!.toReversed();
      return events.map((event) =>
        `${event.LogicalResourceId} ${event.ResourceStatus} ${event.ResourceStatusReason ?? ""}`.trim(),
      );
    },
    async create(TemplateBody: string, more: Partial<CreateStackInput> = {}) {
      const { StackId } = await cfn.createStack({ StackName: "app", TemplateBody, ...more });
      pass();
      return StackId!;
    },
    async update(TemplateBody: string, more: Partial<UpdateStackInput> = {}) {
      await cfn.updateStack({ StackName: "app", TemplateBody, ...more });
      pass();
    },
  };
}

export function template(Resources: object, sections: object = {}): string {
  return JSON.stringify({ ...sections, Resources });
}

export function queue(Properties: object = {}, Fake?: object, attributes: object = {}): object {
  return { Type: "AWS::SQS::Queue", Properties, Metadata: Fake && { Fake }, ...attributes };
}

export function nested(key: string): object {
  return {
    Type: "AWS::CloudFormation::Stack",
    Properties: { TemplateURL: `https://files.s3.amazonaws.com/${key}` },
  };
}

export const ONE = template({ A: queue({ Delay: 1 }) });
export const TWO = template({ A: queue({ Delay: 2 }) });
