import { describe, expect, it } from "vitest";
import { createLog } from "../../adapters/aws/log.ts";
import { EventPublisher } from "../../adapters/aws/publisher.ts";
import { transient } from "../../core/basics/errors.ts";
import { DETAIL_TYPES, entryOf } from "../../events/entries.ts";
import { incomingSchema } from "../../events/incoming.ts";
import { detailSchema, outgoingSchema } from "../../events/outgoing.ts";
import { textOf } from "../../events/text.ts";
import { BUCKET } from "../../testkit/in-process/installation.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { createInstalledWorld } from "../support/installed-world.ts";
import { samples } from "./samples.ts";

const out = samples("out");
const noticeOf = (type) => {
  const { installation: _, ...notice } = out[type].detail;
  return notice;
};

describe("the samples", () => {
  it.each(Object.entries(samples("in")))("%s is an event that on-event reads", (_, event) => {
    expect(incomingSchema.safeParse(event).error).toBeUndefined();
  });

  it.each(Object.keys(DETAIL_TYPES))(
    "%s fits its schema, and is what its notice becomes",
    (type) => {
      expect(outgoingSchema.parse(out[type]).detail).toEqual(out[type].detail);
      const { Source, DetailType, Detail } = entryOf(noticeOf(type), "stackhand");
      expect(out[type]).toMatchObject({
        source: Source,
        "detail-type": DetailType,
        detail: JSON.parse(Detail),
      });
    },
  );

  it("each start an execution that succeeds", async () => {
    const site = await createInstalledWorld();
    const template = {
      Parameters: { Subject: { Type: "String" } },
      Resources: { Topic: { Type: "AWS::SNS::Topic" } },
    };
    const manifest = {
      resources: {
        web: { kind: "stack", template: "../templates/app.yaml", parameters: { Subject: "web" } },
      },
    };
    site.aws.s3.put(BUCKET, "templates/app.yaml", JSON.stringify(template));
    site.aws.s3.put(BUCKET, "shop/stackhand.yaml", JSON.stringify(manifest));
    await site.clock.sleep(60_000);
    const { "deploy-absent": last, ...others } = samples("start");
    for (const [name, input] of [...Object.entries(others), ["deploy-absent", last]]) {
      const here = JSON.parse(
        JSON.stringify(input).replace("stackhand-111122223333-eu-west-1", BUCKET),
      );
      const { execution } = await site.execute(name.split("-")[0], here);
      expect([name, execution.status, execution.error]).toEqual([name, "SUCCEEDED", undefined]);
    }
    expect(site.cfn.operations.map(({ action, stackName }) => `${action} ${stackName}`)).toEqual([
      "CreateStack app",
      "CreateStack web",
      "DeleteStack app",
    ]);
  });
});

it("a plan too long for one event keeps its losses, and says how much is left out", () => {
  const notice = noticeOf("approval-needed");
  const harmless = Array.from({ length: 3000 }, (_, index) => ({
    action: "add",
    path: `Ü${index}`.repeat(30),
    type: "AWS::SNS::Topic",
  }));
  const { Detail } = entryOf(
    { ...notice, reason: "r".repeat(300_000), changes: [...harmless, ...notice.changes] },
    "stackhand",
  );
  const detail = detailSchema.parse(JSON.parse(Detail));
  expect(Buffer.byteLength(Detail)).toBeLessThan(250_000);
  expect(detail.changes[0].path).toBe("Table");
  expect(detail.changes.length + detail.omitted).toBe(3001);
  expect(textOf(detail, "eu-west-1").body).toContain("... and 2951 more");
});

describe("as text", () => {
  it.each([
    ["resource-changed", "stacks/app.yaml: updated"],
    ["rollback-started", "- app/Queue (AWS::SQS::Queue): The retention period is too short"],
    [
      "approval-needed",
      "To approve: stackhand approve 5f0c2a9e-8d41b7c0a3e96f125b70 --region eu-west-1",
    ],
    ["drift-found", 'VisibilityTimeout: "30" -> "300"'],
    ["run-finished", "A run (upload) did not succeed: 2 unchanged, 1 rolled-back"],
  ])("%s says what a person needs", (type, words) =>
    expect(textOf(out[type].detail, "eu-west-1").body).toContain(words),
  );

  it("a subject is one that SNS takes", () => {
    const { subject } = textOf(
      { ...out["resource-changed"].detail, key: "stacks/é\n".repeat(40) },
      "eu-west-1",
    );
    expect(subject).toMatch(/^[ -~]{1,99}$/);
  });
});

describe("the publisher", () => {
  const dropped = (ErrorCode) => ({ FailedEntryCount: 1, Entries: [{ ErrorCode }] });
  function notifierWith(...replies) {
    const seen = { sent: 0, lines: [] };
    const send = async () => {
      const reply = replies[Math.min(seen.sent++, replies.length - 1)];
      if (reply instanceof Error) throw reply;
      return reply;
    };
    const log = createLog("stackhand", "finish", (line) => seen.lines.push(JSON.parse(line)));
    return Object.assign(seen, {
      publisher: new EventPublisher({ send }, "stackhand", log, new VirtualClock()),
    });
  }

  it("sends an entry again that EventBridge dropped, and counts it once", async () => {
    const seen = notifierWith(dropped("ThrottlingException"), transient("NoAnswer", "lost"), {
      FailedEntryCount: 0,
    });
    await seen.publisher.publish(noticeOf("run-finished"));
    expect(seen.sent).toBe(3);
    expect(seen.lines).toMatchObject([
      {
        message: "run-finished",
        RunsFailed: 1,
        _aws: { CloudWatchMetrics: [{ Namespace: "Stackhand" }] },
      },
    ]);
  });

  it("has the step run again when the outage lasts", async () => {
    const { publisher } = notifierWith(dropped("InternalFailure"));
    await expect(publisher.publish(noticeOf("drift-found"))).rejects.toMatchObject({
      failure: { nature: "transient" },
    });
  });

  it("raises an alarm, and fails no deployment, when EventBridge refuses for good", async () => {
    const seen = notifierWith(dropped("AccessDeniedException"));
    await seen.publisher.publish(noticeOf("resource-changed"));
    expect(seen.lines.at(-1)).toMatchObject({
      level: "ERROR",
      code: "AccessDeniedException",
      EventsLost: 1,
    });
  });

  it("only logs a result, without its outputs or message", async () => {
    const seen = notifierWith();
    const result = {
      outcome: "failed",
      outputs: { Url: "private" },
      error: { code: "Broke", message: "private" },
    };
    await seen.publisher.publish({ type: "result", run: "deploy.a", key: "app", result });
    expect(seen).toMatchObject({
      sent: 0,
      lines: [{ outcome: "failed", code: "Broke", ResourcesFailed: 1 }],
    });
    expect(JSON.stringify(seen.lines)).not.toContain("private");
  });
});
