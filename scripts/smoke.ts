import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import type { Host } from "../cli/host.ts";
import { run } from "../cli/program.ts";
import { printFailure } from "../cli/render/failure.ts";
import { verdictOf } from "../cli/render/words.ts";
import { badInput, failureOf, refusal, StackhandError } from "../core/basics/errors.ts";
import { EXIT, type RunResult } from "../core/results/results.ts";

interface Place {
  account: string;
  region: string;
}

interface Check {
  title: string;
  command: string[];
  /** The stack's resources. */
  holds: Record<string, object>;
  /** The verdicts of the VPC and of the stack. */
  expected: string;
}

// All of these are free: a VPC with no NAT gateway, a standard SSM parameter and wait conditions.
const Handle = { Type: "AWS::CloudFormation::WaitConditionHandle" };
const Setting = {
  Type: "AWS::SSM::Parameter",
  Properties: { Type: "String", Value: { Ref: "VpcId" } },
};
const NeverSignalled = {
  Type: "AWS::CloudFormation::WaitCondition",
  Properties: { Handle: { Ref: "Second" }, Timeout: "1" },
};

const FIRST = { Handle, Setting };
const CHECKS: Check[] = [
  { title: "creates", command: ["apply"], holds: FIRST, expected: "created, created" },
  {
    title: "changes nothing the second time",
    command: ["apply"],
    holds: FIRST,
    expected: "unchanged, unchanged",
  },
  {
    title: "reports a rollback",
    command: ["apply"],
    holds: { ...FIRST, Second: Handle, NeverSignalled },
    expected: "unchanged, rolled-back",
  },
  {
    title: "updates",
    command: ["apply"],
    holds: { ...FIRST, Third: Handle },
    expected: "unchanged, updated",
  },
  {
    title: "holds a loss for approval",
    command: ["apply"],
    holds: { Handle },
    expected: "unchanged, needs-approval",
  },
];
const PLAN: Check = { title: "plans", command: ["plan"], holds: FIRST, expected: "create, create" };
const GONE: Check = {
  title: "leaves nothing",
  command: ["plan", "--destroy"],
  holds: FIRST,
  expected: "no change, no change",
};

/** Only arguments opt in: a variable could be left over in a shell. */
function placeOf(args: string[]): Place {
  const options = { account: { type: "string" }, region: { type: "string" } } as const;
  const { account, region } = parseArgs({ args, options, strict: false }).values;
  if (
    typeof account === "string" &&
    typeof region === "string" &&
    args.every((arg) => !/^-(?!-account|-region)/.test(arg))
  )
    return { account, region };
  const hint =
    "To allow that, name it: npm run smoke -- --account 123456789012 --region eu-west-1 (AWS_PROFILE sets a profile)";
  throw badInput(
    "NoOptIn",
    "The smoke test makes and deletes a VPC and a stack in a real AWS account",
    hint,
  );
}

/** A throwaway project whose `account` guard holds every command to the account that was named. */
class Trial {
  readonly name = `stackhand-smoke-${randomBytes(6).toString("hex")}`;
  readonly folder = mkdtempSync(join(tmpdir(), `${this.name}-`));

  constructor(place: Place) {
    const network = {
      kind: "vpc",
      cidr: "10.231.0.0/24",
      internetGateway: true,
      subnets: [{ name: "web", cidr: "10.231.0.0/26" }],
      routeTables: [
        { name: "public", subnets: ["web"], routes: [{ destination: "0.0.0.0/0", target: "igw" }] },
      ],
    };
    const stack = {
      kind: "stack",
      template: "stack.json",
      parameters: { VpcId: { $output: "network.vpcId" } },
    };
    const manifest = {
      defaults: { ...place, name: this.name, timeoutMinutes: 15 },
      resources: { network, stack },
    };
    writeFileSync(join(this.folder, "stackhand.json"), JSON.stringify(manifest));
  }

  async command(args: string[], host: Host): Promise<RunResult> {
    const stdout = new PassThrough();
    const printed = text(stdout);
    await run([...args, this.folder, "--json"], { ...host, stdout });
    stdout.end();
    return JSON.parse(await printed) as RunResult;
  }

  async check({ title, command, holds, expected }: Check, host: Host): Promise<void> {
    const template = { Parameters: { VpcId: { Type: "String" } }, Resources: holds };
    writeFileSync(join(this.folder, "stack.json"), JSON.stringify(template));
    const { resources, error } = await this.command(command, host);
    if (error) throw new StackhandError(error);
    const found = Object.values(resources).map(verdictOf).join(", ");
    if (found !== expected) {
      const errors = Object.values(resources).flatMap((result) => result.error?.message ?? []);
      const message = [`"${title}" expected ${expected}, but found ${found}`, ...errors].join("\n");
      throw refusal(
        "SmokeFailed",
        message,
        "If no permission or quota explains it, report this output as a bug.",
      );
    }
    host.stdout.write(`ok: ${title}\n`);
  }
}

async function exitCodeOf(host: Host, work: () => Promise<number | void>): Promise<number> {
  try {
    return (await work()) ?? EXIT.done;
  } catch (error) {
    return printFailure(failureOf(error), {}, host);
  }
}

async function cleanUp(trial: Trial, host: Host): Promise<void> {
  // The Ctrl-C that stopped the checks must not stop this.
  const steady = { ...host, interrupt: new AbortController().signal };
  const { resources, error } = await trial.command(["destroy", "--yes"], steady);
  for (const failure of [error, ...Object.values(resources).map((result) => result.error)])
    if (failure) printFailure(failure, {}, host);
  await trial.check(GONE, steady);
}

/** Returns the exit code. */
export function smoke(args: string[], host: Host): Promise<number> {
  return exitCodeOf(host, async () => {
    const trial = new Trial(placeOf(args));
    const removeFolder = (): void => rmSync(trial.folder, { recursive: true, force: true });
    // Until a plan has shown that the account is right and the name is free, there is nothing of
    // ours to delete.
    await trial.check(PLAN, host).catch((error: unknown) => {
      removeFolder();
      throw error;
    });
    const byHand = `stackhand destroy --yes "${trial.folder}"`;
    host.stdout.write(
      `The VPC and the stack are named ${trial.name}. If this process is killed, run: ${byHand}\n`,
    );
    const checked = await exitCodeOf(host, async () => {
      for (const check of CHECKS) await trial.check(check, host);
    });
    if ((await exitCodeOf(host, () => cleanUp(trial, host))) !== EXIT.done)
      throw refusal(
        "LeftBehind",
        `Parts of ${trial.name} may still exist`,
        `Remove them with: ${byHand}`,
      );
    removeFolder();
    return checked === EXIT.done ? EXIT.done : EXIT.failed;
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
