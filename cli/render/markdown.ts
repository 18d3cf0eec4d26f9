import { printable } from "../../core/files/text.ts";
import type { Result, RunResult } from "../../core/results/results.ts";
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
export function renderMarkdown({ resources }: RunResult): string {
  const urgency = (result: Result): number => (result.planId ? 0 : result.error ? 1 : 2);
  const entries = Object.entries(resources).filter(([, result]) => !isCalm(result));
  const lines = entries
    .toSorted(([, a], [, b]) => urgency(a) - urgency(b))
    .flatMap(([key, result]) => section(key, result));
  let text = `## Stackhand plan\n\n${tally(Object.values(resources))}.\n`;
  for (const line of lines) {
    if (text.length + line.length > MAX_CHARACTERS)
      return `${text}\nThe rest does not fit into a comment. Run \`stackhand plan\` to see it.\n`;
    text += `${line}\n`;
  }
  return text;
}

function section(key: string, result: Result): string[] {
  const { kind, changes = [], parameters = {}, reason, error, warnings = [], planId } = result;
  const approval = planId
    ? [`**Needs approval:** ${code(`stackhand apply --approve ${planId}`)}`]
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
  return [
    "",
    `### ${code(key)} (${kind}): ${verdictOf(result)}`,
    ...[...approval, ...remarks].flatMap((line) => ["", line]),
    ...(listed.length > 0 ? ["", ...listed] : []),
    ...(given.length > 0 ? ["", "Parameters:", "", ...given] : []),
  ];
}
