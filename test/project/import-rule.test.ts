import { expect, it } from "vitest";
import { violationsIn } from "../../scripts/check-imports.ts";

it.each([
  ["core/a.ts", 'import { x } from "../kinds/stack/index.ts";', 1],
  ["core/a.ts", 'import { x } from "@aws-sdk/client-s3";', 1],
  ["core/a.ts", "const now = Date.now();", 1],
  ["kinds/vpc/a.ts", 'import type { X } from "../stack/types.ts";', 1],
  ["cli/commands/rollouts.ts", 'await import("../../infra/app.ts");', 1],
  ["cli/commands/install.ts", 'await import("../../infra/app.ts");', 0],
  ["kinds/vpc/a.ts", 'import { x } from "../../core/ports/kind.ts";', 0],
])("the import rule finds in %s: %s", (file, source, violations) => {
  expect(violationsIn(file, source)).toHaveLength(violations);
});
