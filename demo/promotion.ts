import assert from "node:assert/strict";
import {
  CloudWatchClient,
  PutMetricAlarmCommand,
  SetAlarmStateCommand,
} from "@aws-sdk/client-cloudwatch";
import type { Site } from "../testkit/emulated/site.ts";
import type { Narrator } from "./narrator.ts";

const MANIFEST = "release/stackhand.yaml";
const AlarmName = "jobs-errors";

export async function showPromotion(narrator: Narrator, site: Site): Promise<void> {
  const cloudWatch = site.aws.client(CloudWatchClient, {});
  const setAlarm = async (StateValue: "OK" | "ALARM", StateReason: string): Promise<void> => {
    await cloudWatch.send(new SetAlarmStateCommand({ AlarmName, StateValue, StateReason }));
    console.log(`${AlarmName} is ${StateValue}`);
  };
  const expectReleases = (...expected: (string | undefined)[]): void => {
    const environments = ["dev", "staging", "prod"];
    const releases = environments.map((name) => site.cfn.stack(`jobs-${name}`)?.parameters.Release);
    console.log(environments.map((name, at) => `${name}: ${releases[at] ?? "none"}`).join(", "));
    assert.deepEqual(releases, expected);
  };
  await cloudWatch.send(
    new PutMetricAlarmCommand({
      AlarmName,
      Namespace: "Jobs",
      MetricName: "Errors",
      Statistic: "Sum",
      Period: 60,
      EvaluationPeriods: 1,
      Threshold: 0,
      ComparisonOperator: "GreaterThanThreshold",
    }),
  );

  narrator.heading("A promotion through three environments");
  console.log(site.read(MANIFEST));
  narrator.say("Release 1 fails in staging, where an alarm is firing, so it never reaches prod.");
  await setAlarm("ALARM", "12 jobs failed");
  assert.match(await narrator.command("apply release --all --remote", 1), /12 jobs failed/);
  expectReleases("1", "1", undefined);

  narrator.say("Release 2 passes staging, and waits at prod's gate with no execution running.");
  narrator.edit(MANIFEST, 'Release: "1"', 'Release: "2"');
  await setAlarm("OK", "No jobs failed");
  const held = await narrator.command("apply release --all --remote", 3);
  expectReleases("2", "2", undefined);

  narrator.say("Approving gives prod what staging had.");
  await narrator.command(`approve ${/--approve (\S+)/.exec(held)?.[1]}`);
  expectReleases("2", "2", "2");
}
