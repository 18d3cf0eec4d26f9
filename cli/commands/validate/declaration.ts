import { OVER_MANIFEST, type Declaration } from "../../command.ts";

export const commands: Declaration[] = [
  {
    usage: "validate [manifest]",
    summary: "check a manifest and its files, and touch nothing",
    example: "validate prod/stackhand.yaml",
    options: OVER_MANIFEST,
    load: async () => (await import("./run.ts")).validate,
  },
];
