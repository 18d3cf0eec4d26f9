import { defineConfig } from "vitest/config";
import all from "./vitest.config.ts";

/**
 * For everyday work: the pure rules, and each kind and each way in on the fakes. It needs no
 * emulator, browser or build.
 */
export default defineConfig({
  test: {
    ...all.test,
    include: [
      "test/{policy,project,embedded,stack,unattended}/*.test.ts",
      "test/rollout/{graph,guard,secrets,unchanged}.test.ts",
      "test/vpc/{sync,safety}.test.ts",
      "test/azure/{deploy,losses}.test.ts",
      "test/input/bad-input.test.ts",
    ],
    // Loading the SDKs for each file would take as long as its tests.
    isolate: false,
    maxWorkers: "100%",
  },
});
