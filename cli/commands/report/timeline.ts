import { count } from "../../render/style.ts";
import { classesOf, timeText, tookText, type Entry } from "./entries.ts";
import { markup, type Markup } from "./html.ts";
import { links } from "./resources.ts";

const TICK_SECONDS = [
  0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600,
];
const MAX_TICKS = 7;

export function renderTimeline(entries: Entry[], runMilliseconds: number): Markup {
  const timed = entries
    .flatMap((entry) => (entry.span ? [{ entry, ...entry.span }] : []))
    .toSorted((a, b) => Number(b.entry.critical) - Number(a.entry.critical) || a.start - b.start);
  const untimed = entries.length - timed.length;
  const rest =
    untimed > 0 && markup`<p class="hint">${count(untimed, "resource")} had no work to time.</p>`;
  if (timed.length === 0) return markup`${rest}`;

  const whole = Math.max(1, runMilliseconds, ...timed.map(({ end }) => end));
  const share = (milliseconds: number): string => `${((100 * milliseconds) / whole).toFixed(2)}%`;
  const fitting = TICK_SECONDS.find((seconds) => whole / (seconds * 1000) <= MAX_TICKS);
  const step = 1000 * (fitting ?? Math.ceil(whole / MAX_TICKS / 3_600_000) * 3600);
  const ticks = Array.from({ length: Math.floor(whole / step) + 1 }, (_, index) => index * step);
  const tickText = (at: number): string => (step < 1000 ? `${at / 1000}s` : timeText(at));
  const rows = timed.map(
    ({
      entry,
      start,
      end,
    }) => markup`<a class="row ${classesOf(entry)}" href="#${entry.id}" data-of="${entry.id}"
title="${entry.key}: ${entry.verdict}, from ${timeText(start)} to ${timeText(end)}"><span class="name">${entry.key}</span>
<span class="track"><i style="left:${share(start)};width:${share(end - start)}"></i></span>
<span class="took">${tookText(entry)}</span></a>`,
  );
  const path = entries.filter(({ critical }) => critical);
  return markup`<p class="hint" id="critical-path"><b>Critical path</b>, the chain that decided when the run ended: ${links(path, " → ")}</p>
<div class="panel scrolls" style="--tick:${share(step)}">
<div class="row axis"><span></span><span class="track">${ticks.map((at) => markup`<span style="left:${share(at)}">${tickText(at)}</span>`)}</span></div>
${rows}</div>${rest}`;
}
