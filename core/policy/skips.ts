import type { Ending } from "../ports/kind.ts";
import type { ResourceRecord } from "../ports/records.ts";

/** Reasons for which an unattended run leaves a resource alone. Its dependants wait too, and nobody is told again. */
export const QUIET_CODES: ReadonlySet<string | undefined> = new Set(["Busy", "Held", "SweepLimit"]);

function leftAlone(code: string, message: string, hint: string): Ending {
  return { outcome: "skipped", changed: false, reason: message, error: { code, message, hint, nature: "transient" } };
}

export function busy(who: string): Ending {
  return leftAlone("Busy", `${who} is working on it.`, "The next sweep looks again.");
}

export function held({ last }: ResourceRecord): Ending {
  const hint = last?.planId ? `Run \`stackhand approve ${last.planId}\`.` : "Change its files, or run `stackhand retry`.";
  return leftAlone("Held", `This revision ended as ${last?.outcome} in ${last?.run}, and is not tried again unasked.`, hint);
}

export function cancelledEarlier(): Ending {
  return leftAlone("Held", "The run of these files was cancelled.", "Change its files, or run `stackhand retry`.");
}

export function overLimit(limit: number): Ending {
  const hint = "Find what changed them. The next sweep goes on, unless you run `stackhand pause`.";
  return leftAlone("SweepLimit", `The sweep stopped after changing ${limit} resources.`, hint);
}
