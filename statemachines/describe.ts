import { ENDINGS, firstTask, type Definition } from "./language.ts";

export const describe: Definition = {
  Comment: "Reads one stack or all, and changes nothing",
  StartAt: "Describe",
  States: { Describe: firstTask("describe", "Succeeded?"), ...ENDINGS },
};
