import { badInput, Problems, type Failure } from "../basics/errors.ts";
import { referencesIn, splitOutput } from "../manifest/references.ts";
import { identityOf, isAbsent, type Declared, type Place } from "../manifest/resource.ts";
import { suggest } from "../manifest/spellings.ts";

/** For each resource, by index, the resources that it needs. */
export type Edges = number[][];

const covers = (known: string, output: string): boolean =>
  known.endsWith(".*") ? output.startsWith(known.slice(0, -1)) : known === output;

export interface Graph {
  /** For each resource, those that must end before it starts. */
  waitsFor: Edges;
  /** A failure for each resource that is declared twice. */
  twins: Map<number, Failure>;
}

/**
 * Puts resources in order, and throws for a reference to nothing. `places` has undefined for one
 * that could not be located. With `destroy`, all are ordered for their deletion.
 */
export function buildGraph(
  resources: Declared[],
  places: (Place | undefined)[],
  destroy = false,
): Graph {
  const needs = addImpliedEdges(
    statedEdges(resources),
    resources,
    places.map((place) => place?.scope),
  );
  const identities = places.map((place, index) =>
    place ? identityOf(resources[index]!.spec.kind, place) : undefined,
  );
  return {
    waitsFor: workOrder(needs, (index) => destroy || isAbsent(resources[index]!)),
    twins: findTwins(resources, identities),
  };
}

/** The dependencies that `dependsOn` and `$output` state. Throws for a reference to nothing. */
function statedEdges(resources: Declared[]): Edges {
  const indexes = new Map(resources.map(({ key }, index) => [key, index]));
  const problems = new Problems();
  const edges = resources.map((resource) => {
    const { spec, at, key, prefix = "" } = resource;
    const outputs = referencesIn(spec).filter((reference) => reference.source === "$output");
    const wanted = [
      ...(spec.dependsOn ?? []).map((name) => [name]),
      ...outputs.map((reference) => splitOutput(reference.name)),
    ];
    const indexOf = ([name = "", output]: string[]): number => {
      const index = indexes.get(prefix + name);
      if (index === undefined) {
        throw badInput(
          "UnknownReference",
          `${at}: ${key} refers to "${name}", which is not declared`,
          suggest(name, [...indexes.keys()]),
        );
      }
      if (isAbsent(resource)) return index;
      if (isAbsent(resources[index]!)) {
        const hint = `Remove the reference, or make ${key} absent too.`;
        throw badInput(
          "NeedsAbsent",
          `${at}: ${key} needs ${name}, which is declared absent`,
          hint,
        );
      }
      const offered = resources[index]?.outputNames;
      if (output !== undefined && offered && !offered.some((known) => covers(known, output))) {
        throw badInput(
          "UnknownOutput",
          `${at}: ${name} has no output "${output}"`,
          suggest(output, offered),
        );
      }
      return index;
    };
    return wanted.flatMap((names) => problems.attempt(() => indexOf(names)) ?? []);
  });
  problems.assertNone();
  return edges;
}

/** Adds the dependencies that exports and imports imply. */
function addImpliedEdges(
  edges: Edges,
  resources: Declared[],
  scopes: (string | undefined)[],
): Edges {
  const exporters = new Map<string, number>();
  for (const [index, { exports = [] }] of resources.entries()) {
    for (const name of exports) exporters.set(`${scopes[index]} ${name}`, index);
  }
  for (const [index, { imports = [] }] of resources.entries()) {
    for (const name of imports) {
      const exporter = exporters.get(`${scopes[index]} ${name}`);
      if (exporter !== undefined && exporter !== index) edges[index]?.push(exporter);
    }
  }
  return edges;
}

/** Turns needs into the order of work: what goes is deleted before what it needs is touched. */
function workOrder(needs: Edges, goes: (index: number) => boolean): Edges {
  const order = needs.map(() => new Set<number>());
  for (const [index, needed] of needs.entries()) {
    for (const other of needed) {
      if (goes(index)) order[other]?.add(index);
      else order[index]?.add(other);
    }
  }
  return order.map((set) => [...set]);
}

export function dependantsOf(edges: Edges): number[][] {
  const dependants: number[][] = edges.map(() => []);
  for (const [index, needed] of edges.entries())
    for (const other of needed) dependants[other]?.push(index);
  return dependants;
}

/** The resources that a cycle keeps from ever starting, and a failure that spells one cycle out. */
export function findCycle(
  edges: Edges,
  resources: Declared[],
): { stuck: number[]; failure: Failure } | undefined {
  const dependants = dependantsOf(edges);
  const waiting = edges.map((needed) => needed.length);
  const free = [...waiting.keys()].filter((index) => waiting[index] === 0);
  for (const index of free)
    for (const other of dependants[index] ?? []) if (--waiting[other]! === 0) free.push(other);
  const stuck = [...waiting.keys()].filter((index) => waiting[index]! > 0);
  if (stuck.length === 0) return undefined;
  const walked = new Set<number>();
  let index = stuck[0]!;
  for (; !walked.has(index); index = edges[index]!.find((other) => waiting[other]! > 0)!)
    walked.add(index);
  const cycle = [...[...walked].slice([...walked].indexOf(index)), index].map(
    (member) => resources[member]!,
  );
  const message = `${cycle[0]?.at}: these resources wait for each other: ${cycle.map(({ key }) => key).join(" -> ")}`;
  return {
    stuck,
    failure: badInput("Cycle", message, "Remove one dependsOn, $output or import from the circle.")
      .failure,
  };
}

/** Any number may read a resource as external, but no manifest that also manages it. */
function clash(a: Declared, b: Declared): boolean {
  if (a.spec.external && b.spec.external) return false;
  return !(a.spec.external || b.spec.external) || a.prefix === b.prefix;
}

/** A failure for each resource that shares its identity with another. */
function findTwins(
  resources: Declared[],
  identities: (string | undefined)[],
): Map<number, Failure> {
  const claims = new Map<string, number[]>();
  const twins = new Map<number, Failure>();
  for (const [index, identity] of identities.entries()) {
    if (identity === undefined) continue;
    const earlier = claims.get(identity) ?? [];
    const other = earlier.find((one) => clash(resources[one]!, resources[index]!));
    claims.set(identity, [...earlier, index]);
    if (other === undefined) continue;
    const [a, b] = [resources[other]!, resources[index]!];
    const message = `${b.at}: ${b.key} declares the same ${b.spec.kind}, "${b.spec.name}", as ${a.key} (${a.at})`;
    const { failure } = badInput(
      "DeclaredTwice",
      message,
      "Keep one declaration, or give them different names.",
    );
    twins.set(other, failure).set(index, failure);
  }
  return twins;
}

/** Whether a key is that of a group or a stage, or lies inside it. */
export function isWithin(name: string, key: string): boolean {
  return key === name || key.startsWith(`${name}/`);
}

/**
 * The resources that a name of `--only` means: those with that key, in full, as the manifest writes
 * it, or as `ENV/KEY` for all of an environment's targets. Only where there is none does it mean
 * all within a group, a stage or an environment.
 */
function namedBy(name: string, resources: Declared[]): Declared[] {
  const exact = resources.filter(({ key, stage }) =>
    [key, stage?.resource, stage && `${stage.environment}/${stage.resource}`].includes(name),
  );
  return exact.length > 0
    ? exact
    : resources.filter(
        ({ key, stage }) => isWithin(name, key) || isWithin(name, stage?.resource ?? key),
      );
}

export function chosenBy(only: string[], resources: Declared[]): Set<Declared> {
  const byKey = new Map(resources.map((resource) => [resource.key, resource]));
  return new Set(only.flatMap((name) => byKey.get(name) ?? namedBy(name, resources)));
}

export function assertOnlyDeclared(only: string[], resources: Declared[]): void {
  const keys = [...new Set(resources.map(({ key, stage }) => stage?.resource ?? key))];
  const full = new Set(resources.map(({ key }) => key));
  const stray = only.find((name) => !full.has(name) && namedBy(name, resources).length === 0);
  if (stray !== undefined)
    throw badInput(
      "UnknownReference",
      `--only names "${stray}", which is not declared`,
      suggest(stray, keys),
    );
}
