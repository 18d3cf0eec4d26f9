import { badInput, refusal, type StackhandError } from "../basics/errors.ts";
import { LIMITS } from "../basics/limits.ts";

/** Bytes that a template names, such as a function's code. They travel by reference. */
export interface Artifact {
  /** A digest of its content, with a file extension. */
  name: string;
  /** A path or an S3 URL. */
  location: string;
  /** The location holds loose files, which are zipped as they are read. */
  needsZip: boolean;
  /** Another tool gave it its name, so the content cannot be checked against that. */
  isNamedByAnother?: true;
  /** The S3 version, where it is one object. */
  version?: string;
}

export interface Packing {
  /** It must end up as a zip even if it is one plain file. A folder always does. */
  asZip: boolean;
  /** The name that another tool has given it. Its content is then not read. */
  name?: string;
}

/** An object of S3 to be written. */
export interface Destination {
  bucket: string;
  key: string;
  region: string;
  assumeRole?: string;
  /** In the caller's own account, a role that may not be assumed is done without. */
  isRoleOptional?: true;
  /** The account that the bucket must belong to. */
  owner: string;
  /** Stackhand made the bucket, and so knows how it is encrypted. */
  isOurs: boolean;
}

/** `push` stores a folder of code as one archive under this name, inside that folder. */
export const PUSHED_CODE = ".stackhand-code.zip";

/** What tools keep in a project's folder. It differs between checkouts of the same code. */
export const NOT_CODE = /^(\.git|\.aws-sam|\.stackhand(-push|-code\.zip)?|stackhand-report\.html)$/;

export function artifactName(digest: string, location: string, isZip: boolean): string {
  const extension = /\.[a-z0-9]{1,10}$/i.exec(location)?.[0] ?? "";
  return digest + (isZip ? ".zip" : extension.toLowerCase());
}

export function isZipName(name: string): boolean {
  return name.endsWith(".zip");
}

/** Where an artifact lies in a bucket of ours. Nothing there expires. */
export function codeKeyOf(name: string): string {
  return `artifacts/${name}`;
}

export function assertPackable(location: string, files: number, bytes: number): void {
  if (files <= LIMITS.codeFiles && bytes <= LIMITS.codeBytes) return;
  const message = `${location} holds more than ${LIMITS.codeFiles} files or ${LIMITS.codeBytes / 1024 ** 3} GB`;
  throw badInput("TooLarge", message, "Name only the folder with the built code.");
}

export function emptyFolder(location: string): StackhandError {
  return badInput("NoSuchFile", `the folder ${location} has no files`, "Build the code first.");
}

export function changedSinceRead(location: string): StackhandError {
  return refusal("CodeChanged", `${location} has changed since this run read it`, "Run it again.");
}
