import { groupBy } from "../../../core/basics/group-by.ts";
import { isPhysicalId } from "../../../core/basics/physical-id.ts";
import type { ImportedStack } from "../../../kinds/stack/imported.ts";

export interface Linkable {
  key: string;
  outputs: Record<string, string>;
  /** Only a stack can need another resource. */
  stack?: ImportedStack;
}

/** A resource's need of another, by their keys. */
interface Need {
  key: string;
  supplier: string;
}

/** A parameter that holds an output of the supplier. */
interface Supplied extends Need {
  parameter: string;
  output: string;
}

export interface Links {
  /** `KEY.OUTPUT` by parameter. */
  outputs: Record<string, string>;
  /** The keys of the stacks whose exports it imports. */
  exporters: string[];
  notes: string[];
}

/** How the imported resources need each other, by key. No link is part of a circle. */
export function linksOf(resources: Linkable[]): Map<string, Links> {
  const keys = new Map(resources.flatMap(({ key, stack }) => (stack ? [[stack.name, key]] : [])));
  const needsOf = (field: "exporters" | "inferred"): Need[] =>
    resources.flatMap(({ key, stack }) =>
      (stack?.[field] ?? []).flatMap((name) => {
        const supplier = keys.get(name);
        return supplier === undefined ? [] : [{ key, supplier }];
      }),
    );
  const links = new Map<string, Links>(
    resources.map(({ key }) => [key, { outputs: {}, exporters: [], notes: [] }]),
  );
  const imports = needsOf("exporters");
  const certain = [...imports, ...needsOf("inferred")];
  const importsInCircle = circleTest(certain);
  for (const need of imports) {
    const { exporters, notes } = links.get(need.key)!;
    if (importsInCircle(need))
      notes.push(
        `It imports from ${need.supplier}, which leads back to it, so dependsOn does not say so.`,
      );
    else exporters.push(need.supplier);
  }
  const supplied = suppliedParameters(resources);
  const isInCircle = circleTest([...certain, ...supplied]);
  for (const need of supplied.filter((one) => !isInCircle(one)))
    links.get(need.key)!.outputs[need.parameter] = `${need.supplier}.${need.output}`;
  return links;
}

/** The parameters whose value is an id that exactly one other resource gives. */
function suppliedParameters(resources: Linkable[]): Supplied[] {
  const offers = resources.flatMap(({ key, outputs, stack }) => {
    // A stack that hands on an id which it was given, or which its template spells out, did not
    // make that id.
    const given = [stack?.template ?? "", ...Object.values(stack?.values ?? {})];
    return Object.entries(outputs)
      .filter(([, value]) => isPhysicalId(value) && !given.some((text) => text.includes(value)))
      .map(([output, value]) => ({ supplier: key, output, value }))
      .toSorted((a, b) => a.output.localeCompare(b.output));
  });
  const byValue = groupBy(offers, ({ value }) => value);
  return resources.flatMap(({ key, stack }) =>
    Object.entries(stack?.values ?? {}).flatMap(([parameter, value]) => {
      const [first, ...others] = byValue.get(value) ?? [];
      if (!first || others.some(({ supplier }) => supplier !== first.supplier)) return [];
      return [{ key, parameter, supplier: first.supplier, output: first.output }];
    }),
  );
}

/** Tells whether a need's supplier in turn needs the resource, through any of `needs`. */
function circleTest(needs: Need[]): (need: Need) => boolean {
  const byKey = groupBy(needs, ({ key }) => key);
  return ({ key, supplier }) => {
    const reached = new Set([supplier]);
    for (const one of reached) for (const next of byKey.get(one) ?? []) reached.add(next.supplier);
    return reached.has(key);
  };
}
