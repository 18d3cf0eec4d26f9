import { posix } from "node:path";
import { decodeItem, encodeItem } from "../../core/ports/ledger-item.ts";

const DYNAMODB_ITEM_BYTES = 400 * 1024;

/** A ledger that keeps items as the text that the real ones store. */
export class MemoryLedger {
  items = new Map();

  async get(table, key) {
    const item = this.items.get(`${table} ${key}`);
    return { value: item && decodeItem(item.text)?.value, version: item?.version ?? 0 };
  }

  async put(table, key, value, version) {
    if ((this.items.get(`${table} ${key}`)?.version ?? 0) !== version) return false;
    const text = encodeItem(key, value);
    if (Buffer.byteLength(text) > DYNAMODB_ITEM_BYTES) throw new Error("Item size has exceeded the maximum allowed size");
    this.items.set(`${table} ${key}`, { text, version: version + 1 });
    return true;
  }

  async list(table) {
    const items = [...this.items]
      .filter(([key]) => key.startsWith(`${table} `))
      .flatMap(([, { text }]) => decodeItem(text) ?? []);
    return new Map(items.map(({ key, value }) => [key, value]));
  }
}

/** A store that shares nothing with its callers, as S3 does not. */
export class MemoryStore {
  folders = new Map();
  #times = new Map();
  #clock;

  constructor(clock) {
    this.#clock = clock;
  }

  async get(key) {
    const text = this.folders.get(posix.dirname(key))?.get(posix.basename(key));
    return text === undefined ? undefined : JSON.parse(text);
  }

  async put(key, value) {
    if (!/^[\w./-]+$/.test(key)) throw new Error(`${key} is no store key`);
    this.#times.set(key, this.#clock.now());
    const folder = posix.dirname(key);
    this.folders.set(folder, (this.folders.get(folder) ?? new Map()).set(posix.basename(key), JSON.stringify(value)));
  }

  async list(folder) {
    return [...(this.folders.get(folder)?.keys() ?? [])];
  }

  async writtenAt(key) {
    return this.#times.get(key);
  }

  async remove(key) {
    this.#times.delete(key);
    this.folders.get(posix.dirname(key))?.delete(posix.basename(key));
  }

  url(key) {
    return `s3://work/${key}`;
  }
}
