import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { systemClock } from "../adapters/clock.ts";
import { loopbackEnvironment } from "../testkit/environment.ts";
import { FakeAws } from "../testkit/fakes/aws/index.ts";
import { FakeAzure } from "../testkit/fakes/azure/index.ts";
import { FakeEc2 } from "../testkit/fakes/ec2/index.ts";
import { measureCli, median, printRow } from "./measure.ts";
import { project, type KindName } from "./workloads.ts";

export function writeFiles(folder: string, files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
}

export async function benchHelp(): Promise<void> {
  const samples = [];
  for (let run = 0; run < 11; run++)
    samples.push(await measureCli({ args: ["--help"], cwd: ".", env: loopbackEnvironment() }));
  printRow("`--help`", "", median(samples));
}

/**
 * One project's life through every command, against clouds that take no time. What is left is our
 * own.
 */
export async function benchCommands(kind: KindName, size: number): Promise<void> {
  const cwd = mkdtempSync(join(tmpdir(), "stackhand-bench-"));
  const aws = new FakeAws(systemClock);
  const azure = new FakeAzure(systemClock);
  aws.mount("ec2", new FakeEc2(systemClock).handler);
  Object.assign(aws.settings, { resourceSeconds: 0, changeSetSeconds: 0, driftSeconds: 0 });
  Object.assign(azure.cloud.settings, { resourceSeconds: 0, deleteSeconds: 0, whatIfSeconds: 0 });
  const { url, ca } = await azure.listen();
  writeFiles(cwd, { "ca.pem": ca });
  const env = {
    ...loopbackEnvironment(await aws.listen()),
    ...azure.env(url),
    NODE_EXTRA_CA_CERTS: kind === "azure" ? join(cwd, "ca.pem") : undefined,
  };
  const run = async (what: string, ...args: string[]): Promise<void> => {
    aws.calls.length = azure.calls.length = 0;
    const figures = await measureCli({ args, cwd, env });
    printRow(`${kind}: ${what}`, size, {
      ...figures,
      calls: aws.calls.length + azure.calls.length,
    });
  };
  try {
    writeFiles(cwd, project(kind, size, "1"));
    await run("validate", "validate");
    await run("plan, all new", "plan");
    await run("apply, all new", "apply");
    await run("apply, unchanged", "apply");
    rmSync(join(cwd, ".stackhand"), { recursive: true });
    await run("apply, unchanged, no ledger", "apply");
    await run("status", "status");
    await run("drift", "drift");
    if (kind === "stack") await run("describe --all", "describe", "--all", "--json");
    if (kind !== "azure") await run("import", "import", "imported");
    writeFiles(cwd, project(kind, size, "2"));
    await run("plan, all changed", "plan");
    await run("apply, all changed", "apply");
    await run("report", "report");
    await run("destroy", "destroy", "--yes");
  } finally {
    await Promise.all([aws.close(), azure.close()]);
    rmSync(cwd, { recursive: true, force: true });
  }
}
