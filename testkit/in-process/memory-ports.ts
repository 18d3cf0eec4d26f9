import { posix } from "node:path";
import { decodeItem, encodeItem } from "../../core/ports/ledger-item.ts";
import type { Clock, Ledger, Store, StoreKey, Versioned } from "../../core/ports/ports.ts";
import type { Tables } from "../../core/ports/records.ts";

const DYNAMODB_ITEM_BYTES = 400 * 1024;

/** A ledger that keeps items as the text that the real ones store. */
export class MemoryLedger implements Ledger {
  items = new Map<string, { text: string; version: number }>();

  async get<Table extends keyof Tables>(
    table: Table,
    key: string,
  ): Promise<Versioned<Tables[Table]>> {
    const item = this.items.get(`${table} ${key}`);
    return {
      value: item && decodeItem<Tables[Table]>(item.text)?.value,
      version: item?.version ?? 0,
    };
  }

  async put(table: string, key: string, value: object, version: number): Promise<boolean> {
    if ((this.items.get(`${table} ${key}`)?.version ?? 0) !== version) return false;
    const text = encodeItem(key, value);
    if (Buffer.byteLength(text) > DYNAMODB_ITEM_BYTES)
      throw new Error("Item size has exceeded the maximum allowed size");
    this.items.set(`${table} ${key}`, { text, version: version + 1 });
    return true;
  }

  async list<Table extends keyof Tables>(table: Table): Promise<Map<string, Tables[Table]>> {
    const items = [...this.items]
      .filter(([key]) => key.startsWith(`${table} `))
      .flatMap(([, { text }]) => decodeItem<Tables[Table]>(text) ?? []);
    return new Map(items.map(({ key, value }) => [key, value]));
  }
}

/** A store that shares nothing with its callers, as S3 does not. */
export class MemoryStore implements Store {
  folders = new Map<string, Map<string, string>>();
  readonly #times = new Map<string, number>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async get<Value>(key: StoreKey<Value>): Promise<Value | undefined> {
    const text = this.folders.get(posix.dirname(key))?.get(posix.basename(key));
    return text === undefined ? undefined : (JSON.parse(text) as Value);
  }

  async put(key: string, value: unknown): Promise<void> {
    if (!/^[\w./-]+$/.test(key)) throw new Error(`${key} is no store key`);
    this.#times.set(key, this.#clock.now());
    const folder = posix.dirname(key);
    this.folders.set(
      folder,
      (this.folders.get(folder) ?? new Map<string, string>()).set(
        posix.basename(key),
        JSON.stringify(value),
      ),
    );
  }

  async list(folder: string): Promise<string[]> {
    return [...(this.folders.get(folder)?.keys() ?? [])];
  }

  async writtenAt(key: string): Promise<number | undefined> {
    return this.#times.get(key);
  }

  async remove(key: string): Promise<void> {
    this.#times.delete(key);
    this.folders.get(posix.dirname(key))?.delete(posix.basename(key));
  }

  url(key: string): string {
    return `s3://work/${key}`;
  }
}
