import { classesOf, tookText, type Entry } from "./entries.ts";
import { markup, type Markup } from "./html.ts";

const ROOMY = {
  width: 200,
  height: 46,
  gap: 20,
  rowGap: 12,
  levelGap: 44,
  across: 5,
  characters: 24,
};
const DENSE = {
  width: 138,
  height: 20,
  gap: 16,
  rowGap: 4,
  levelGap: 34,
  across: 7,
  characters: 21,
};
const MAX_ROOMY = 30;
/** Past this, lines say nothing and slow the page. */
const MAX_EDGES = 6_000;
/** Past this, lines are faint until a resource is pointed at. */
const MAX_PLAIN_EDGES = 60;
const MARGIN = 6;

type Size = typeof ROOMY;
/** The middle of a node's top side, and the top of its level. */
type Point = { x: number; y: number; top: number };
type Points = Map<Entry, Point>;

/**
 * Each level is a band that wraps, so the picture grows only downwards and its labels keep their
 * size.
 */
function place(entries: Entry[], size: Size): { points: Points; width: number; height: number } {
  const levels: Entry[][] = [];
  for (const entry of entries) (levels[entry.depth] ??= []).push(entry);
  const pitch = size.width + size.gap;
  const width =
    Math.min(size.across, Math.max(1, ...Object.values(levels).map((level) => level.length))) *
    pitch;
  const points: Points = new Map();
  let top = MARGIN;
  for (const level of Object.values(levels)) {
    // Standing below what it waited for keeps lines short.
    const pull = ({ after }: Entry): number =>
      after.reduce((sum, other) => sum + (points.get(other)?.x ?? 0) / after.length, 0);
    const sorted = level
      .map((entry) => ({ entry, pull: pull(entry) }))
      .toSorted((a, b) => a.pull - b.pull);
    const rows = Math.ceil(level.length / size.across);
    const spare = (width / pitch - Math.ceil(level.length / rows)) / 2;
    // Dense levels keep to one grid, which leaves lanes for the lines.
    const left = ((size === DENSE ? Math.floor(spare) : spare) + 0.5) * pitch;
    for (const [index, { entry }] of sorted.entries())
      points.set(entry, {
        x: left + Math.floor(index / rows) * pitch,
        y: top + (index % rows) * (size.height + size.rowGap),
        top,
      });
    top += rows * (size.height + size.rowGap) - size.rowGap + size.levelGap;
  }
  return { points, width, height: top - size.levelGap + MARGIN };
}

/** Keeps to the lanes between nodes: a line that passed behind one would seem to come from it. */
function lane(a: Point, b: Point, { width, height, gap, levelGap }: Size): string {
  const side = ({ x }: Point): number => x - width / 2;
  const turn = `V${b.top - levelGap / 2}H${side(b) - gap / 2}`;
  return `M${side(a)} ${a.y + height / 2}h${-gap / 2}${turn}V${b.y + height / 2}H${side(b)}`;
}

function curve(a: Point, b: Point, { height }: Size): string {
  const middle = (a.y + height + b.y) / 2;
  return `M${a.x} ${a.y + height}C${a.x} ${middle} ${b.x} ${middle} ${b.x} ${b.y}`;
}

function edge(from: Entry, to: Entry, points: Points, size: Size): Markup {
  const [a, b] = [points.get(from)!, points.get(to)!];
  const clear = size === ROOMY && b.y - a.y === size.height + size.levelGap;
  const line = clear ? curve(a, b, size) : lane(a, b, size);
  return markup`<path class="edge${to.heldBy === from && " critical"}" data-from="${from.id}" data-to="${to.id}" d="${line}"/>`;
}

/** Names in a family differ at their ends, so the middle goes. */
function shortened(key: string, most: number): string {
  const characters = Array.from(key);
  const half = Math.floor(most / 2);
  return characters.length <= most
    ? key
    : [...characters.slice(0, half - 1), "…", ...characters.slice(-half)].join("");
}

function node(entry: Entry, points: Points, size: Size): Markup {
  const { x, y } = points.get(entry)!;
  const facts = [entry.result.kind, entry.verdict, tookText(entry)].filter(Boolean).join(" · ");
  const label = shortened(entry.key, size.characters);
  return markup`<a href="#${entry.id}" data-of="${entry.id}" class="node ${classesOf(entry)}"><title>${entry.key}: ${facts}</title>
<rect x="${x - size.width / 2}" y="${y}" width="${size.width}" height="${size.height}" rx="5"/>
<text x="${x}" y="${y + (size === ROOMY ? 19 : 14)}">${label}</text>
${size === ROOMY && markup`<text class="facts" x="${x}" y="${y + 36}">${facts}</text>`}</a>`;
}

export function renderGraph(entries: Entry[]): Markup {
  const size = entries.length <= MAX_ROOMY ? ROOMY : DENSE;
  const { points, width, height } = place(entries, size);
  const all = entries.flatMap((to) =>
    to.after.map((from) => ({ from, to, critical: to.heldBy === from })),
  );
  const edges = [
    ...(all.length > MAX_EDGES ? [] : all.filter(({ critical }) => !critical)),
    ...all.filter((one) => one.critical),
  ];
  const hint =
    all.length > MAX_EDGES
      ? `Of ${all.length} dependencies, only the critical path is drawn. Each resource lists its own.`
      : "The critical path is outlined. Point at a resource to see its own lines.";
  const classes = `${size === ROOMY ? "roomy" : "dense"}${edges.length > MAX_PLAIN_EDGES ? " tangled" : ""}`;
  return markup`<p class="hint">Each resource stands below those that it waited for. ${hint}</p>
<div class="panel scrolls"><svg class="${classes}" width="${width}" height="${height}" aria-label="Dependency graph">
${edges.map(({ from, to }) => edge(from, to, points, size))}${entries.map((entry) => node(entry, points, size))}</svg></div>`;
}
