import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import type { Host } from "../../cli/host.ts";
import { badInput } from "../../core/basics/errors.ts";

export interface Place {
  account: string;
  region: string;
}

/** One side of the product that the smoke test tries. */
export interface Part {
  check(trial: Trial, host: Host): Promise<void>;
  /** Removes whatever `check` has made, however far that got. It may be run again. */
  cleanUp(trial: Trial, host: Host): Promise<void>;
}

const FILE = "trial.json";

const factsSchema = z.object({
  account: z.string(),
  region: z.string(),
  /** Is in the name of all that the trial makes, so the clean-up can touch nothing else. */
  id: z.string().regex(/^[0-9a-f]{12}$/),
  startedAt: z.number(),
  parts: z.array(z.enum(["embedded", "installed"])),
  makesStagingBucket: z.boolean(),
});

type Facts = z.infer<typeof factsSchema>;

export type PartName = Facts["parts"][number];

/** One run of the smoke test. Its folder holds all that a later clean-up needs to know. */
export type Trial = Facts & { folder: string };

export function newTrial(given: Omit<Facts, "id">): Trial {
  const facts = { ...given, id: randomBytes(6).toString("hex") };
  const folder = mkdtempSync(join(tmpdir(), `stackhand-smoke-${facts.id}-`));
  writeFileSync(join(folder, FILE), JSON.stringify(facts));
  return { ...facts, folder };
}

export function openTrial(folder: string, { account, region }: Place): Trial {
  const facts = factsIn(folder);
  if (facts?.account === account && facts.region === region) return { ...facts, folder };
  const message = `${folder} is not the folder of a smoke test in account ${account}, ${region}`;
  throw badInput("NoTrial", message, "Run the command as the smoke test printed it.");
}

function factsIn(folder: string): Facts | undefined {
  try {
    return factsSchema.parse(JSON.parse(readFileSync(join(folder, FILE), "utf8")));
  } catch {
    return undefined;
  }
}

export function forgetTrial({ folder }: Trial): void {
  rmSync(folder, { recursive: true, force: true });
}
