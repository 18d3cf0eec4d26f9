import { repeated, withInstallation } from "./declare-manifest-commands.ts";
import { INSTALL_FLAGS } from "./commands/install/flags.ts";
import type { Declare } from "./program.ts";

const runs = (): Promise<typeof import("./commands/runs/run.ts")> => import("./commands/runs/run.ts");
const switches = (): Promise<typeof import("./commands/pause/run.ts")> => import("./commands/pause/run.ts");

/** The commands that make an installation, or work on one. */
export function declareInstalledCommands(declareAny: Declare): void {
  const declare: Declare = (...command) => withInstallation(declareAny(...command));

  const install = declare(
    "install",
    "install or upgrade the orchestrator, keeping earlier options",
    "install --deploy-policy arn:aws:iam::aws:policy/AmazonSQSFullAccess --secret 'prod/*'",
    async () => (await import("./commands/install/run.ts")).install,
  );
  for (const { flag, takes, type, help } of Object.values(INSTALL_FLAGS)) {
    if (type === "switch") install.option(`--${flag}`, help).option(`--no-${flag}`, "do not");
    else if (type === "list") install.option(`--${flag} <${takes}>`, `${help} (repeatable)`, repeated);
    else install.option(`--${flag} <${takes}>`, help);
  }
  install.option("--unset <option[=value]>", "drop an earlier option, one of its values, or all (repeatable)", repeated);

  declare(
    "uninstall",
    "remove the orchestrator, and keep all that it managed",
    "uninstall --region eu-west-1",
    async () => (await import("./commands/install/uninstall.ts")).uninstall,
  ).option("--force", "even while executions are running");

  declare(
    "push <folder>",
    "check a folder and upload it to the bucket as one change",
    "push deploy --prefix shop",
    async () => (await import("./commands/push/run.ts")).push,
  ).option("--prefix <path>", "the folder in the bucket (default: its top)");

  const run = "rollout.apply-20270104090000-1a2b3c4d";
  declare(
    "follow [run]",
    "show an installed run (default: the newest running)",
    `follow ${run}`,
    async () => (await runs()).follow,
  );
  declare(
    "approve <plan-id>",
    "carry out a plan that an installed run held back",
    "approve 5f0c2a9e-8d41b7c0a3e96f125b70",
    async () => (await runs()).approve,
  );
  declare("cancel <run>", "stop an installed run in good order", `cancel ${run}`, async () => (await runs()).cancel);
  declare(
    "retry <key>",
    "run a file in the bucket again after it failed",
    "retry stacks/app.yaml",
    async () => (await runs()).retry,
  );
  declare("pause", "stop acting on uploads and sweeps", "pause", async () => (await switches()).pause);
  declare("resume", "act on uploads and sweeps again", "resume", async () => (await switches()).resume);
}
