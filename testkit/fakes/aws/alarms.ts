import type { FakeAws } from "./index.ts";
import { placeKey, type Place } from "./settings.ts";

type State = "OK" | "ALARM" | "INSUFFICIENT_DATA";

/** CloudWatch's DescribeAlarms, for alarms whose states a test sets. */
export function mountAlarms(fake: FakeAws): {
  set(name: string, state: State, place?: Partial<Place>): void;
} {
  const states = new Map<string, State>();
  fake.mount("monitoring", async ({ body, account, region }) => {
    const { AlarmNames = [] } = JSON.parse(body.toString()) as { AlarmNames?: string[] };
    const MetricAlarms = AlarmNames.flatMap((AlarmName) => {
      const StateValue = states.get(`${placeKey({ account, region })} ${AlarmName}`);
      return StateValue ? { AlarmName, StateValue, StateReason: "Threshold Crossed" } : [];
    });
    return {
      status: 200,
      headers: { "content-type": "application/x-amz-json-1.0" },
      body: JSON.stringify({ MetricAlarms }),
    };
  });
  return { set: (name, state, place = {}) => void states.set(`${placeKey(place)} ${name}`, state) };
}
