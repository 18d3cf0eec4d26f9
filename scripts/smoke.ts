import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { systemClock } from "../adapters/clock.ts";
import { awsFor } from "../cli/engines/runner.ts";
import type { Host } from "../cli/host.ts";
import { printFailure } from "../cli/render/failure.ts";
import { badInput, failureOf, refusal } from "../core/basics/errors.ts";
import { EXIT } from "../core/results/results.ts";
import { hasBucket, removeStagedTemplates, stagingBucketOf } from "./smoke/buckets.ts";
import { embedded } from "./smoke/embedded.ts";
import { installed } from "./smoke/installed.ts";
import {
  forgetTrial,
  newTrial,
  openTrial,
  type Part,
  type PartName,
  type Place,
  type Trial,
} from "./smoke/trial.ts";

const PARTS: Record<PartName, Part> = { embedded, installed };

interface Request {
  place: Place;
  parts: PartName[];
  /** The folder of an earlier trial, to clean up after. */
  leftOver: string | undefined;
}

function optionsIn(args: string[]): Record<string, string | undefined> {
  const text = { type: "string" } as const;
  try {
    return parseArgs({
      args,
      options: { account: text, region: text, only: text, "clean-up": text },
    }).values;
  } catch {
    return {};
  }
}

/** Only arguments opt in: a variable could be left over in a shell. */
function requestOf(args: string[]): Request {
  const { account, region, only, "clean-up": leftOver } = optionsIn(args);
  const parts = (Object.keys(PARTS) as PartName[]).filter((part) => (only ?? part) === part);
  if (account && region && parts.length > 0) return { place: { account, region }, parts, leftOver };
  throw badInput(
    "NoOptIn",
    "The smoke test makes and deletes a VPC, stacks and an installation in a real AWS account",
    "To allow that, name it: npm run smoke -- --account 123456789012 --region eu-west-1 [--only embedded|installed] (AWS_PROFILE sets a profile)",
  );
}

async function exitCodeOf(host: Host, work: () => Promise<number | void>): Promise<number> {
  try {
    return (await work()) ?? EXIT.done;
  } catch (error) {
    return printFailure(failureOf(error), {}, host);
  }
}

function cleanUpCommand({ account, region, folder }: Trial): string {
  return `npm run smoke -- --account ${account} --region ${region} --clean-up "${folder}"`;
}

async function cleanUp(trial: Trial, host: Host): Promise<void> {
  // The Ctrl-C that stopped the checks must not stop this.
  const steady = { ...host, interrupt: new AbortController().signal };
  const codes: number[] = [];
  for (const part of trial.parts)
    codes.push(await exitCodeOf(host, () => PARTS[part].cleanUp(trial, steady)));
  const isClean =
    codes.every((code) => code === EXIT.done) &&
    (await exitCodeOf(host, () => removeStagedTemplates(trial, awsFor(trial, steady)))) ===
      EXIT.done;
  if (!isClean)
    throw refusal(
      "LeftBehind",
      `Parts with ${trial.id} in their names may still exist`,
      `Remove them with: ${cleanUpCommand(trial)}`,
    );
  forgetTrial(trial);
  host.stdout.write("ok: leaves nothing\n");
}

async function assertAccount({ account, region }: Place, host: Host): Promise<void> {
  const found = await awsFor({ region }, host).account({ region });
  if (found === account) return;
  const message = `The smoke test is for account ${account}, but the credentials are for ${found}`;
  throw badInput("WrongAccount", message, "Choose another profile with AWS_PROFILE.");
}

async function runTrial({ place, parts }: Request, host: Host): Promise<number> {
  const makesStagingBucket = !(await hasBucket(stagingBucketOf(place), place, awsFor(place, host)));
  const startedAt = (host.clock ?? systemClock).now();
  const trial = newTrial({ ...place, parts, startedAt, makesStagingBucket });
  host.stdout.write(
    `All that this makes has ${trial.id} in its name. If this process is killed, run: ${cleanUpCommand(trial)}\n`,
  );
  const checked = await exitCodeOf(host, async () => {
    for (const part of parts) await PARTS[part].check(trial, host);
  });
  await cleanUp(trial, host);
  return checked === EXIT.done ? EXIT.done : EXIT.failed;
}

/** Returns the exit code. */
export function smoke(args: string[], host: Host): Promise<number> {
  return exitCodeOf(host, async () => {
    const request = requestOf(args);
    const { place, leftOver } = request;
    await assertAccount(place, host);
    if (leftOver === undefined) return runTrial(request, host);
    return cleanUp(openTrial(resolve(host.cwd, leftOver), place), host);
  });
}

if (import.meta.url === pathToFileURL(process.argv[1] ?? "").href) {
  const interrupt = new AbortController();
  // npm passes a terminal's Ctrl-C on, so each arrives twice. The second must not end the clean-up,
  // as it would in the CLI.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => interrupt.abort());
  const { env, stdin, stdout, stderr } = process;
  for (const stream of [stdout, stderr]) stream.on("error", () => undefined);
  process.exit(
    await smoke(process.argv.slice(2), {
      cwd: process.cwd(),
      env,
      stdin,
      stdout,
      stderr,
      interrupt: interrupt.signal,
    }),
  );
}
