import * as z from "zod";
import { failureOf, isTransient } from "../core/basics/errors.ts";
import { awsFields, flag, word } from "../core/manifest/fields.ts";
import { parseWith } from "../core/manifest/issues.ts";
import type { Ports } from "../core/ports/ports.ts";
import type { Description } from "../core/results/results.ts";
import { runIdOf, type LastState, type Start } from "../core/runs/execution.ts";
import { STORED } from "../core/runs/stored.ts";
import { describeStacks } from "../kinds/stack/describe.ts";
import { lastState } from "./last-state.ts";

const wanted = flag.optional();
const optionsSchema = z.strictObject({
  stack: word.optional(),
  region: awsFields.region,
  assumeRole: awsFields.assumeRole,
  events: wanted,
  template: wanted,
  resources: wanted,
  policy: wanted,
  changeSets: wanted,
  all: wanted,
});

export async function describe({ input, name }: Start, ports: Ports): Promise<LastState> {
  let result: Description;
  try {
    const options = parseWith(optionsSchema, input, () => "input");
    result = { stacks: await describeStacks(options, ports) };
  } catch (error) {
    if (isTransient(error)) throw error;
    result = { ok: false, error: failureOf(error) };
  }
  const key = STORED.description(runIdOf("describe", name));
  await ports.store.put(key, result);
  return lastState("stacks" in result, [result], key, ports.store);
}
