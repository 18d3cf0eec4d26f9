import type { Services } from "../../adapters/aws/services.ts";
import { systemClock } from "../../adapters/clock.ts";
import { findRun, stateOf } from "../../cli/engines/executions.ts";
import { servicesFor } from "../../cli/engines/installation.ts";
import { awsFor } from "../../cli/engines/runner.ts";
import type { Host } from "../../cli/host.ts";
import { assertNoErrors, passed, Project, smokeFailure, stackhand } from "./project.ts";
import { removeStorage } from "./storage.ts";
import { FAILING, Handle, transformed } from "./templates.ts";
import type { Part, Trial } from "./trial.ts";

// An installation of the trial's own. It has no deploy policy, so its stacks show that
// CloudFormation's role can run a transform and read a public parameter without one.

const UPLOAD_PATIENCE_MS = 10 * 60_000;

const installationOf = ({ id }: Trial): string => `smoke-${id}`;

/** One stack that is applied with --remote, or pushed. */
function projectOf(way: "remote" | "pushed", trial: Trial, host: Host): Project {
  const name = `stackhand-smoke-${trial.id}-${way}`;
  const resources = { [way]: { kind: "stack", name, template: "stack.json" } };
  const project = new Project(way, resources, trial, host);
  project.write({ "stack.json": transformed({ Handle }) });
  return project;
}

function servicesOf(trial: Trial, host: Host): Promise<Services> {
  const flags = { region: trial.region, installation: installationOf(trial) };
  return servicesFor(awsFor(flags, host), flags, host);
}

async function checkRemoteRuns(trial: Trial, host: Host): Promise<void> {
  const project = projectOf("remote", trial, host);
  const command = ["apply", "--remote", "--installation", installationOf(trial)];
  await project.check({ title: "creates on Step Functions", command, expected: "created" });
  await project.check({
    title: "updates on Step Functions",
    command,
    files: { "stack.json": transformed({ Handle, Second: Handle }) },
    expected: "updated",
  });
  const { run = "" } = await project.check({
    title: "reports a rollback on Step Functions",
    command,
    files: { "stack.json": transformed({ Handle, Second: Handle, ...FAILING }) },
    expected: "rolled-back",
  });
  const services = await servicesOf(trial, host);
  const ended = await stateOf(services, await findRun(services, run));
  if (typeof ended === "string" || ended.status !== "FAILED" || ended.said?.run !== run)
    throw smokeFailure(
      `${run} did not fail with its result as the cause: ${JSON.stringify(ended)}`,
    );
  passed("fails the execution with its result", host);
}

/** With sweeps off, only the bucket's event can set this off. */
async function checkUpload(trial: Trial, host: Host): Promise<void> {
  const { clock = systemClock, interrupt } = host;
  const { folder } = projectOf("pushed", trial, host);
  const installation = ["--installation", installationOf(trial)];
  await stackhand(["push", folder, ...installation], trial, host);
  const { ledger } = await servicesOf(trial, host);
  const deadline = clock.now() + UPLOAD_PATIENCE_MS;
  while (clock.now() < deadline && !interrupt.aborted) {
    const records = [...(await ledger.list("resource"))];
    const last = records.find(([identity]) => identity.endsWith("-pushed"))?.[1].last;
    if (last?.outcome === "created") return passed("carries out an upload", host);
    if (last) throw smokeFailure(`The upload ended as ${JSON.stringify(last)}`);
    await clock.sleep(2_000, interrupt);
  }
  throw smokeFailure("The upload was not carried out");
}

export const installed: Part = {
  async check(trial, host) {
    const options = ["--quiet-seconds", "1", "--sweep-minutes", "0", "--drift-hours", "0"];
    const install = ["install", "--installation", installationOf(trial), ...options];
    assertNoErrors(await stackhand(install, trial, host));
    passed("installs", host);
    await checkRemoteRuns(trial, host);
    await checkUpload(trial, host);
  },

  /** The functions go first, so that they make nothing more, and the role after its stacks. */
  async cleanUp(trial, host) {
    const uninstall = ["uninstall", "--force", "--installation", installationOf(trial)];
    assertNoErrors(await stackhand(uninstall, trial, host));
    for (const way of ["remote", "pushed"] as const) await projectOf(way, trial, host).destroy();
    const { address } = await servicesOf(trial, host);
    await removeStorage(address, awsFor(trial, host), host);
    passed("leaves no installation", host);
  },
};
