import type { Declaration } from "../../command.ts";

export const commands: Declaration[] = [
  {
    usage: "import [folder]",
    summary: "write a manifest for the stacks and VPCs that exist",
    example: "import prod --region eu-west-1",
    load: async () => (await import("./run.ts")).importAccount,
  },
];
