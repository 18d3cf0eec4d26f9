import { groupBy } from "../../core/basics/group-by.ts";
import { succeeded, type Change, type Result, type RunResult } from "../../core/results/results.ts";
import { approvalsOf, type Approval } from "./approvals.ts";
import type { Approving } from "./approving.ts";
import { renderFailure } from "./failure.ts";
import { foldsOf } from "./fold.ts";
import { placedOf, unplacedOf } from "./placed.ts";
import { Places } from "./places.ts";
import { shown, table, type Style } from "./style.ts";
import {
  colourOf,
  detailsOf,
  isCalm,
  propertyText,
  remarksOf,
  SIGNS,
  tally,
  verdictOf,
} from "./words.ts";

/** In a larger run, resources with nothing to say are only counted. */
const MAX_CALM_SHOWN = 20;

interface Block {
  name: string;
  where?: string;
  result: Result;
  varying?: string[];
}

export function renderRun(
  { resources }: RunResult,
  style: Style,
  approveWith: Approving,
): string[] {
  const placed = placedOf(resources);
  const places = new Places(placed);
  const blocks: Block[] = [
    ...unplacedOf(resources).map(([name, result]) => ({ name, result })),
    // Failures come last, where they have not scrolled away.
    ...foldsOf(placed, places).toSorted((a, b) => Number(hasFailed(a)) - Number(hasFailed(b))),
  ];
  const listed =
    blocks.length > MAX_CALM_SHOWN ? blocks.filter(({ result }) => !isCalm(result)) : blocks;
  const environments = [...groupBy(placed, ({ environment }) => environment)].map(
    ([name, members]) => [style(`${name}:`), tally(members.map(({ result }) => result))],
  );
  const parts = [
    listed.flatMap((block) => renderBlock(block, style, approveWith)),
    approvalsOf(placed, places).flatMap((one) => renderApproval(one, style, approveWith)),
    approveWith.everything && Object.values(resources).some(({ planId }) => planId)
      ? [`To approve every deletion: ${style(approveWith.everything, "bold")}`]
      : [],
  ];
  return [
    ...parts.flatMap((lines) => (lines.length > 0 ? [...lines, ""] : [])),
    ...(environments.length > 1 ? table(environments) : []),
    `${tally(Object.values(resources))}.`,
  ];
}

function hasFailed({ result }: Block): boolean {
  return !succeeded(result) && !result.dependency && result.outcome !== "needs-approval";
}

function renderBlock(block: Block, style: Style, approveWith: Approving): string[] {
  const { name, where, result } = block;
  const kind = style(`(${result.kind})`, "dim");
  const verdict = style(verdictOf(result), colourOf(result));
  return [
    `${style(name, "bold")} ${kind} ${verdict}${where ? style(` in ${where}`) : ""}`,
    ...renderDetails(block, style, approveWith).map((line) => `    ${line}`),
  ];
}

function renderApproval(approval: Approval, style: Style, approveWith: Approving): string[] {
  const { subject, reasons, plans } = approval;
  return [
    `${style("Needs approval:", "yellow")} ${style(subject)}`,
    ...reasons.map((reason) => `    ${style(reason, "yellow")}`),
    ...plans.map(({ planId, where }) => {
      const which = plans.length > 1 ? style(` ${where}`) : "";
      return `    To approve${which}: ${style(`${approveWith.command} ${planId}`, "bold")}`;
    }),
    ...(approveWith.note ? [`    ${approveWith.note}`] : []),
  ];
}

function renderDetails(
  { result, varying = [] }: Block,
  style: Style,
  approveWith: Approving,
): string[] {
  const { reason, error, warnings = [], planId } = result;
  const { changes, parameters: given, outputs: produced } = detailsOf(result);
  return [
    ...changes.flatMap((change) => renderChange(change, style)),
    ...given.map(
      ([name, { value, from }]) =>
        `${style(`${name} = ${shown(value)}`)} ${style(`(${from})`, "dim")}`,
    ),
    ...produced.map(([name, value]) => style(`${name} = ${shown(value)}`)),
    ...varying.map((line) => style(line)),
    ...(reason && reason !== error?.message ? [style(reason, "yellow")] : []),
    ...(error ? renderFailure(error, style) : []),
    ...warnings.map((warning) => style(`warning: ${warning}`, "yellow")),
    ...(planId ? [`To approve: ${style(`${approveWith.command} ${planId}`, "bold")}`] : []),
    ...(planId && approveWith.note ? [approveWith.note] : []),
  ];
}

function renderChange(change: Change, style: Style): string[] {
  const { action, path, type, destructive, properties = [] } = change;
  const remarks = remarksOf(change);
  const head = style(
    `${SIGNS[action]} ${path}`,
    destructive ? "red" : action === "add" ? "green" : "yellow",
  );
  return [
    `${head} ${style(type, "dim")}${remarks && style(` (${remarks})`, destructive ? "red" : undefined)}`,
    ...properties.map((property) => `    ${style(propertyText(property))}`),
  ];
}
