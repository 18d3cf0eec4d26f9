import { execFileSync } from "node:child_process";
import { bicepEnvironment } from "../testkit/bicep.ts";
import { findChromium } from "../testkit/chromium.ts";
import { pythonTools } from "../testkit/emulated/python-tools.ts";

// Gets what the tests need besides npm's packages: the emulators, the Bicep compiler, and a browser
// for the report's page.

function apt(...args: string[]): void {
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  execFileSync("apt-get", ["-qq", "-o", "DPkg::Lock::Timeout=300", ...args], {
    env,
    stdio: ["ignore", "ignore", "inherit"],
  });
}

await pythonTools();
await bicepEnvironment();
if (!findChromium()) {
  if (process.getuid?.() !== 0) {
    console.error(
      "No Chromium was found, and only root can install it with apt-get. Install Chromium or Chrome, or set CHROMIUM_PATH.",
    );
    process.exit(1);
  }
  apt("update");
  apt("install", "--yes", "--no-install-recommends", "chromium", "fonts-dejavu-core");
}
