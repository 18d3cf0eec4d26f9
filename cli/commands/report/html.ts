import { printable } from "../../../core/files/text.ts";

/** Text that is markup. All other text that enters a page is escaped. */
export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

export type Content = Markup | string | number | false | undefined | Content[];

function sourceOf(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (Array.isArray(content)) return content.map(sourceOf).join("");
  if (content === false || content === undefined) return "";
  const lines = String(content).split("\n").map(printable);
  return lines.join("\n").replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/**
 * Not named `html`, because formatters re-indent such templates, and white space shows inside some
 * of ours.
 */
export function markup(parts: TemplateStringsArray, ...contents: Content[]): Markup {
  return new Markup(String.raw({ raw: parts }, ...contents.map(sourceOf)));
}
