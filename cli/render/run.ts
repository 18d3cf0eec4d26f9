import type { Change, Result, RunResult } from "../../core/results/results.ts";
import { renderFailure } from "./failure.ts";
import { shown, table, type Style } from "./style.ts";
import { colourOf, isCalm, propertyText, remarksOf, SIGNS, tally, verdictOf } from "./words.ts";

/** In a larger run, resources with nothing to say are only counted. */
const MAX_CALM_SHOWN = 20;

export function renderRun({ resources }: RunResult, style: Style, approveWith: string): string[] {
  const entries = Object.entries(resources);
  const listed =
    entries.length > MAX_CALM_SHOWN ? entries.filter(([, result]) => !isCalm(result)) : entries;
  const blocks = listed.flatMap(([key, result]) => [
    `${style(key, "bold")} ${style(`(${result.kind})`, "dim")} ${style(verdictOf(result), colourOf(result))}`,
    ...renderDetails(result, style, approveWith).map((line) => `    ${line}`),
  ]);
  return [...blocks, ...(blocks.length > 0 ? [""] : []), `${tally(Object.values(resources))}.`];
}

function renderDetails(result: Result, style: Style, approveWith: string): string[] {
  const {
    outcome,
    changes = [],
    parameters = {},
    outputs,
    reason,
    error,
    warnings = [],
    planId,
  } = result;
  const proposed = outcome === undefined || outcome === "needs-approval";
  const removals = outcome === "updated" ? changes.filter(({ action }) => action === "remove") : [];
  const given = Object.entries(proposed ? parameters : {});
  const produced = Object.entries(proposed || error ? {} : outputs);
  return [
    ...(proposed ? changes : removals).flatMap((change) => renderChange(change, style)),
    ...given.map(
      ([name, { value, from }]) =>
        `${style(`${name} = ${shown(value)}`)} ${style(`(${from})`, "dim")}`,
    ),
    ...produced.map(([name, value]) => style(`${name} = ${shown(value)}`)),
    ...(reason && reason !== error?.message ? [style(reason, "yellow")] : []),
    ...(error ? renderFailure(error, style) : []),
    ...warnings.map((warning) => style(`warning: ${warning}`, "yellow")),
    ...(planId ? [`To approve: ${style(`${approveWith} ${planId}`, "bold")}`] : []),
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

export function renderStatus({ resources }: RunResult, style: Style): string[] {
  const rows = Object.entries(resources).map(([key, result]) => {
    const { kind, revision, endedAt, lockedBy, planId } = result;
    const note =
      typeof lockedBy === "string" ? `${lockedBy} has not ended` : planId ? `plan ${planId}` : "";
    const whyUnknown = endedAt ? undefined : result.error?.message;
    return [
      key,
      kind,
      verdictOf(result),
      revision?.slice(0, 8) ?? "-",
      endedAt?.replace(/\.\d+/, "") ?? "-",
      whyUnknown ?? note,
    ].map((cell) => style(cell));
  });
  return table([["RESOURCE", "KIND", "LAST OUTCOME", "REVISION", "TIME", ""], ...rows]);
}
