import { defineHandler } from "../adapters/handler.ts";
import { isMap } from "../core/basics/digest.ts";
import { refusal } from "../core/basics/errors.ts";
import type { LastState } from "../core/runs/execution.ts";

/**
 * A Fail state cannot carry a cause that is only known at run time on every engine. A last task
 * that throws can.
 */
export const handler = defineHandler(({ output }: LastState): Promise<never> => {
  const { error, outcome } = output as Record<string, unknown>;
  const names: Record<string, string> = {
    "needs-approval": "NeedsApproval",
    superseded: "Superseded",
    skipped: "Skipped",
  };
  const code = isMap(error) ? String(error.code) : (names[String(outcome)] ?? "RunFailed");
  return Promise.reject(refusal(code, JSON.stringify(output), ""));
});
