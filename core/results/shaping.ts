import type { Request } from "../runs/request.ts";
import type { Result } from "./results.ts";
import type { Close } from "../runs/deploy-state.ts";

/** Shapes an ending as the result that users see. */
export function resultOf({ resource, options }: Request, close: Close, more: Partial<Result> = {}): Result {
  const { details, fingerprint: _fingerprint, marks: _marks, outputs = {}, warnings, ...rest } = close;
  const result: Result = { kind: resource.spec.kind, ...more, ...rest, outputs, ...details };
  if (warnings?.length) result.warnings = warnings;
  if (options.mode === "plan" && close.outcome === "unchanged")
    Object.assign(result, { outcome: undefined, action: "none", changes: [] });
  return Object.fromEntries(Object.entries(result).filter(([, value]) => value !== undefined)) as Result;
}

/** A result without its long lists. */
export function briefOf({ kind, outcome, action, drift, changed, id, outputs, error, reason, planId }: Result): Result {
  const shortened = error && { ...error, ...(error.causes ? { causes: error.causes.slice(0, 3) } : {}) };
  return { kind, outcome, action, drift, changed, id, outputs, error: shortened, reason, planId };
}
