import { DynamoDBClient, type AttributeValue } from "@aws-sdk/client-dynamodb";
import { failureOf } from "../../core/basics/errors.ts";
import { namesOf, TABLE, type Address } from "../../core/installation/names.ts";
import type { Aws, Clock } from "../../core/ports/ports.ts";

export type Item = Record<string, AttributeValue>;

/**
 * The installation's one DynamoDB table. The ledger, the task tokens and the engine each keep to
 * their own partitions.
 */
export class Table {
  readonly name: string;
  readonly client: DynamoDBClient;
  readonly #clock: Clock;

  constructor(aws: Aws, address: Address, clock: Clock) {
    this.name = namesOf(address).table;
    this.client = aws.client(DynamoDBClient, { region: address.region });
    this.#clock = clock;
  }

  at(partition: string, key: string): { TableName: string; Key: Item } {
    return {
      TableName: this.name,
      Key: { [TABLE.partition]: { S: partition }, [TABLE.sort]: { S: key } },
    };
  }

  expiryIn(days: number): AttributeValue {
    return { N: String(Math.floor(this.#clock.now() / 1000) + days * 86_400) };
  }
}

/** Says whether a conditional write took place. */
export async function conditionHeld(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if (failureOf(error).code === "ConditionalCheckFailedException") return false;
    throw error;
  }
}
