import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { unzipSync } from "fflate";
import { afterAll, beforeAll, expect, it } from "vitest";
import { SETTINGS_VARIABLE } from "../../core/installation/names.ts";
import { FUNCTIONS } from "../../infra/functions.ts";
import { ADDRESS } from "../../testkit/emulated/account.ts";
import { buildOnce, ROOT } from "./build.ts";

const dir = mkdtempSync(join(tmpdir(), "stackhand-bundles-"));
const env = {
  ...process.env,
  [SETTINGS_VARIABLE]: JSON.stringify({ ...ADDRESS, templateBuckets: [], forwarding: [] }),
};
const node = (args, cwd = dir) =>
  execFileSync(process.execPath, args, { cwd, env, encoding: "utf8" });
let files;

beforeAll(async () => {
  await buildOnce();
  files = unzipSync(readFileSync(join(ROOT, "dist/functions.zip")));
  for (const [name, bytes] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), bytes);
  }
});
afterAll(() => rmSync(dir, { recursive: true }));

/** The text of an entry, and of all that it imports before it runs. */
function eagerText(name, seen = new Set()) {
  if (seen.has(name)) return "";
  seen.add(name);
  const text = Buffer.from(files[name]).toString();
  const imports = [...text.matchAll(/(?:from|import)"(\.[^"]+\.mjs)"/g)].map(([, path]) =>
    join(dirname(name), path),
  );
  return text + imports.map((path) => eagerText(path, seen)).join("");
}

it.each(Object.keys(FUNCTIONS))("%s loads neither EC2 nor Azure until it meets them", (name) => {
  const text = eagerText(`${name}.mjs`);
  expect(text).toContain("DynamoDB");
  expect(text).not.toMatch(/AmazonEC2|azsdk-js/);
});

it("every entry and chunk loads with no package beside it, all together in under 256 MB", () => {
  const script = `for (const name of ${JSON.stringify(Object.keys(files))}) {
      const { handler } = await import("./" + name);
      if (!name.includes("/") && typeof handler !== "function") throw new Error(name);
    }
    console.log(process.resourceUsage().maxRSS / 1024);`;
  expect(Number(node(["--input-type=module", "--eval", script]))).toBeLessThan(256);
});

it("stackhand/cdk synthesises from the built package, and its types catch a wrong option", () => {
  const app = join(dir, "app");
  mkdirSync(join(app, "node_modules"), { recursive: true });
  symlinkSync(ROOT, join(app, "node_modules/stackhand"), "junction");
  symlinkSync(
    join(ROOT, "node_modules/aws-cdk-lib"),
    join(app, "node_modules/aws-cdk-lib"),
    "junction",
  );
  const source = `import { App, Stack } from "aws-cdk-lib";
    import { Stackhand } from "stackhand/cdk";
    const app = new App({ outdir: "out" });
    const { storage } = new Stackhand(new Stack(app, "Platform"), "Stackhand", { manageVpcs: true });
    storage.bucket.urlForObject("stacks/app.yaml");
    app.synth();\n`;
  writeFileSync(join(app, "app.mjs"), source);
  node(["app.mjs"], app);
  expect(readFileSync(join(app, "out/Platform.template.json"), "utf8")).toContain("ec2:CreateVpc");

  writeFileSync(
    join(app, "app.mts"),
    `${source}// @ts-expect-error\nnew Stackhand(app, "Wrong", { manageVpcs: "yes" });\n`,
  );
  const strict = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext"];
  expect(node([join(ROOT, "node_modules/typescript/bin/tsc"), ...strict, "app.mts"], app)).toBe("");
});
