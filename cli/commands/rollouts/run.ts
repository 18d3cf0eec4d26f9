import { StackhandError } from "../../../core/basics/errors.ts";
import { isUrl } from "../../../core/files/s3-url.ts";
import { EXIT, exitCode, type Result, type RunResult } from "../../../core/results/results.ts";
import { STORED } from "../../../core/runs/stored.ts";
import type { RolloutInput } from "../../../orchestrator/rollout/input.ts";
import type { Action, CommonFlags } from "../../command.ts";
import { awsFor, executionName, SILENT } from "../../engines/runner.ts";
import type { Host } from "../../host.ts";
import { homeOf, manifestPath, openRunner, readManifest, variablesOf } from "../../project.ts";
import { approving, type Asked } from "../../render/approving.ts";
import { renderMarkdown } from "../../render/markdown.ts";
import { printRun } from "../../render/outcome.ts";
import { Progress } from "../../render/progress.ts";
import { renderStatus } from "../../render/status.ts";
import { printJson, printLines, styleFor } from "../../render/style.ts";
import { surroundingsOf } from "../../surroundings.ts";

interface Flags {
  only?: string[];
  approve?: string[];
  yes?: boolean;
  check?: boolean;
  markdown?: boolean;
  destroy?: boolean;
}

type Roll = (input: RolloutInput) => Promise<RunResult>;

/**
 * Reads the manifest once, and lets a command roll it out as often as it needs: an approval is for
 * the files that were shown.
 */
function overManifest(
  command: string,
  work: (roll: Roll, flags: Flags & Asked, host: Host) => Promise<number>,
): Action<Flags> {
  return async (given, flags, host) => {
    const path = given && isUrl(given) ? given : manifestPath(given, host);
    const aws = awsFor(flags, host);
    const changes = command === "apply" || command === "destroy";
    // An installation reads a manifest in S3 itself.
    const resources =
      flags.remote && isUrl(path)
        ? undefined
        : await readManifest(path, aws, flags, host, { changes });
    const progress = await Progress.open(host, command !== "status");
    const runner = await openRunner(
      homeOf(path, host),
      changes,
      aws,
      flags,
      host,
      progress.listener,
    );
    try {
      const roll: Roll = async (input) => {
        const sendsCode = (input.mode === "apply" || input.mode === "plan") && !input.destroy;
        const sent = resources && sendsCode ? await runner.withinReach(resources) : resources;
        // A run takes the literal secrets out of its bundle, so each needs its own.
        const bundle = executionName(command, host);
        if (sent) await runner.store.put(STORED.bundle(bundle), sent);
        progress.begin(flags.only?.length ?? resources?.length);
        const whole = {
          ...(resources
            ? { bundle }
            : { manifest: path, env: flags.env, all: flags.all, var: variablesOf(flags) }),
          only: flags.only,
          ...input,
        };
        const result = await runner
          .execute("rollout", executionName(command, host), whole)
          .finally(() => progress.end());
        if (result.error) throw new StackhandError(result.error);
        return result;
      };
      return await work(roll, { ...flags, manifest: given }, host);
    } finally {
      runner.close();
    }
  };
}

function canAsk({ json }: CommonFlags, host: Host): boolean {
  return !json && surroundingsOf(host).terminal.canAsk;
}

async function confirm(question: string, host: Host): Promise<boolean> {
  const answer = await surroundingsOf(host).terminal.ask(`${question} Type yes to go on: `);
  return answer.trim().toLowerCase() === "yes";
}

function planIdsOf({ resources }: RunResult): string[] {
  return [...new Set(Object.values(resources).flatMap(({ planId }) => planId ?? []))];
}

export const plan = overManifest("plan", async (roll, flags, host) => {
  const result = await roll({ mode: "plan", destroy: flags.destroy });
  const approveWith = approving(flags.destroy ? "destroy" : "apply", flags, result);
  if (flags.markdown && !flags.json) host.stdout.write(renderMarkdown(result, approveWith));
  else printRun(result, flags, host, approveWith);
  return exitCode(result, flags.check);
});

export const apply = overManifest("apply", async (roll, flags, host) => {
  let result = await roll({ mode: "apply", approve: flags.approve });
  printRun(result, flags, host);
  while (
    exitCode(result) === EXIT.needsApproval &&
    canAsk(flags, host) &&
    (await confirm("Approve these changes?", host))
  ) {
    result = await roll({ mode: "apply", approve: planIdsOf(result) });
    printRun(result, flags, host);
  }
  return exitCode(result);
});

export const destroy = overManifest("destroy", async (roll, flags, host) => {
  const print = (result: RunResult): void =>
    printRun(result, flags, host, approving("destroy", flags, result));
  let { approve } = flags;
  if (!flags.yes && !approve) {
    const planned = await roll({ mode: "plan", destroy: true });
    const resources = Object.entries(planned.resources).map(
      ([key, { action, ...rest }]): [string, Result] => {
        return [
          key,
          action ? { ...rest, outcome: action === "none" ? "unchanged" : "needs-approval" } : rest,
        ];
      },
    );
    approve = planIdsOf(planned);
    const awaiting = {
      ...planned,
      ok: planned.ok && approve.length === 0,
      resources: Object.fromEntries(resources),
    };
    print(awaiting);
    const asks = exitCode(awaiting) === EXIT.needsApproval && canAsk(flags, host);
    if (!asks || !(await confirm("Delete all this?", host))) return exitCode(awaiting);
  }
  const result = await roll({ mode: "apply", destroy: true, yes: flags.yes, approve });
  print(result);
  return exitCode(result);
});

export const drift = overManifest("drift", async (roll, flags, host) => {
  const result = await roll({ mode: "drift" });
  printRun(result, flags, host);
  return exitCode(result, true);
});

const manifestStatus = overManifest("status", async (roll, flags, host) =>
  printStatus(await roll({ mode: "status" }), flags, host),
);

function printStatus(result: RunResult, flags: CommonFlags, host: Host): number {
  if (flags.json) printJson(result, host.stdout);
  else printLines(renderStatus(result, styleFor(host.stdout, host.env)), host.stdout);
  return EXIT.done;
}

/** With `--remote` and no manifest named, it shows all that the installation knows. */
export const status: Action<Flags> = async (given, flags, host) => {
  if (!flags.remote || given !== undefined || flags.only || flags.env || flags.all)
    return manifestStatus(given, flags, host);
  const { statusOf } = await import("../../../core/results/status.ts");
  const runner = await openRunner("", false, awsFor(flags, host), flags, host, SILENT);
  const records = [
    ...(await runner.ledger.list("resource").finally(() => runner.close())),
  ].toSorted(([a], [b]) => a.localeCompare(b));
  const resources = records.map(
    ([identity, record]) => [identity, statusOf(identity.split("/")[0]!, record)] as const,
  );
  return printStatus({ ok: true, resources: Object.fromEntries(resources) }, flags, host);
};
