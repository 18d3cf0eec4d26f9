import { INSTALLATION, type Declaration } from "../../command.ts";

export const commands: Declaration[] = [
  {
    usage: "pause",
    summary: "stop acting on uploads and sweeps",
    example: "pause",
    options: [INSTALLATION],
    load: async () => (await import("./run.ts")).pause,
  },
  {
    usage: "resume",
    summary: "act on uploads and sweeps again",
    example: "resume",
    options: [INSTALLATION],
    load: async () => (await import("./run.ts")).resume,
  },
];
