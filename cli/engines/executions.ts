import {
  DescribeExecutionCommand,
  paginateListExecutions,
  type DescribeExecutionOutput,
} from "@aws-sdk/client-sfn";
import { hasEnded, isUnknownToStepFunctions } from "../../adapters/aws/engine.ts";
import type { Services } from "../../adapters/aws/services.ts";
import { isMap } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import type { MachineName } from "../../core/ports/ports.ts";
import { runIdOf, type Fault } from "../../core/runs/execution.ts";

const MACHINE_NAMES: MachineName[] = ["rollout", "reconcile", "deploy", "describe"];

/** A run, and the execution that ends with its verdict. */
export interface RemoteRun {
  run: string;
  machine: MachineName;
  execution: string;
}

/** How a run's execution ended. `said` is its output, or the JSON in the cause of its failure. */
export interface Ended {
  status: string;
  said: Record<string, unknown> | undefined;
  fault: Fault;
}

function parsed(text: string | undefined): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text ?? "");
    return isMap(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Undefined for one that Step Functions does not know, which it may not just after the start. */
async function describe(
  { states }: Services,
  executionArn: string,
): Promise<DescribeExecutionOutput | undefined> {
  return states.send(new DescribeExecutionCommand({ executionArn })).catch((error: unknown) => {
    if (!isUnknownToStepFunctions(error)) throw error;
    return undefined;
  });
}

export async function stateOf(
  services: Services,
  { execution }: RemoteRun,
): Promise<Ended | "running" | "unknown"> {
  const found = await describe(services, execution);
  if (!found) return "unknown";
  const { status = "", output, error, cause } = found;
  if (!hasEnded(status)) return "running";
  return {
    status,
    said: status === "SUCCEEDED" ? parsed(output) : saidIn(cause),
    fault: { Error: error ?? status, Cause: cause },
  };
}

/** A cause has the form of a Lambda error, with the result as its message. */
function saidIn(cause: string | undefined): Ended["said"] {
  const message = parsed(cause)?.errorMessage;
  return typeof message === "string" ? parsed(message) : undefined;
}

/** Takes a run's id, or the ARN of any of its executions. */
export async function findRun(services: Services, given: string): Promise<RemoteRun> {
  const { names } = services;
  const candidates = MACHINE_NAMES.flatMap((machine) => {
    const start = [`${machine}.`, names.executionArn(machine, "")].find((prefix) =>
      given.startsWith(prefix),
    );
    return start ? [{ machine, name: given.slice(start.length) }] : [];
  });
  const [candidate] = candidates.filter(({ name }) => name !== "");
  const execution = candidate && names.executionArn(candidate.machine, candidate.name);
  const found = execution && (await describe(services, execution));
  if (!found) {
    const hint =
      "Give a run's id, such as rollout.apply-20270104090000-1a2b3c4d, or its execution's ARN.";
    throw badInput("UnknownRun", `This installation has no run ${given}`, hint);
  }
  const { resume, first } = parsed(found.input) ?? {};
  if (typeof resume === "string" && typeof first === "string") return findRun(services, first);
  return { run: runIdOf(candidate.machine, candidate.name), machine: candidate.machine, execution };
}

/**
 * The ARNs of the executions that are running: rollouts first, and the newest of each machine
 * first.
 */
export async function runningExecutions({ states, names }: Services): Promise<string[]> {
  const running: string[] = [];
  for (const machine of MACHINE_NAMES) {
    const pages = paginateListExecutions(
      { client: states },
      { stateMachineArn: names.machineArn(machine), statusFilter: "RUNNING" },
    );
    try {
      for await (const { executions = [] } of pages)
        running.push(...executions.flatMap(({ executionArn }) => executionArn ?? []));
    } catch (error) {
      if (!isUnknownToStepFunctions(error)) throw error;
    }
  }
  return running;
}
