import { GetItemCommand, paginateQuery, PutItemCommand } from "@aws-sdk/client-dynamodb";
import { TABLE } from "../../core/installation/names.ts";
import { decodeItem, encodeItem } from "../../core/ports/ledger-item.ts";
import type { Ledger, Versioned } from "../../core/ports/ports.ts";
import type { Tables } from "../../core/ports/records.ts";
import { conditionHeld, type Item, type Table } from "./table.ts";

/** As long as Step Functions keeps the executions. */
const RUN_DAYS = 90;

/** Each of the ledger's tables is a partition, so one consistent query lists it. */
export class DynamoLedger implements Ledger {
  readonly #table: Table;

  constructor(table: Table) {
    this.#table = table;
  }

  async get<Name extends keyof Tables>(name: Name, key: string): Promise<Versioned<Tables[Name]>> {
    const { Item } = await this.#table.client.send(
      new GetItemCommand({ ...this.#table.at(name, key), ConsistentRead: true }),
    );
    return {
      value: decodeItem<Tables[Name]>(Item?.body?.S ?? "")?.value,
      version: Number(Item?.version?.N ?? 0),
    };
  }

  put<Name extends keyof Tables>(
    name: Name,
    key: string,
    value: Tables[Name],
    version: number,
  ): Promise<boolean> {
    const { TableName, Key } = this.#table.at(name, key);
    const expiry: Item = name === "run" ? { [TABLE.expiry]: this.#table.expiryIn(RUN_DAYS) } : {};
    const command = new PutItemCommand({
      TableName,
      Item: {
        ...Key,
        ...expiry,
        version: { N: String(version + 1) },
        body: { S: encodeItem(key, value) },
      },
      ExpressionAttributeNames: { "#version": "version" },
      ...(version === 0
        ? { ConditionExpression: "attribute_not_exists(#version)" }
        : {
            ConditionExpression: "#version = :seen",
            ExpressionAttributeValues: { ":seen": { N: String(version) } },
          }),
    });
    return conditionHeld(this.#table.client.send(command));
  }

  async list<Name extends keyof Tables>(name: Name): Promise<Map<string, Tables[Name]>> {
    const query = {
      TableName: this.#table.name,
      KeyConditionExpression: `${TABLE.partition} = :name`,
      ExpressionAttributeValues: { ":name": { S: name } },
      ConsistentRead: true,
    };
    const values = new Map<string, Tables[Name]>();
    for await (const { Items = [] } of paginateQuery({ client: this.#table.client }, query)) {
      const items = Items.flatMap(({ body }) => decodeItem<Tables[Name]>(body?.S ?? "") ?? []);
      for (const { key, value } of items) values.set(key, value);
    }
    return values;
  }
}
