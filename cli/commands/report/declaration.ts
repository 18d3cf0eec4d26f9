import { INSTALLATION, type Declaration } from "../../command.ts";

export const commands: Declaration[] = [
  {
    usage: "report [manifest]",
    summary: "write a run as one HTML page",
    example: "report --output run.html",
    options: [
      { flags: "--run <id>", help: "the run (default: the latest)" },
      {
        flags: "--output <file>",
        help: "the page, or - for standard output (default: stackhand-report.html)",
      },
      { flags: "--remote", help: "report on a run of the installed state machines" },
      INSTALLATION,
    ],
    load: async () => (await import("./run.ts")).report,
  },
];
