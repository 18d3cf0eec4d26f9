import { sha256 } from "../../core/basics/digest.ts";
import type { Artifact, Packing } from "../../core/files/artifacts.ts";
import { isWebUrl } from "../../core/files/s3-url.ts";
import { asTextFile, type TextFile } from "../../core/files/text.ts";
import type { Files } from "../../core/ports/ports.ts";

/** Reads each file once, so that all resources of a run see the same version of it. */
export class SharedReads {
  readonly #files: Files;
  readonly #seen = new Map<string, Promise<unknown>>();

  constructor(files: Files) {
    this.#files = files;
  }

  text(location: string, beside?: string): Promise<TextFile> {
    return this.#once(["text", location, beside], async () =>
      asTextFile(await this.#files.read(location, beside)),
    );
  }

  textWithDigest(location: string, beside?: string): Promise<TextFile & { sha256: string }> {
    return this.#once(["digest", location, beside], async () => {
      const file = await (isWebUrl(location)
        ? this.#files.download(location)
        : this.#files.read(location, beside));
      return { ...asTextFile(file), sha256: sha256(file.bytes) };
    });
  }

  artifact(location: string, beside: string | undefined, packing: Packing): Promise<Artifact> {
    return this.#once(["artifact", location, beside, packing], () =>
      this.#files.measure(location, beside, packing),
    );
  }

  #once<Value>(question: unknown[], read: () => Promise<Value>): Promise<Value> {
    const key = JSON.stringify(question);
    if (!this.#seen.has(key)) this.#seen.set(key, read());
    return this.#seen.get(key) as Promise<Value>;
  }
}
