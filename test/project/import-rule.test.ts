import { expect, it } from "vitest";
import { circlesIn, violationsIn } from "../../scripts/check-imports.ts";

it.each([
  ["core/a.ts", 'import { x } from "../kinds/stack/index.ts";', 1],
  ["core/a.ts", 'import { x } from "@aws-sdk/client-s3";', 1],
  ["core/a.ts", "const now = Date.now();", 1],
  ["kinds/vpc/a.ts", 'import type { X } from "../stack/types.ts";', 1],
  ["cli/commands/rollouts.ts", 'await import("../../infra/app.ts");', 1],
  ["cli/commands/install.ts", 'await import("../../infra/app.ts");', 0],
  ["kinds/vpc/a.ts", 'import { x } from "../../core/ports/kind.ts";', 0],
  ["orchestrator/deploy/a.ts", 'import { x } from "../../adapters/aws/files.ts";', 1],
  ["orchestrator/deploy/a.ts", 'import { x } from "../rollout/schedule.ts";', 1],
  ["orchestrator/rollout/a.ts", 'import { x } from "../resource/lock.ts";', 0],
  ["adapters/local/a.ts", 'await import("../../kinds/stack/activity.ts");', 1],
  ["infra/a.ts", 'import { x } from "../kinds/vpc/rights.ts";', 0],
  ["infra/a.ts", 'import { x } from "../kinds/vpc/kind.ts";', 1],
  ["demo/a.ts", 'import { x } from "../test/support/world.ts";', 1],
])("the import rule finds in %s: %s", (file, source, violations) => {
  expect(violationsIn(file, source)).toHaveLength(violations);
});

it("the import rule finds a circle, even of types and lazy imports", () => {
  const sources = {
    "a.ts": 'import type { B } from "./b.ts";',
    "b.ts": 'await import("./a.ts");',
    "c.ts": 'import "./a.ts";',
  };
  expect(circlesIn(new Map(Object.entries(sources)))).toEqual(["a.ts -> b.ts -> a.ts"]);
});
