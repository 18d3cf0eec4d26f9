import type { Command } from "commander";
import type { Declare } from "./program.ts";

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function withInstallation(command: Command): Command {
  return command.option("--installation <name>", "the installation's name (default: STACKHAND_INSTALLATION, or stackhand)");
}

function withRemote(command: Command): Command {
  return withInstallation(command.option("--remote", "run on the installed state machines"));
}

function overManifest(command: Command): Command {
  return withRemote(command.option("--only <key>", "only this resource (repeatable)", repeated));
}

const rollouts = (): Promise<typeof import("./commands/rollouts/run.ts")> => import("./commands/rollouts/run.ts");

/** The commands that work with nothing installed. */
export function declareManifestCommands(declare: Declare): void {
  const validate = async (): Promise<(typeof import("./commands/validate/run.ts"))["validate"]> =>
    (await import("./commands/validate/run.ts")).validate;
  overManifest(
    declare("validate [manifest]", "check a manifest and its files, and touch nothing", "validate prod/stackhand.yaml", validate),
  );

  overManifest(declare("plan [manifest]", "show what apply would change", "plan --check", async () => (await rollouts()).plan))
    .option("--check", "exit with 4 if anything would change")
    .option("--markdown", "print a pull-request comment")
    .option("--destroy", "show what destroy would delete");

  overManifest(
    declare(
      "apply [manifest]",
      "make the cloud as the manifest declares it",
      "apply --only app",
      async () => (await rollouts()).apply,
    ),
  ).option("--approve <plan-id>", "approve exactly this plan (repeatable)", repeated);

  overManifest(
    declare(
      "destroy [manifest]",
      "delete all that the manifest declares",
      "destroy --yes",
      async () => (await rollouts()).destroy,
    ),
  )
    .option("--yes", "approve all that it deletes")
    .option("--approve <plan-id>", "approve exactly this deletion (repeatable)", repeated);

  overManifest(
    declare("status [manifest]", "show each resource's last outcome", "status --remote", async () => (await rollouts()).status),
  );

  overManifest(
    declare(
      "drift [manifest]",
      "find what was changed outside, and change nothing",
      "drift --json",
      async () => (await rollouts()).drift,
    ),
  );

  const describe = async (): Promise<(typeof import("./commands/describe/run.ts"))["describe"]> =>
    (await import("./commands/describe/run.ts")).describe;
  withRemote(declare("describe [stack]", "read one stack, or all", "describe app --events --json", describe))
    .option("--events", "with its events")
    .option("--template", "with its template")
    .option("--resources", "with its resources")
    .option("--policy", "with its stack policy")
    .option("--change-sets", "with its change sets")
    .option("--all", "with all of these");
}
