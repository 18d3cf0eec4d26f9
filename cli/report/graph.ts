import { classesOf, tookText, type Entry } from "./entries.ts";
import { markup, type Markup } from "./html.ts";

const ROOMY = { width: 200, height: 46, gap: 20, levelGap: 44, across: 5, characters: 24 };
const DENSE = { width: 112, height: 22, gap: 7, levelGap: 40, across: 9, characters: 16 };
const MAX_ROOMY = 30;
/** Past this, lines say nothing and slow the page. */
const MAX_EDGES = 6_000;
/** Past this, lines are faint until a resource is pointed at. */
const MAX_PLAIN_EDGES = 60;
const MARGIN = 6;

type Size = typeof ROOMY;
type Points = Map<Entry, { x: number; y: number }>;

/** Each level is a band that wraps, so the picture grows only downwards and its labels keep their size. */
function place(entries: Entry[], size: Size): { points: Points; width: number; height: number } {
  const levels: Entry[][] = [];
  for (const entry of entries) (levels[entry.depth] ??= []).push(entry);
  const pitch = size.width + size.gap;
  const width = Math.min(size.across, Math.max(1, ...Object.values(levels).map((level) => level.length))) * pitch;
  const points: Points = new Map();
  let top = MARGIN;
  for (const level of Object.values(levels)) {
    // Standing below what it waited for keeps lines short.
    const pull = ({ after }: Entry): number => after.reduce((sum, other) => sum + (points.get(other)?.x ?? 0) / after.length, 0);
    const sorted = level.map((entry) => ({ entry, pull: pull(entry) })).toSorted((a, b) => a.pull - b.pull);
    const rows = Math.ceil(level.length / size.across);
    const left = (width - Math.ceil(level.length / rows) * pitch + pitch) / 2;
    for (const [index, { entry }] of sorted.entries())
      points.set(entry, { x: left + Math.floor(index / rows) * pitch, y: top + (index % rows) * (size.height + size.gap) });
    top += rows * (size.height + size.gap) - size.gap + size.levelGap;
  }
  return { points, width, height: top - size.levelGap + MARGIN };
}

function edge(from: Entry, to: Entry, points: Points, size: Size): Markup {
  const [a, b] = [points.get(from)!, points.get(to)!];
  const [start, end] = [a.y + size.height, b.y];
  // A straight line past a level would hide behind what stands there, and seem to come from it.
  const bow = to.depth - from.depth > 1 && Math.abs(a.x - b.x) < size.width ? size.width * 0.9 : 0;
  const bend = bow ? Math.min(size.levelGap / 2, (end - start) / 2) : (end - start) / 2;
  const curve = `M${a.x} ${start}C${a.x + bow} ${start + bend} ${b.x + bow} ${end - bend} ${b.x} ${end}`;
  return markup`<path class="edge${to.heldBy === from && " critical"}" data-from="${from.id}" data-to="${to.id}" d="${curve}"/>`;
}

/** Names in a family differ at their ends, so the middle goes. */
function shortened(key: string, most: number): string {
  const characters = Array.from(key);
  const half = Math.floor(most / 2);
  return characters.length <= most ? key : [...characters.slice(0, half - 1), "…", ...characters.slice(-half)].join("");
}

function node(entry: Entry, points: Points, size: Size): Markup {
  const { x, y } = points.get(entry)!;
  const facts = [entry.result.kind, entry.verdict, tookText(entry)].filter(Boolean).join(" · ");
  const label = shortened(entry.key, size.characters);
  return markup`<a href="#${entry.id}" data-of="${entry.id}" class="node ${classesOf(entry)}"><title>${entry.key}: ${facts}</title>
<rect x="${x - size.width / 2}" y="${y}" width="${size.width}" height="${size.height}" rx="5"/>
<text x="${x}" y="${y + (size === ROOMY ? 19 : 15)}">${label}</text>
${size === ROOMY && markup`<text class="facts" x="${x}" y="${y + 36}">${facts}</text>`}</a>`;
}

export function renderGraph(entries: Entry[]): Markup {
  const size = entries.length <= MAX_ROOMY ? ROOMY : DENSE;
  const { points, width, height } = place(entries, size);
  const all = entries.flatMap((to) => to.after.map((from) => ({ from, to, critical: to.heldBy === from })));
  const edges = [
    ...(all.length > MAX_EDGES ? [] : all.filter(({ critical }) => !critical)),
    ...all.filter((one) => one.critical),
  ];
  const hint =
    all.length > MAX_EDGES
      ? `Of ${all.length} dependencies, only the critical path is drawn. Each resource lists its own.`
      : "Point at one to see its lines.";
  const classes = `${size === ROOMY ? "roomy" : "dense"}${edges.length > MAX_PLAIN_EDGES ? " tangled" : ""}`;
  return markup`<p class="hint">Each resource stands below those that it waited for. ${hint}</p>
<div class="panel scrolls"><svg class="${classes}" width="${width}" height="${height}" aria-label="Dependency graph">
${edges.map(({ from, to }) => edge(from, to, points, size))}${entries.map((entry) => node(entry, points, size))}</svg></div>`;
}
