import type { Notice } from "../core/results/events.ts";

export const SOURCE = "stackhand";

export type Published = Exclude<Notice, { type: "progress" | "result" }>;

export const DETAIL_TYPES: Record<Published["type"], string> = {
  "resource-changed": "Stackhand Resource Changed",
  "rollback-started": "Stackhand Rollback Started",
  "approval-needed": "Stackhand Approval Needed",
  "drift-found": "Stackhand Drift Found",
  "run-finished": "Stackhand Run Finished",
};

/** Under the 256 KB that EventBridge, SNS, SQS and an asynchronous Lambda call all take, with room for the envelope. */
const MAX_DETAIL_BYTES = 200_000;
const MAX_TEXT_CHARACTERS = 4_000;

/** The entry for PutEvents. Long texts are cut, and the list is halved until it fits. */
export function entryOf(notice: Published, installation: string): { Source: string; DetailType: string; Detail: string } {
  const [field, list] = listOf(notice);
  for (let kept = list.length; ; kept = Math.floor(kept / 2)) {
    const shortened = kept < list.length ? { [field]: list.slice(0, kept), omitted: list.length - kept } : {};
    const Detail = JSON.stringify({ ...notice, installation, ...shortened }, cutText);
    if (kept === 0 || Buffer.byteLength(Detail) <= MAX_DETAIL_BYTES)
      return { Source: SOURCE, DetailType: DETAIL_TYPES[notice.type], Detail };
  }
}

function listOf(notice: Published): [field: string, list: object[]] {
  if ("problems" in notice) return ["problems", notice.problems];
  if ("causes" in notice) return ["causes", notice.causes];
  // Whoever approves must see the losses, so they are the last to go.
  const changes = "changes" in notice ? notice.changes : [];
  return ["changes", changes.toSorted((a, b) => Number(b.destructive === true) - Number(a.destructive === true))];
}

function cutText(_: string, value: unknown): unknown {
  return typeof value === "string" && value.length > MAX_TEXT_CHARACTERS ? `${value.slice(0, MAX_TEXT_CHARACTERS)}...` : value;
}
