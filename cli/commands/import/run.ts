import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { badInput, failureOf, refusal } from "../../../core/basics/errors.ts";
import { assertReadableSize } from "../../../core/files/text.ts";
import type { Aws, AwsScope } from "../../../core/ports/ports.ts";
import { EXIT } from "../../../core/results/results.ts";
import { importStacks } from "../../../kinds/stack/import.ts";
import type { LeftOut } from "../../../kinds/stack/imported.ts";
import { importVpcs, type ImportedVpcs } from "../../../kinds/vpc/import.ts";
import type { Action } from "../../command.ts";
import { awsFor } from "../../engines/runner.ts";
import type { Host } from "../../host.ts";
import { MANIFEST_NAMES } from "../../project.ts";
import { count, printJson, printLines, styleFor, type Style } from "../../render/style.ts";
import { layOut, manifestText, type ImportedResource } from "./imported-project.ts";

interface Summary {
  ok: boolean;
  account: string;
  region: string;
  /** Left out when there was nothing to write. */
  manifest?: string;
  leftOut: LeftOut[];
}

export const importAccount: Action = async (folder = ".", flags, host) => {
  // A manifest under any of its names would be hidden by ours, or hide it.
  const manifests = MANIFEST_NAMES.map((name) => join(folder, name));
  assertFree(manifests, host);
  const aws = awsFor(flags, host);
  const region = await aws.region({});
  const account = await aws.account({ region });
  if (!flags.json) printLines([`Reading account ${account} in ${region}...`], host.stderr);
  const [found, networks] = await Promise.all([
    importStacks(aws, { region }),
    readVpcs(aws, { region }),
  ]);

  const resources = await layOut(found.stacks, networks);
  const manifest = resources.length > 0 ? manifests[0] : undefined;
  if (manifest) {
    const text = manifestText(resources, { account, region });
    assertReadableSize(manifest, Buffer.byteLength(text));
    const files = resources.flatMap((resource) => Object.entries(resource.files));
    // The manifest comes last, so that a process that dies leaves none that names missing files.
    writeNew(
      new Map([
        ...files.map(([path, content]) => [join(folder, path), content] as const),
        [manifest, text],
      ]),
      host,
    );
  }

  const leftOut = [...found.leftOut, ...networks.leftOut];
  const summary: Summary = {
    ok: !leftOut.some(({ unread }) => unread),
    account,
    region,
    manifest,
    leftOut,
  };
  const shown = resources.map(({ key, spec, notes }) => [
    key,
    { kind: spec.kind, name: spec.name ?? key, warnings: notes },
  ]);
  if (flags.json)
    printJson({ ...summary, resources: Object.fromEntries(shown) as object }, host.stdout);
  else printLines(renderImport(summary, resources, styleFor(host.stdout, host.env)), host.stdout);
  return summary.ok ? EXIT.done : EXIT.failed;
};

/** A role that may read only stacks still gets those. */
async function readVpcs(aws: Aws, scope: AwsScope): Promise<ImportedVpcs & { leftOut: LeftOut[] }> {
  try {
    return { ...(await importVpcs(aws, scope)), leftOut: [] };
  } catch (error) {
    const { code, message } = failureOf(error);
    if (code !== "AccessDenied") throw error;
    return {
      vpcs: {},
      outputs: {},
      leftOut: [{ name: "(all VPCs)", reason: `They could not be read: ${message}`, unread: true }],
    };
  }
}

function assertFree(paths: string[], { cwd }: Host): void {
  const [first, ...others] = paths.filter((path) => existsSync(resolve(cwd, path)));
  if (first === undefined) return;
  const what =
    others.length > 0
      ? `${first} and ${count(others.length, "other file")} exist`
      : `${first} exists`;
  throw badInput(
    "FileExists",
    `${what} already. Nothing was written`,
    "Name a new folder: stackhand import FOLDER",
  );
}

/** Writes all of the files or none, and never over anything. */
function writeNew(files: Map<string, string>, host: Host): void {
  assertFree([...files.keys()], host);
  const written: string[] = [];
  try {
    for (const [name, text] of files) {
      const path = resolve(host.cwd, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text, { flag: "wx" });
      written.push(path);
    }
  } catch (error) {
    for (const path of written) rmSync(path);
    throw refusal(
      "CannotWrite",
      `Nothing was imported: ${failureOf(error).message}`,
      "Name a folder that you can write to.",
    );
  }
}

function renderImport(
  { ok, manifest, leftOut }: Summary,
  resources: ImportedResource[],
  style: Style,
): string[] {
  const stacks = resources.filter(({ spec }) => spec.kind === "stack").length;
  const amounts = `${count(stacks, "stack")} and ${count(resources.length - stacks, "VPC")}`;
  return [
    ...leftOut.map(({ name, reason, unread }) =>
      style(`left out ${name}: ${reason}`, unread ? "red" : "dim"),
    ),
    ...resources.flatMap(({ key, notes }) =>
      notes.map((note) => style(`${key}: ${note}`, "yellow")),
    ),
    ...(ok
      ? []
      : [
          style(
            "The import is not complete. Allow what was denied, and import again into a new folder.",
            "red",
          ),
        ]),
    style(
      manifest
        ? `Wrote ${manifest} with ${amounts}. Next: stackhand plan ${manifest}`
        : "There is nothing to import.",
    ),
  ];
}
