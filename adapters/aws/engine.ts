import { UpdateItemCommand } from "@aws-sdk/client-dynamodb";
import {
  DescribeExecutionCommand,
  StartExecutionCommand,
  type SFNClient,
} from "@aws-sdk/client-sfn";
import { failureOf } from "../../core/basics/errors.ts";
import { TABLE, type Names } from "../../core/installation/names.ts";
import type { Clock, Engine, MachineName } from "../../core/ports/ports.ts";
import type { Table } from "./table.ts";

/**
 * DescribeExecution is eventually consistent. An execution that it has not known for this long is
 * really gone.
 */
const UNKNOWN_GRACE_MS = 60_000;

/** Listed by the endings, so that a status that we do not know never frees a lock. */
const ENDED: ReadonlySet<string | undefined> = new Set([
  "SUCCEEDED",
  "FAILED",
  "TIMED_OUT",
  "ABORTED",
]);

export function hasEnded(status: string | undefined): boolean {
  return ENDED.has(status);
}

export function isUnknownToStepFunctions(error: unknown): boolean {
  return /^(Execution|StateMachine)DoesNotExist$/.test(failureOf(error).code);
}

export class StepFunctionsEngine implements Engine {
  readonly #client: SFNClient;
  readonly #names: Names;
  readonly #table: Table;
  readonly #clock: Clock;

  constructor(client: SFNClient, names: Names, table: Table, clock: Clock) {
    this.#client = client;
    this.#names = names;
    this.#table = table;
    this.#clock = clock;
  }

  async start(machine: MachineName, name: string, input: object): Promise<string> {
    const stateMachineArn = this.#names.machineArn(machine);
    try {
      await this.#client.send(
        new StartExecutionCommand({ stateMachineArn, name, input: JSON.stringify(input) }),
      );
    } catch (error) {
      if (failureOf(error).code !== "ExecutionAlreadyExists") throw error;
    }
    return this.idOf(machine, name);
  }

  idOf(machine: MachineName, name: string): string {
    return this.#names.executionArn(machine, name);
  }

  /** Throws when it cannot tell. */
  async isRunning(executionArn: string): Promise<boolean> {
    try {
      return !hasEnded(
        (await this.#client.send(new DescribeExecutionCommand({ executionArn }))).status,
      );
    } catch (error) {
      if (!isUnknownToStepFunctions(error)) throw error;
      return this.#clock.now() - (await this.#firstMissedAt(executionArn)) < UNKNOWN_GRACE_MS;
    }
  }

  /** Kept in the table because each look may come from another process. */
  async #firstMissedAt(execution: string): Promise<number> {
    const now = this.#clock.now();
    const command = new UpdateItemCommand({
      ...this.#table.at(TABLE.missing, execution),
      UpdateExpression: `SET missedAt = if_not_exists(missedAt, :now), ${TABLE.expiry} = :expiry`,
      ExpressionAttributeValues: { ":now": { N: String(now) }, ":expiry": this.#table.expiryIn(7) },
      ReturnValues: "ALL_NEW",
    });
    return Number((await this.#table.client.send(command)).Attributes?.missedAt?.N ?? now);
  }
}
