import { expect, it, vi } from "vitest";
import { createWorld } from "../support/world.ts";

const loaded = vi.hoisted(() => []);
vi.mock("../../cli/commands/import/run.ts", (original) => loaded.push("import") && original());
vi.mock("../../cli/commands/report/run.ts", (original) => loaded.push("report") && original());

it("shows the help of import and report without loading their code", async () => {
  const world = await createWorld({ sockets: false });
  for (const command of ["import", "report"])
    expect((await world.run([command, "--help"])).stdout).toContain(
      `Example:\n  stackhand ${command}`,
    );
  expect(loaded).toEqual([]);
  await world.run(["report"]);
  expect(loaded).toEqual(["report"]);
});
