import type { Arm } from "./arm.ts";
import type { AzureContext, AzureStep, Review } from "./context.ts";
import { isInternal, Unserved } from "./faults.ts";
import { ask, openQuestion } from "./questions.ts";
import type { Request } from "./request.ts";

const WHAT_IF_ATTEMPTS = 3;
const RETRY_SECONDS = 10;
/** Stands in for a what-if that Azure could not carry out. */
export const NO_PREVIEW = {
  status: "Succeeded",
  properties: { changes: [], diagnostics: [{ message: "It failed inside Azure each time" }] },
};

/** Asks again after a failure inside Azure, and in the end answers with `NO_PREVIEW`. */
export async function askWhatIf(
  context: AzureContext,
  arm: Arm,
  request: Request,
  review: Review,
): Promise<{ body: unknown } | AzureStep> {
  const failures = openQuestion(context, review.basis)?.failures ?? 0;
  const answer = await ask(context, arm, "what-if", request, { ...review, failures }).catch(
    (error: unknown) => {
      if (!(error instanceof Unserved && error.status === 500)) throw error;
    },
  );
  if (answer && ("next" in answer || !isInternal((answer.body as { error?: unknown })?.error)))
    return answer;
  if (failures + 1 >= WHAT_IF_ATTEMPTS) return { body: NO_PREVIEW };
  return {
    next: "plan",
    stepState: { ...review, phase: "what-if", url: undefined, failures: failures + 1 },
    pause: { status: "trying what-if again", seconds: RETRY_SECONDS },
  };
}
