import { INSTALLATION, type Declaration, type Option } from "../../command.ts";
import { INSTALL_FLAGS, type InstallFlag } from "./flags.ts";

function optionsOf({ flag, takes, type, help }: InstallFlag): Option[] {
  if (type !== "switch")
    return [{ flags: `--${flag} <${takes}>`, help, repeatable: type === "list" }];
  return [
    { flags: `--${flag}`, help },
    { flags: `--no-${flag}`, help: "do not" },
  ];
}

export const commands: Declaration[] = [
  {
    usage: "install",
    summary: "install or upgrade the orchestrator, keeping earlier options",
    example:
      "install --deploy-policy arn:aws:iam::aws:policy/AmazonSQSFullAccess --secret 'prod/*'",
    options: [
      INSTALLATION,
      ...Object.values(INSTALL_FLAGS).flatMap(optionsOf),
      {
        flags: "--unset <option[=value]>",
        help: "drop an earlier option, one of its values, or all",
        repeatable: true,
      },
    ],
    load: async () => (await import("./run.ts")).install,
  },
  {
    usage: "uninstall",
    summary: "remove the orchestrator, and keep all that it managed",
    example: "uninstall --region eu-west-1",
    options: [INSTALLATION, { flags: "--force", help: "even while executions are running" }],
    load: async () => (await import("./uninstall.ts")).uninstall,
  },
];
