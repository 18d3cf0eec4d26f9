import { EITHER_ENGINE, type Declaration } from "../../command.ts";

export const commands: Declaration[] = [
  {
    usage: "describe [stack]",
    summary: "read one stack, or all",
    example: "describe app --events --json",
    options: [
      ...EITHER_ENGINE,
      { flags: "--events", help: "with its events" },
      { flags: "--template", help: "with its template" },
      { flags: "--resources", help: "with its resources" },
      { flags: "--policy", help: "with its stack policy" },
      { flags: "--change-sets", help: "with its change sets" },
      { flags: "--all", help: "with all of these" },
    ],
    load: async () => (await import("./run.ts")).describe,
  },
];
