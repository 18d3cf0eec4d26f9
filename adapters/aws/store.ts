import type { Store } from "../../core/ports/ports.ts";
import type { Bucket } from "./bucket.ts";

/** JSON objects in the work bucket, whose lifecycle rules clear them away. */
export class BucketStore implements Store {
  readonly #bucket: Bucket;

  constructor(bucket: Bucket) {
    this.#bucket = bucket;
  }

  async get<Value>(key: string): Promise<Value | undefined> {
    const text = await this.#bucket.read(key);
    return text === undefined ? undefined : (JSON.parse(text) as Value);
  }

  put(key: string, value: unknown): Promise<void> {
    return this.#bucket.write(key, JSON.stringify(value));
  }

  async list(folder: string): Promise<string[]> {
    return (await this.#bucket.list(`${folder}/`, "/")).map(({ key }) =>
      key.slice(folder.length + 1),
    );
  }

  remove(key: string): Promise<void> {
    return this.#bucket.remove(key);
  }

  async writtenAt(key: string): Promise<number | undefined> {
    return (await this.#bucket.list(key)).find((object) => object.key === key)?.modifiedAt;
  }

  url(key: string): string {
    return this.#bucket.url(key);
  }
}
