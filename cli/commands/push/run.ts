import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join, posix, resolve } from "node:path";
import pLimit from "p-limit";
import { readObject, s3LocationOf } from "../../../adapters/aws/files.ts";
import type { Services } from "../../../adapters/aws/services.ts";
import {
  badInput,
  combined,
  failureOf,
  refusal,
  StackhandError,
} from "../../../core/basics/errors.ts";
import { PUSH_MARKER, pushedFolderOf } from "../../../core/files/bucket-layout.ts";
import { assertReadableSize } from "../../../core/files/text.ts";
import type { Aws, BucketObject, Files, Ports } from "../../../core/ports/ports.ts";
import { readBucket } from "../../../orchestrator/input/sources.ts";
import type { Action } from "../../command.ts";
import { openInstallation } from "../../engines/installation.ts";
import { awsFor, INTERRUPTED } from "../../engines/runner.ts";
import { printOutcome } from "../../render/outcome.ts";
import { count } from "../../render/style.ts";
import { Compiled } from "./compiled.ts";

const PARALLEL_UPLOADS = 16;
const LEFT_OUT = /^(\..*|node_modules|cdk\.out|__pycache__|.*~)$/;

/** The path of each file, by its key in the bucket. */
type Folder = Map<string, string>;

export const push: Action<{ prefix?: string }, string> = async (given, flags, host) => {
  const prefix = prefixOf(flags.prefix);
  const root = resolve(host.cwd, given);
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory())
    throw badInput(
      "NoSuchFile",
      `there is no folder ${given}`,
      "Name the folder that holds stackhand.yaml or stacks/.",
    );
  const folder: Folder = new Map(filesIn(root, prefix));
  const aws = awsFor(flags, host);
  const services = await openInstallation(aws, flags, host);
  const { bucket } = services;
  const present = new Map((await bucket.list()).map((object) => [object.key, object]));
  // The bucket's encryption leaves a single upload's ETag its MD5. Any other ETag only costs an
  // upload.
  const compiled = new Compiled(root, host);
  const bytesOf = (path: string): Uint8Array => compiled.get(path) ?? readFileSync(path);
  const differing = (): Folder =>
    new Map([...folder].filter(([key, path]) => present.get(key)?.etag !== md5(bytesOf(path))));
  await validate(given, folder, differing(), present, services, aws, compiled);
  const changed = differing();

  const marker = prefix + PUSH_MARKER;
  if (changed.size > 0)
    await bucket.write(
      marker,
      "A push is under way. Nothing in this folder is carried out while this is here.\n",
    );
  try {
    await pLimit(PARALLEL_UPLOADS).map(changed, async ([key, path]) => {
      if (host.interrupt.aborted) throw refusal(INTERRUPTED, "Stopped.", "");
      await bucket.write(key, bytesOf(path));
    });
  } catch (error) {
    const failure = failureOf(error);
    const hint =
      `Nothing in ${bucket.url(prefix)} is carried out until you push it again. ${failure.hint}`.trim();
    throw new StackhandError({ ...failure, hint, nature: undefined });
  }
  if (changed.size > 0 || present.has(marker)) await bucket.remove(marker);

  const uploaded = [...changed.keys()];
  const unchanged = folder.size - changed.size;
  const summary = `Pushed ${count(uploaded.length, "file")} to ${bucket.url(prefix)}, and left ${unchanged} unchanged.`;
  const next =
    uploaded.length > 0
      ? ["A run starts after the quiet period. `stackhand follow` shows it."]
      : [];
  return printOutcome(
    { bucket: bucket.name, uploaded, unchanged },
    [...uploaded, summary, ...next],
    flags,
    host,
  );
};

function prefixOf(given = ""): string {
  const parts = given.split("/").filter(Boolean);
  if (parts.some((part) => part.startsWith(".")))
    throw badInput(
      "BadLocation",
      `--prefix ${given} has a part that starts with a dot`,
      "Give a plain path, such as team/shop.",
    );
  return parts.map((part) => `${part}/`).join("");
}

/** Links are left out too: one could lead to a file that was never meant to leave this machine. */
function filesIn(path: string, prefix: string): [string, string][] {
  const entries = readdirSync(path, { withFileTypes: true }).filter(
    ({ name }) => !LEFT_OUT.test(name),
  );
  return entries.flatMap((entry): [string, string][] => {
    const inner = join(path, entry.name);
    if (entry.isDirectory()) return filesIn(inner, `${prefix}${entry.name}/`);
    return entry.isFile() ? [[prefix + entry.name, inner]] : [];
  });
}

function md5(bytes: Uint8Array): string {
  return createHash("md5").update(bytes).digest("hex");
}

/**
 * Reads the bucket as it would be after the push, with the code that the installation will read it
 * with.
 */
async function validate(
  given: string,
  folder: Folder,
  changed: Folder,
  present: Map<string, BucketObject>,
  { bucket, ledger }: Services,
  aws: Aws,
  compiled: Compiled,
): Promise<void> {
  const files: Files = {
    async read(location, beside) {
      const object = s3LocationOf(location, beside) ?? {
        bucket: bucket.name,
        key: posix.normalize(location),
      };
      const path =
        object.bucket === bucket.name && !object.version ? folder.get(object.key) : undefined;
      if (path === undefined) return readObject(aws, object);
      assertReadableSize(path, statSync(path).size);
      return {
        location: bucket.url(object.key),
        bytes: (await compiled.add(path)) ?? readFileSync(path),
      };
    },
  };
  const kept = [...present.values()].filter(
    ({ key }) => !changed.has(key) && pushedFolderOf(key) === undefined,
  );
  const objects = [
    ...kept,
    ...[...changed.keys()].map((key) => ({ key, etag: "", modifiedAt: 0 })),
  ];
  const installation = { bucket: bucket.name, listBucket: () => Promise.resolve(objects) };
  const { sources } = await readBucket({ files, ledger, installation } as Ports);
  const touched = sources.filter((source) => source.files.some((key) => folder.has(key)));
  if (touched.length === 0) {
    const hint =
      "Put a stackhand.yaml or stacks/NAME.yaml in it. For a folder of stack templates, give --prefix stacks.";
    throw badInput(
      "NoManifest",
      `${given} holds nothing that the installation would carry out`,
      hint,
    );
  }
  const problems = touched.flatMap(({ problem }) => problem ?? []);
  const [first, ...others] = problems;
  if (first) throw combined([first, ...others]);
}
