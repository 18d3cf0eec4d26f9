import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { StackhandError } from "../../core/basics/errors.ts";
import { parseParametersFile } from "../../kinds/stack/parameters-file.ts";
import { entriesOf } from "../support/manifests.ts";

const file = (text) => ({ location: "f", text });
const name = fc.stringMatching(/^P[A-Za-z0-9]{0,8}$/).filter((text) => text !== "Parameters");
const values = fc.dictionary(
  name,
  fc.string({ unit: "grapheme" }).filter((text) => text !== "****"),
  { minKeys: 1, noNullPrototype: true },
);
const bare = fc.oneof(
  fc.stringMatching(/^[-+]?[0-9][0-9a-fox_.e]{0,24}$/),
  fc.constantFrom("yes", "No", "TRUE", "on", ".inf", ".nan", "2027-01-02", "12:30:45"),
);
const options = { seed: 1, numRuns: 400 };

/** A valid file with a stretch of it replaced. */
const damaged = (text) =>
  fc
    .tuple(
      fc.nat(text.length),
      fc.nat(12),
      fc.string({ unit: fc.constantFrom(..."{}[]:,-#&*!|>'\"= \n\t$a1~?"), maxLength: 4 }),
    )
    .map(([at, length, filling]) => text.slice(0, at) + filling + text.slice(at + length));

function endsClearly(read) {
  try {
    return typeof read() === "object";
  } catch (error) {
    return (
      error instanceof StackhandError &&
      error.failure.nature === "input" &&
      /^f(:\d+)?: /.test(error.message) &&
      error.failure.hint !== ""
    );
  }
}

describe("the manifest reader", () => {
  it("gives back any values, from YAML and from JSON", () => {
    const property = fc.property(
      values,
      fc.constantFrom(stringify, JSON.stringify),
      (parameters, write) => {
        const [{ spec }] = entriesOf(
          file(write({ resources: { app: { kind: "stack", parameters, tags: parameters } } })),
          {},
        );
        expect([spec.parameters, spec.tags]).toEqual([parameters, parameters]);
      },
    );
    fc.assert(property, options);
  });

  it("keeps what looks like a number, a date or a truth as typed", () => {
    const property = fc.property(bare, (text) => {
      const [{ spec }] = entriesOf(
        file(`resources:\n  app:\n    kind: stack\n    parameters:\n      A: ${text}\n`),
        {},
      );
      expect(spec.parameters.A).toBe(text);
    });
    fc.assert(property, options);
  });

  it("reads a damaged manifest, or says where it is wrong", () => {
    const text =
      "defaults: &d\n  tags: { a: 1 }\nresources:\n  app:\n    <<: *d\n    kind: stack\n    dependsOn: [b]\n    parameters:\n      A: { $output: b.C }\n";
    fc.assert(
      fc.property(damaged(text), (input) => endsClearly(() => entriesOf(file(input), {}))),
      { ...options, numRuns: 3000 },
    );
  });
});

describe("the parameter file reader", () => {
  const forms = [
    (map) => map,
    (Parameters) => ({ Parameters }),
    (map) => Object.entries(map).map((pair) => pair.join("=")),
    (map) =>
      Object.entries(map).map(([ParameterKey, ParameterValue]) => ({
        ParameterKey,
        ParameterValue,
      })),
  ];

  it("gives back any values, in every form", () => {
    const property = fc.property(
      values,
      fc.constantFrom(...forms),
      fc.constantFrom(stringify, JSON.stringify),
      (map, form, write) => {
        expect(parseParametersFile(file(write(form(map)))).values).toEqual(map);
      },
    );
    fc.assert(property, options);
  });

  it("reads a damaged file, or says where it is wrong", () => {
    const inputs = fc.oneof(
      ...forms.map((form) => damaged(stringify(form({ A: "1", B: "x=y" })))),
      damaged("A=1\n# c\nB=2\n"),
    );
    fc.assert(
      fc.property(inputs, (input) => endsClearly(() => parseParametersFile(file(input)))),
      { ...options, numRuns: 3000 },
    );
  });
});
