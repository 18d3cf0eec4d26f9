import type { FakeS3 } from "../s3.ts";
import type { Place, Settings } from "../settings.ts";
import type { FakeSsm } from "../ssm.ts";
import type { Timeline } from "../timeline.ts";

export interface StackStatusEvent {
  version: "0";
  id: string;
  "detail-type": "CloudFormation Stack Status Change";
  source: "aws.cloudformation";
  account: string;
  time: string;
  region: string;
  resources: string[];
  detail: {
    "stack-id": string;
    "status-details": { status: string; "status-reason": string };
    "client-request-token": string;
  };
}

export interface Surroundings extends Place {
  timeline: Timeline;
  settings: Settings;
  s3: FakeS3;
  ssm: FakeSsm;
  publish(event: StackStatusEvent): void;
}
