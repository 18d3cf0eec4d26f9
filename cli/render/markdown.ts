import { groupBy } from "../../core/basics/group-by.ts";
import { printable } from "../../core/files/text.ts";
import type { Result, RunResult } from "../../core/results/results.ts";
import { approvalsOf, type Approval } from "./approvals.ts";
import type { Approving } from "./approving.ts";
import { foldsOf } from "./fold.ts";
import { placedOf, unplacedOf } from "./placed.ts";
import { Places } from "./places.ts";
import { shown } from "./style.ts";
import { isCalm, propertyText, remarksOf, SIGNS, tally, verdictOf } from "./words.ts";

/** GitHub refuses a comment of more than 65,536 characters. */
const MAX_CHARACTERS = 60_000;

/** Inside a code span no text is markup, a link or a mention. */
function code(text: string): string {
  const safe = printable(text);
  const ticks = "`".repeat(Math.max(0, ...(safe.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return ticks.length > 1 ? `${ticks} ${safe} ${ticks}` : `${ticks}${safe}${ticks}`;
}

/**
 * A plan as a pull-request comment. What needs a decision comes first, so that it is never what
 * gets cut.
 */
export function renderMarkdown({ resources }: RunResult, approveWith: Approving): string {
  const placed = placedOf(resources);
  const places = new Places(placed);
  const sections = [
    ...approvalsOf(placed, places).map((one) => ({
      urgency: 0,
      lines: approvalSection(one, approveWith),
    })),
    ...unplacedOf(resources)
      .filter(([, result]) => !isCalm(result))
      .map(([key, result]) => ({
        urgency: result.planId ? 0 : result.error ? 1 : 2,
        lines: section(key, result, approveWith),
      })),
    ...foldsOf(placed, places)
      .filter(({ result }) => !isCalm(result))
      .map(({ name, result, where, varying }) => ({
        urgency: result.changes?.some(({ destructive }) => destructive) ? 0 : result.error ? 1 : 2,
        lines: section(name, result, approveWith, where, varying),
      })),
  ];
  const environments = [...groupBy(placed, ({ environment }) => environment)].map(
    ([name, members]) => `- ${code(name)}: ${tally(members.map(({ result }) => result))}`,
  );
  const lines = [
    ...(environments.length > 1 ? ["", ...environments] : []),
    ...sections.toSorted((a, b) => a.urgency - b.urgency).flatMap((one) => one.lines),
  ];
  let text = `## Stackhand plan\n\n${tally(Object.values(resources))}.\n`;
  for (const line of lines) {
    if (text.length + line.length > MAX_CHARACTERS)
      return `${text}\nThe rest does not fit into a comment. Run \`stackhand plan\` to see it.\n`;
    text += `${line}\n`;
  }
  return text;
}

function approvalSection(
  { subject, reasons, plans }: Approval,
  { command, note }: Approving,
): string[] {
  return [
    "",
    `### Needs approval: ${code(subject)}`,
    ...reasons.flatMap((reason) => ["", code(reason)]),
    "",
    ...plans.map(({ planId, where }) => {
      const which = plans.length > 1 ? ` for ${code(where)}` : "";
      return `- ${code(`${command} ${planId}`)}${which}`;
    }),
    ...(note ? ["", note] : []),
  ];
}

function section(
  key: string,
  result: Result,
  { command, note }: Approving,
  where?: string,
  varying: string[] = [],
): string[] {
  const { kind, changes = [], parameters = {}, reason, error, warnings = [], planId } = result;
  const approval = planId
    ? [`**Needs approval:** ${code(`${command} ${planId}`)}`, ...(note ? [note] : [])]
    : [];
  const remarks = [reason, error?.message, error?.hint, ...warnings].flatMap((text) =>
    text ? [code(text)] : [],
  );
  const listed = changes.flatMap((change) => {
    const said = remarksOf(change) && ` ${code(remarksOf(change))}`;
    return [
      `- ${code(`${SIGNS[change.action]} ${change.path}`)} ${code(change.type)}${change.destructive ? " :warning:" : ""}${said}`,
      ...(change.properties ?? []).map((property) => `  - ${code(propertyText(property))}`),
    ];
  });
  const given = Object.entries(parameters).map(
    ([name, { value, from }]) => `- ${code(`${name} = ${shown(value)}`)} from ${code(from)}`,
  );
  given.push(...varying.map((line) => `- ${code(line)}`));
  return [
    "",
    `### ${code(key)} (${kind}): ${verdictOf(result)}${where ? ` in ${code(where)}` : ""}`,
    ...[...approval, ...remarks].flatMap((line) => ["", line]),
    ...(listed.length > 0 ? ["", ...listed] : []),
    ...(given.length > 0 ? ["", "Parameters:", "", ...given] : []),
  ];
}
