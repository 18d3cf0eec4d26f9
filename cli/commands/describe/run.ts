import { StackhandError } from "../../../core/basics/errors.ts";
import { EXIT } from "../../../core/results/results.ts";
import type { Action } from "../../command.ts";
import { awsFor, executionName, SILENT } from "../../engines/runner.ts";
import { homeOf, openRunner } from "../../project.ts";
import { renderStacks } from "../../render/stacks.ts";
import { printJson, printLines, styleFor } from "../../render/style.ts";

type Wanted = Partial<
  Record<"events" | "template" | "resources" | "policy" | "changeSets" | "all", boolean>
>;

export const describe: Action<Wanted> = async (stack, flags, host) => {
  const { events, template, resources, policy, changeSets, all, region } = flags;
  const runner = await openRunner(
    homeOf(".", host),
    false,
    awsFor(flags, host),
    flags,
    host,
    SILENT,
  );
  try {
    const input = { stack, region, events, template, resources, policy, changeSets, all };
    const result = await runner.execute("describe", executionName("describe", host), input);
    if ("error" in result) throw new StackhandError(result.error);
    if (flags.json) printJson(result, host.stdout);
    else
      printLines(renderStacks(result.stacks, stack, styleFor(host.stdout, host.env)), host.stdout);
    return EXIT.done;
  } finally {
    runner.close();
  }
};
