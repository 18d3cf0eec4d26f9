import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { DECLARABLE } from "../../kinds/registry.ts";
import { PAGE, withDiagrams } from "../../scripts/diagrams.ts";

const read = (path) => readFileSync(path, "utf8");
const pages = [
  "README.md",
  "examples/README.md",
  ...readdirSync("docs")
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

describe("the docs", () => {
  it("show the state machines as they are", () => {
    expect(read(PAGE)).toBe(withDiagrams(read(PAGE)));
  });

  it.each(Object.keys(DECLARABLE))("name every field of a %s", (kind) => {
    const text = read("docs/manifest.md") + read(`docs/${kind === "stack" ? "code" : kind}.md`);
    expect(
      Object.keys(DECLARABLE[kind].schema.shape).filter((field) => !text.includes(`\`${field}\``)),
    ).toEqual([]);
  });

  it.each(pages)("%s links only to files and tests that exist", (page) => {
    const links = [...read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) =>
      join(dirname(page), target),
    );
    const tests = [...read(page).matchAll(/`(test\/[\w./-]+)`/g)].map(([, path]) => path);
    expect([...links, ...tests].filter((path) => !existsSync(path))).toEqual([]);
  });
});
