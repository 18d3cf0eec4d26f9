import { randomUUID } from "node:crypto";
import { DeleteItemCommand, UpdateItemCommand } from "@aws-sdk/client-dynamodb";
import { SendTaskSuccessCommand, type SFNClient } from "@aws-sdk/client-sfn";
import { failureOf } from "../../core/basics/errors.ts";
import { TABLE } from "../../core/installation/names.ts";
import type { Wakeups, Watch } from "../../core/ports/ports.ts";
import { conditionHeld, type Table } from "./table.ts";

const KEPT_DAYS = 2;
const CLOSED_TASK = /^(TaskTimedOut|TaskDoesNotExist|InvalidToken)$/;

/**
 * A run's item holds either the token of its wait, or the mark of a wake-up that nobody has had
 * yet. A wake-up swaps the token for its mark in one write, and takes the mark away only once the
 * token is completed. So whatever fails in between, the next wait ends at once.
 */
export class TokenWakeups implements Wakeups {
  readonly #client: SFNClient;
  readonly #table: Table;
  readonly #covered: ReadonlySet<string>;

  /** `covered` has each `ACCOUNT/REGION` whose events reach us. */
  constructor(client: SFNClient, table: Table, covered: string[]) {
    this.#client = client;
    this.#table = table;
    this.#covered = new Set(covered);
  }

  covers({ account, region }: Watch): boolean {
    return this.#covered.has(`${account}/${region}`);
  }

  async wait(run: string, token: string): Promise<void> {
    const table = this.#table;
    const item = table.at(TABLE.wakeups, run);
    const keep = new UpdateItemCommand({
      ...item,
      UpdateExpression: `SET taskToken = :token, ${TABLE.expiry} = :expiry`,
      ConditionExpression: "attribute_not_exists(wakeMark)",
      ExpressionAttributeValues: { ":token": { S: token }, ":expiry": table.expiryIn(KEPT_DAYS) },
    });
    if (await conditionHeld(table.client.send(keep))) return;
    // In this order, the look that follows the wait comes after every wake-up whose mark is
    // removed.
    await table.client.send(new DeleteItemCommand(item));
    await this.#complete(token);
  }

  async wake(run: string): Promise<void> {
    const table = this.#table;
    const item = table.at(TABLE.wakeups, run);
    const mark = { ":mark": { S: randomUUID() } };
    const swap = new UpdateItemCommand({
      ...item,
      UpdateExpression: `SET wakeMark = :mark, ${TABLE.expiry} = :expiry REMOVE taskToken`,
      ExpressionAttributeValues: { ...mark, ":expiry": table.expiryIn(KEPT_DAYS) },
      ReturnValues: "ALL_OLD",
    });
    const token = (await table.client.send(swap)).Attributes?.taskToken?.S;
    if (token === undefined || !(await this.#complete(token))) return;
    const unmark = new DeleteItemCommand({
      ...item,
      ConditionExpression: "wakeMark = :mark",
      ExpressionAttributeValues: mark,
    });
    await conditionHeld(table.client.send(unmark));
  }

  /** Says whether a task was still waiting for the token. */
  async #complete(taskToken: string): Promise<boolean> {
    try {
      await this.#client.send(new SendTaskSuccessCommand({ taskToken, output: "{}" }));
      return true;
    } catch (error) {
      if (CLOSED_TASK.test(failureOf(error).code)) return false;
      throw error;
    }
  }
}
