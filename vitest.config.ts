import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    setupFiles: ["testkit/loopback-only.ts"],
    testTimeout: 60_000,
    hookTimeout: 300_000,
  },
});
