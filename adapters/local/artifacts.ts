import { createHash } from "node:crypto";
import { closeSync, openSync, readdirSync, readSync, realpathSync, statSync } from "node:fs";
import { basename, join, posix, relative, sep } from "node:path";
import { Readable } from "node:stream";
import { setFlagsFromString } from "node:v8";
import { sha256 } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import {
  artifactName,
  assertPackable,
  changedSinceRead,
  emptyFolder,
  NOT_CODE,
  type Artifact,
  type Packing,
} from "../../core/files/artifacts.ts";
import { checked, digestOf, startsAsZip, zipOf, type Member } from "../archive.ts";

const CHUNK_BYTES = 256 * 1024;

interface LocalMember extends Member {
  open(): Iterable<Uint8Array>;
}

/** A file to be packed, or a link that stays one. */
type Found = { name: string } & ({ path: string; mode: number } | { target: string });

/** Each chunk is a part of `scratch`, which the next one overwrites. */
function* chunksOf(path: string, scratch: Buffer): Iterable<Buffer> {
  const file = openSync(path, "r");
  try {
    for (let length; (length = readSync(file, scratch)) > 0;) yield scratch.subarray(0, length);
  } finally {
    closeSync(file);
  }
}

function* copiesOf(chunks: Iterable<Uint8Array>): Iterable<Buffer> {
  for (const chunk of chunks) yield Buffer.from(chunk);
}

/**
 * A link that leads to something inside the code stays a link, as pnpm and many libraries need. Any
 * other is replaced by what it leads to, which would otherwise be missing once the code is
 * deployed. With `isWhole`, another tool has chosen the files, and none is left out.
 */
function findIn(given: string, location: string, isWhole: boolean): Found[] {
  const root = realpathSync(given);
  const isLeftOut = (name: string): boolean => !isWhole && NOT_CODE.test(name);
  const found: Found[] = [];
  let bytes = 0;
  const walk = (folder: string, prefix: string, above: string[]): void => {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (isLeftOut(entry.name)) continue;
      const name = prefix + entry.name;
      const stats = statSync(join(folder, entry.name), { throwIfNoEntry: false });
      if (!stats)
        throw badInput(
          "NoSuchFile",
          `the link ${posix.join(location, name)} leads nowhere`,
          "Remove it, or build what it leads to.",
        );
      const path = entry.isSymbolicLink()
        ? realpathSync(join(folder, entry.name))
        : join(folder, entry.name);
      const inside =
        entry.isSymbolicLink() && `${path}${sep}`.startsWith(`${root}${sep}`)
          ? relative(root, path).split(sep)
          : undefined;
      if (inside && !inside.some(isLeftOut)) {
        found.push({ name, target: posix.relative(`/${prefix}`, `/${inside.join("/")}`) || "." });
      } else if (stats.isFile()) {
        found.push({ name, path, mode: stats.mode });
        bytes += stats.size;
      } else if (stats.isDirectory()) {
        if (above.includes(path))
          throw badInput(
            "TooLarge",
            `the link ${posix.join(location, name)} leads round in a circle`,
            "Remove it.",
          );
        walk(path, `${name}/`, [...above, path]);
      }
      assertPackable(location, found.length, bytes);
    }
  };
  walk(root, "", [root]);
  if (found.length === 0 && !isWhole) throw emptyFolder(location);
  return found;
}

function memberOf(found: Found, location: string, scratch: Buffer): LocalMember {
  const { name } = found;
  if ("target" in found)
    return {
      name,
      kind: "link",
      checksum: sha256(found.target),
      open: () => [Buffer.from(found.target)],
    };
  const { path, mode } = found;
  const hash = createHash("sha256");
  for (const chunk of chunksOf(path, scratch)) hash.update(chunk);
  const checksum = hash.digest("hex");
  // Windows has no execute bit, and a custom runtime's `bootstrap` needs one.
  const isExecutable = process.platform === "win32" || (mode & 0o100) !== 0;
  return {
    name,
    checksum,
    kind: isExecutable ? "executable" : "file",
    open: () => checked(chunksOf(path, scratch), checksum, () => changedSinceRead(location)),
  };
}

function membersOf(path: string, location: string, isWhole = false): LocalMember[] {
  // Packing makes much short-lived garbage. If V8 made more room for it, tens of megabytes of spent
  // buffers would wait for each collection.
  setFlagsFromString("--semi-space-growth-factor=1");
  const stats = statSync(path);
  assertPackable(location, 1, stats.size);
  const found = stats.isDirectory()
    ? findIn(path, location, isWhole)
    : [{ name: basename(path), path, mode: stats.mode }];
  const scratch = Buffer.allocUnsafe(CHUNK_BYTES);
  return found.map((one) => memberOf(one, location, scratch));
}

function contentDigest(members: Member[], needsZip: boolean): string {
  return needsZip ? digestOf(members) : members[0]!.checksum;
}

/** `path` is where the location is on this machine. */
export function measurePath(path: string, location: string, { asZip, name }: Packing): Artifact {
  const isFolder = statSync(path).isDirectory();
  const [start = Buffer.alloc(0)] = isFolder ? [] : chunksOf(path, Buffer.alloc(4));
  const needsZip = isFolder || (asZip && !startsAsZip(start));
  if (name !== undefined) return { name, location, needsZip, isNamedByAnother: true };
  const digest = contentDigest(membersOf(path, location), needsZip);
  return { name: artifactName(digest, location, needsZip || asZip), location, needsZip };
}

/**
 * The name that its content gives an artifact. Another tool may give one name to different
 * contents.
 */
export function contentNameOf(
  path: string,
  { name, location, needsZip, isNamedByAnother }: Artifact,
): string {
  return isNamedByAnother
    ? artifactName(contentDigest(membersOf(path, location, true), needsZip), name, needsZip)
    : name;
}

export async function openPath(
  path: string,
  { name, location, needsZip, isNamedByAnother }: Artifact,
): Promise<Readable> {
  const members = membersOf(path, location, isNamedByAnother);
  if (!isNamedByAnother && !name.startsWith(contentDigest(members, needsZip)))
    throw changedSinceRead(location);
  return needsZip
    ? zipOf(members)
    : Readable.from(copiesOf(members[0]!.open()), { objectMode: false });
}
