import type { Failure } from "../core/basics/errors.ts";
import { ENGINE_LIMITS } from "../core/basics/limits.ts";
import type { Store } from "../core/ports/ports.ts";
import type { LastState } from "../core/runs/execution.ts";

const MAX_OUTPUT_BYTES = ENGINE_LIMITS.payloadBytes - 8_192;

const ERRORS_BY_OUTCOME: Record<string, string> = {
  "needs-approval": "NeedsApproval",
  superseded: "Superseded",
  skipped: "Skipped",
};

/**
 * Ends an execution with the first of `forms` that fits: the whole result, then ever shorter ones.
 * A shortened one has `result`, the address of the whole, which the caller has stored under `key`.
 */
export function lastState(
  ok: boolean,
  [whole, ...shorter]: [object, ...object[]],
  key: string,
  store: Store,
): LastState {
  const result = store.url(key);
  const forms = [whole, ...shorter.map((form) => ({ ...form, result }))];
  const shortest = { ok, result };
  if (ok) {
    const fits = (form: object): boolean =>
      Buffer.byteLength(JSON.stringify(form)) <= MAX_OUTPUT_BYTES;
    return { next: "succeed", output: forms.find(fits) ?? shortest };
  }
  const error = errorNameOf(whole);
  // In the form of a handler's error, so that callers read every cause in one way.
  const causeOf = (form: object): string =>
    JSON.stringify({ errorType: error, errorMessage: JSON.stringify(form) });
  const fits = (form: object): boolean =>
    Buffer.byteLength(causeOf(form)) <= ENGINE_LIMITS.causeCharacters;
  return { next: "fail", error, cause: causeOf(forms.find(fits) ?? shortest) };
}

function errorNameOf({ error, outcome = "" }: { error?: Failure; outcome?: string }): string {
  const name = error?.code ?? ERRORS_BY_OUTCOME[outcome] ?? "RunFailed";
  return name.slice(0, ENGINE_LIMITS.errorCharacters);
}
