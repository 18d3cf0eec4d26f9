import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import type { Host } from "../../cli/host.ts";
import { run } from "../../cli/program.ts";
import { verdictOf } from "../../cli/render/words.ts";
import { refusal, StackhandError } from "../../core/basics/errors.ts";
import type { RunResult } from "../../core/results/results.ts";
import type { Trial } from "./trial.ts";

export interface Check {
  title: string;
  command: string[];
  /** Written first, as JSON. They stay for the checks that follow. */
  files?: Record<string, object>;
  /** The verdict of each resource, in the manifest's order. */
  expected: string;
}

export function smokeFailure(message: string): StackhandError {
  const hint = "If no permission or quota explains it, report this output as a bug.";
  return refusal("SmokeFailed", message, hint);
}

export function passed(title: string, host: Host): void {
  host.stdout.write(`ok: ${title}\n`);
}

/** Runs a command in the trial's region. It throws if the command was refused as a whole. */
export async function stackhand(args: string[], { region }: Trial, host: Host): Promise<RunResult> {
  const stdout = new PassThrough();
  const output = text(stdout);
  await run([...args, "--region", region, "--json"], { ...host, stdout });
  stdout.end();
  const printed = JSON.parse(await output) as RunResult;
  if (printed.error) throw new StackhandError(printed.error);
  return printed;
}

/** Throws the first error among a run's resources. */
export function assertNoErrors({ resources }: RunResult): void {
  for (const { error } of Object.values(resources)) if (error) throw new StackhandError(error);
}

/** A throwaway project whose `account` guard holds every command to the account that was named. */
export class Project {
  readonly folder: string;
  readonly #trial: Trial;
  readonly #host: Host;

  constructor(name: string, resources: Record<string, object>, trial: Trial, host: Host) {
    const { account, region } = trial;
    this.folder = join(trial.folder, name);
    this.#trial = trial;
    this.#host = host;
    mkdirSync(this.folder, { recursive: true });
    this.write({
      "stackhand.yaml": { defaults: { account, region, timeoutMinutes: 15 }, resources },
    });
  }

  write(files: Record<string, object>): void {
    for (const [name, content] of Object.entries(files))
      writeFileSync(join(this.folder, name), JSON.stringify(content));
  }

  async check({ title, command, files = {}, expected }: Check): Promise<RunResult> {
    this.write(files);
    const result = await stackhand([...command, this.folder], this.#trial, this.#host);
    const resources = Object.values(result.resources);
    const found = resources.map(verdictOf).join(", ");
    if (found !== expected) {
      const reasons = resources.flatMap(({ error, reason }) => error?.message ?? reason ?? []);
      throw smokeFailure(
        [`"${title}" expected ${expected}, but found ${found}`, ...reasons].join("\n"),
      );
    }
    passed(title, this.#host);
    return result;
  }

  async destroy(): Promise<void> {
    assertNoErrors(await stackhand(["destroy", "--yes", this.folder], this.#trial, this.#host));
  }
}
