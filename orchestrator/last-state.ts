import { ENGINE_LIMITS } from "../core/basics/limits.ts";
import type { Store } from "../core/ports/ports.ts";
import type { LastState } from "../core/runs/execution.ts";

/** A cause is quoted once more on its way into history, which can double it. */
const ROOM = {
  succeed: ENGINE_LIMITS.payloadBytes - 8_192,
  fail: ENGINE_LIMITS.causeCharacters / 2 - 1_024,
};

/**
 * Ends an execution with the first of `forms` that fits: the whole result, then ever shorter ones.
 * A shortened one has `result`, the address of the whole, which the caller has stored under `key`.
 */
export function lastState(
  ok: boolean,
  forms: [object, ...object[]],
  key: string,
  store: Store,
): LastState {
  const next = ok ? "succeed" : "fail";
  const [whole, ...shorter] = forms;
  const result = store.url(key);
  const fitting = [whole, ...shorter.map((form) => ({ ...form, result }))].find(
    (form) => Buffer.byteLength(JSON.stringify(form)) <= ROOM[next],
  );
  return { next, output: fitting ?? { ok, result } };
}
