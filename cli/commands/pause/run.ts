import { CONTROL, setControl } from "../../../orchestrator/control.ts";
import type { Action } from "../../command.ts";
import { openInstallation, placeText } from "../../engines/installation.ts";
import { awsFor, executionName } from "../../engines/runner.ts";
import { printOutcome } from "../../render/outcome.ts";

export const pause: Action = async (_, flags, host) => {
  const { ledger, address } = await openInstallation(awsFor(flags, host), flags, host);
  await setControl(ledger, CONTROL.paused, "true");
  const lines = [
    `Paused ${placeText(address)}.`,
    "Uploads and sweeps start nothing until you resume. What is running finishes.",
  ];
  return printOutcome({ paused: true }, lines, flags, host);
};

export const resume: Action = async (_, flags, host) => {
  const { ledger, engine, address } = await openInstallation(awsFor(flags, host), flags, host);
  await setControl(ledger, CONTROL.paused, "false");
  // The events of uploads in the meantime have been dropped.
  await engine.start("reconcile", executionName("resume", host), { trigger: "upload" });
  const lines = [
    `Resumed ${placeText(address)}.`,
    "What was uploaded in the meantime is carried out now.",
  ];
  return printOutcome({ paused: false }, lines, flags, host);
};
