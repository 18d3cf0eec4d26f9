import { withInstallation } from "./declare-manifest-commands.ts";
import type { Declare } from "./program.ts";

/** The commands that bring an account in, and show a run to others. */
export function declareAdoptionCommands(declare: Declare): void {
  declare(
    "import [folder]",
    "write a manifest for the stacks and VPCs that exist",
    "import prod --region eu-west-1",
    async () => (await import("./commands/import/run.ts")).importAccount,
  );

  withInstallation(
    declare(
      "report [manifest]",
      "write a run as one HTML page",
      "report --output run.html",
      async () => (await import("./commands/report/run.ts")).report,
    )
      .option("--run <id>", "the run (default: the latest)")
      .option("--output <file>", "the page, or - for standard output (default: stackhand-report.html)")
      .option("--remote", "report on a run of the installed state machines"),
  );
}
