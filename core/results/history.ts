import type { RunRecord } from "../ports/records.ts";
import type { Result } from "./results.ts";

/** A finished rollout, as `report` shows it. */
export interface RunHistory extends RunRecord {
  run: string;
  /** For each key, the keys that it waited for. */
  after: Record<string, string[]>;
  resources: Record<string, Result>;
}
