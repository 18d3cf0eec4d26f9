import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { sha256 } from "../core/basics/digest.ts";

/** One entry of an archive. */
export interface Member {
  /** With forward slashes. */
  name: string;
  kind: "file" | "executable" | "link";
  /** Differs whenever the content does. */
  checksum: string;
  /** For a link, the content is its target. */
  open(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

/** Lambda runs code as another user, so everyone may read it, whatever the umask was. */
const MODES = { file: 0o100644, executable: 0o100755, link: 0o120777 };

function inOrder(members: Member[]): Member[] {
  return members.toSorted((a, b) => (a.name < b.name ? -1 : 1));
}

export function digestOf(members: Member[]): string {
  return sha256(
    JSON.stringify(inOrder(members).map(({ name, kind, checksum }) => [name, kind, checksum])),
  );
}

export function startsAsZip(bytes: Uint8Array): boolean {
  return Buffer.from(bytes.subarray(0, 4)).toString("latin1") === "PK\x03\x04";
}

/** Passes content on, and throws at its end unless it had this SHA-256. */
export async function* checked(
  content: ReturnType<Member["open"]>,
  checksum: string,
  mismatch: () => Error,
): AsyncIterable<Uint8Array> {
  const hash = createHash("sha256");
  for await (const chunk of content) {
    hash.update(chunk);
    yield chunk;
  }
  if (hash.digest("hex") !== checksum) throw mismatch();
}

/** Members are opened one at a time, so the size of the archive does not matter. */
export async function zipOf(members: Member[]): Promise<Readable> {
  const { ZipFile } = (await import("yazl")).default;
  const zip = new ZipFile();
  const output = zip.outputStream as Readable;
  const fail = (error: Error): void => void output.destroy(error);
  zip.on("error", fail);
  for (const member of inOrder(members)) {
    // A zip has local times, so this gives the same bytes in every time zone.
    const options = {
      mode: MODES[member.kind],
      mtime: new Date(1980, 0, 1),
      forceDosTimestamp: true,
    };
    zip.addReadStreamLazy(member.name, options, (give) =>
      give(null, Readable.from(member.open(), { objectMode: false }).on("error", fail)),
    );
  }
  zip.end();
  return output;
}
