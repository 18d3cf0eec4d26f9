import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { constants, crc32, deflateRawSync } from "node:zlib";
import { Zip, type ZipInputFile } from "fflate";
import { sha256 } from "../core/basics/digest.ts";

/** One entry of an archive. */
export interface Member {
  /** With forward slashes. */
  name: string;
  kind: "file" | "executable" | "link";
  /** Differs whenever the content does. */
  checksum: string;
  /** For a link, the content is its target. Each chunk is good only until the next is asked for. */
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
export function* checked(
  content: Iterable<Uint8Array>,
  checksum: string,
  mismatch: () => Error,
): Iterable<Uint8Array> {
  const hash = createHash("sha256");
  for (const chunk of content) {
    hash.update(chunk);
    yield chunk;
  }
  if (hash.digest("hex") !== checksum) throw mismatch();
}

const DEFLATED = 8;
const UNIX = 3;
/** Each chunk is compressed by itself and left open. This empty block closes them. */
const LAST_BLOCK = Uint8Array.of(3, 0);

async function* piecesOf(members: Member[]): AsyncIterable<Uint8Array> {
  const pieces: Uint8Array[] = [];
  const zip = new Zip((error, piece) => {
    if (error) throw error;
    pieces.push(piece);
  });
  for (const member of inOrder(members)) {
    const entry: ZipInputFile = {
      filename: member.name,
      compression: DEFLATED,
      os: UNIX,
      attrs: MODES[member.kind] * 0x10000,
      // A zip has local times, so this gives the same bytes in every time zone.
      mtime: new Date(1980, 0, 1),
      size: 0,
      crc: 0,
    };
    zip.add(entry);
    for await (const chunk of member.open()) {
      entry.size += chunk.length;
      entry.crc = crc32(chunk, entry.crc);
      // zlib's usual buffer is far larger than most files of code.
      const options = { finishFlush: constants.Z_SYNC_FLUSH, chunkSize: chunk.length + 128 };
      entry.ondata?.(null, deflateRawSync(chunk, options), false);
      yield Buffer.concat(pieces.splice(0));
    }
    entry.ondata?.(null, LAST_BLOCK, true);
  }
  zip.end();
  yield Buffer.concat(pieces);
}

/** Members are read one at a time, as the archive is, so their size does not matter. */
export function zipOf(members: Member[]): Readable {
  return Readable.from(piecesOf(members), { objectMode: false });
}
