import { PutEventsCommand, type EventBridgeClient } from "@aws-sdk/client-eventbridge";
import { failureOf, isTransient, transient } from "../../core/basics/errors.ts";
import type { Metric } from "../../core/installation/names.ts";
import type { Notice } from "../../core/results/events.ts";
import type { Clock, Notifier } from "../../core/ports/ports.ts";
import { entryOf, type Published } from "../../events/entries.ts";
import type { Fields, Log } from "./log.ts";

const ATTEMPTS = 4;
const PASSING = /^(Internal(Failure|Exception)|ThrottlingException)$/;

/** Logs every notice in brief, and publishes those that others can act on. */
export class EventNotifier implements Notifier {
  readonly #client: EventBridgeClient;
  readonly #installation: string;
  readonly #log: Log;
  readonly #clock: Clock;

  constructor(client: EventBridgeClient, installation: string, log: Log, clock: Clock) {
    this.#client = client;
    this.#installation = installation;
    this.#log = log;
    this.#clock = clock;
  }

  async tell(notice: Notice): Promise<void> {
    const subject = { run: notice.run, ...("key" in notice && { key: notice.key, identity: notice.identity }) };
    const refused = notice.type === "progress" || notice.type === "result" ? undefined : await this.#publish(notice);
    const [fields, metrics] = summaryOf(notice);
    this.#log("INFO", notice.type, { ...subject, ...fields }, metrics);
    // Asking again would not help, and a deployment that worked must not read as failed. An alarm watches this.
    if (refused) this.#log("ERROR", "event-lost", { ...subject, type: notice.type, code: refused }, ["EventsLost"]);
  }

  /** Returns the code of a lasting refusal. PutEvents answers 200 even when it has dropped the entry. */
  async #publish(notice: Published): Promise<string | undefined> {
    const Entries = [entryOf(notice, this.#installation)];
    for (let attempt = 1; ; attempt++) {
      const code = await this.#client.send(new PutEventsCommand({ Entries })).then(
        (reply) => (reply.FailedEntryCount ? (reply.Entries?.[0]?.ErrorCode ?? "InternalFailure") : undefined),
        (error: unknown) => (isTransient(error) ? "InternalFailure" : failureOf(error).code),
      );
      if (code === undefined || !PASSING.test(code)) return code;
      if (attempt === ATTEMPTS) throw transient("EventNotSent", `EventBridge did not take the event: ${code}`);
      await this.#clock.sleep(100 * 2 ** attempt);
    }
  }
}

/** Never values, reasons or messages: logs have more readers than results do. */
function summaryOf(notice: Notice): [Fields, Metric[]] {
  switch (notice.type) {
    case "progress":
      return [{ status: notice.status }, []];
    case "result": {
      const { outcome, action, drift, error } = notice.result;
      const failed = outcome === "failed" || outcome === "rolled-back" || outcome === "timed-out";
      return [{ outcome, action, drift, code: error?.code }, failed ? ["ResourcesFailed"] : []];
    }
    case "resource-changed":
      return [{ outcome: notice.outcome, revision: notice.revision }, ["ResourcesChanged"]];
    case "rollback-started":
      return [{ path: notice.causes[0]?.path }, ["Rollbacks"]];
    case "approval-needed":
      return [{ planId: notice.planId }, ["ApprovalsNeeded"]];
    case "drift-found":
      return [{ changes: notice.changes.length }, ["DriftFound"]];
    case "run-finished": {
      // A run that only waits for approval, or gave way to a newer one, has no problems.
      const { trigger, ok, problems } = notice;
      return [
        { trigger, ok, problems: problems.length },
        problems.length > 0 ? ["RunsFinished", "RunsFailed"] : ["RunsFinished"],
      ];
    }
  }
}
