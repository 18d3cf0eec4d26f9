import { Command, CommanderError } from "commander";
import { failureOf } from "../core/basics/errors.ts";
import { EXIT } from "../core/results/results.ts";
import manifest from "../package.json" with { type: "json" };
import { declareAdoptionCommands } from "./declare-adoption-commands.ts";
import { declareInstalledCommands } from "./declare-installed-commands.ts";
import { declareManifestCommands } from "./declare-manifest-commands.ts";
import type { Action, CommonFlags, Host } from "./host.ts";

/** Declares a command with the options that all take. Its code is loaded only when it runs, which keeps `--help` quick. */
export type Declare = (usage: string, summary: string, example: string, load: () => Promise<Action<never, never>>) => Command;

/** Runs one command line, and returns the exit code. */
export async function run(args: string[], host: Host): Promise<number> {
  let code: number = EXIT.done;
  const program = new Command("stackhand")
    .description("Keeps CloudFormation stacks, VPCs and Azure deployments as a manifest declares them.")
    .version(manifest.version)
    .exitOverride()
    .showHelpAfterError("Add --help to see the usage.")
    .configureOutput({ writeOut: (text) => host.stdout.write(text), writeErr: (text) => host.stderr.write(text) })
    .addHelpText(
      "after",
      "\nExample:\n  stackhand plan && stackhand apply\n\nExit codes: 0 done, 1 failed, 2 bad input, 3 approval needed, 4 differences.",
    );
  const declare: Declare = (usage, summary, example, load) => {
    const command = program.command(usage).description(summary).addHelpText("after", `\nExample:\n  stackhand ${example}`);
    return command
      .option("--json", "print one JSON document on standard output")
      .option("--region <region>", "the AWS region, for what names none")
      .option("--profile <profile>", "the AWS profile")
      .action(async () => {
        const flags = command.opts<CommonFlags>();
        try {
          code = await (await load())(command.processedArgs[0] as never, flags as never, host);
        } catch (error) {
          const { printFailure } = await import("./render/failure.ts");
          code = printFailure(failureOf(error), flags, host);
        }
      });
  };
  declareManifestCommands(declare);
  declareInstalledCommands(declare);
  declareAdoptionCommands(declare);
  try {
    await program.parseAsync(args, { from: "user" });
    return code;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0) return EXIT.done;
    const failure = { code: "Usage", message: error.message, hint: "Add --help to see the usage.", nature: "input" };
    if (args.includes("--json")) host.stdout.write(`${JSON.stringify({ ok: false, resources: {}, error: failure })}\n`);
    return EXIT.badInput;
  }
}
