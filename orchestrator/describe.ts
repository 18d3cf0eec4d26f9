import * as z from "zod";
import { failureOf, isTransient } from "../core/basics/errors.ts";
import { awsFields, flag, word } from "../core/manifest/fields.ts";
import { parseWith } from "../core/manifest/issues.ts";
import { runIdOf, STORED } from "../core/runs/request.ts";
import { describeStacks } from "../kinds/stack/describe.ts";
import { defineHandler, type LastState, type Start } from "../adapters/handler.ts";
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

export const handler = defineHandler(async ({ input, name }: Start, ports): Promise<LastState> => {
  let result: object;
  try {
    const options = parseWith(optionsSchema, input, () => "input");
    result = { stacks: await describeStacks(options, ports) };
  } catch (error) {
    if (isTransient(error)) throw error;
    result = { ok: false, error: failureOf(error) };
  }
  const key = STORED.result(runIdOf("describe", name));
  await ports.store.put(key, result);
  return lastState("stacks" in result, [result], key, ports.store);
});
