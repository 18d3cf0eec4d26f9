import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { badInput, StackhandError } from "../../../core/basics/errors.ts";
import { STACK_MARK } from "../../../core/installation/names.ts";
import type { Aws } from "../../../core/ports/ports.ts";
import type { RunResult } from "../../../core/results/results.ts";
import { clientFor, describeRaw } from "../../../kinds/stack/api.ts";
import type { RolloutInput } from "../../../orchestrator/rollout/input.ts";
import { embeddedRunner } from "../../engines/embedded-runner.ts";
import { executionName } from "../../engines/runner.ts";
import type { Host } from "../../host.ts";
import { Progress } from "../../render/progress.ts";

/**
 * Says whether the stack exists. A mistyped --installation must not update or delete someone's
 * stack of that name.
 */
export async function isOwnStack(aws: Aws, name: string): Promise<boolean> {
  const stack = await describeRaw(clientFor({ aws }, {}), name);
  if (!stack || stack.Description?.startsWith(STACK_MARK)) return stack !== undefined;
  const hint =
    "Choose another name with --installation. If it holds the Stackhand construct, change it through its own CDK app.";
  throw badInput(
    "NotOurStack",
    `The stack ${name} exists, and \`stackhand install\` did not make it`,
    hint,
  );
}

/**
 * Applies one of the installation's stacks with the embedded engine. Its ledger is thrown away: the
 * cloud is the truth.
 */
export async function applyOwnStack(
  name: string,
  fields: object,
  aws: Aws,
  host: Host,
): Promise<RunResult> {
  const home = mkdtempSync(join(tmpdir(), "stackhand-"));
  const progress = await Progress.open(host);
  const runner = embeddedRunner(home, true, aws, host, progress.listener);
  try {
    progress.begin(1);
    const input: RolloutInput = {
      mode: "apply",
      resources: { [name]: { kind: "stack", ...fields } },
    };
    const result = await runner.execute("rollout", executionName("install", host), input);
    if (result.error) throw new StackhandError(result.error);
    return result;
  } finally {
    progress.end();
    runner.close();
    rmSync(home, { recursive: true, force: true });
  }
}
