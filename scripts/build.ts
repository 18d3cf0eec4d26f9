import { chmod, rm } from "node:fs/promises";
import { build, type BuildOptions } from "esbuild";

const common: BuildOptions = {
  bundle: true,
  splitting: true,
  minify: true,
  platform: "node",
  format: "esm",
  target: "node20.19",
  // The SDKs' ES modules shake down to what is used. Their CommonJS builds do not.
  mainFields: ["module", "main"],
  banner: { js: 'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);' },
  logLevel: "warning",
};

if (!process.argv.includes("--keep")) await rm("dist", { recursive: true, force: true });
await build({ ...common, entryPoints: { cli: "cli/main.ts" }, outdir: "dist", chunkNames: "cli/[name]-[hash]" });
await chmod("dist/cli.js", 0o755);
