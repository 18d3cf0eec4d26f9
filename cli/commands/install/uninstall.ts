import { refusal } from "../../../core/basics/errors.ts";
import { stacksOf } from "../../../core/installation/names.ts";
import { exitCode } from "../../../core/results/results.ts";
import type { Action } from "../../command.ts";
import { runningExecutions } from "../../engines/executions.ts";
import { placeText, servicesFor } from "../../engines/installation.ts";
import { awsFor } from "../../engines/runner.ts";
import { printOutcome, printRun } from "../../render/outcome.ts";
import { count } from "../../render/style.ts";
import { applyOwnStack, isOwnStack } from "./own-stacks.ts";

/** Deletes only what `install` can make again, so it asks no question. */
export const uninstall: Action<{ force?: boolean }> = async (_, flags, host) => {
  const aws = awsFor(flags, host);
  const services = await servicesFor(aws, flags, host);
  const { address, names } = services;
  const stacks = stacksOf(address.name);
  if (!(await isOwnStack(aws, stacks.orchestrator)))
    return printOutcome(
      { resources: {} },
      [`There is no installation ${placeText(address)}.`],
      flags,
      host,
    );
  const running = flags.force ? [] : await runningExecutions(services);
  if (running.length > 0) {
    const message = `${count(running.length, "execution")} would be cut off, among them ${running[0]}`;
    throw refusal(
      "RunsUnderWay",
      message,
      "Run `stackhand pause` and wait for them, or give --force.",
    );
  }
  const result = await applyOwnStack(
    stacks.orchestrator,
    { state: "absent", allowDestroy: true },
    aws,
    host,
  );
  if (!result.ok) {
    printRun(result, flags, host);
    return exitCode(result);
  }
  const lines = [
    `Uninstalled ${placeText(address)}. Every resource that it managed is still there.`,
    `The stack ${stacks.storage} keeps the bucket ${names.bucket}, the ledger, the options and the role ${names.deployRole}.`,
    "`stackhand install` picks them up again.",
  ];
  return printOutcome({ resources: result.resources, kept: stacks.storage }, lines, flags, host);
};
