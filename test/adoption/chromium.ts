import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const PROGRAMS = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
const APPLICATIONS = [
  "/Applications/Chromium.app/Contents/MacOS/Chromium",
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  "C:\\Program Files\\Google\\Chrome\\Application\\chrome.exe",
];

function findChromium() {
  const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((folder) => PROGRAMS.map((name) => join(folder, name)));
  return process.env.CHROMIUM_PATH || [...onPath, ...APPLICATIONS, chromium.executablePath()].find((path) => existsSync(path));
}

/** Only root installs it, as in a container or CI. A person is asked to. */
async function installChromium() {
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  const apt = (...args) =>
    promisify(execFile)("apt-get", ["-qq", "-o", "DPkg::Lock::Timeout=300", ...args], { env, maxBuffer: 1 << 26 });
  try {
    if (process.getuid?.() !== 0) throw new Error("only root can install one with apt-get");
    await apt("update");
    await apt("install", "--yes", "--no-install-recommends", "chromium", "fonts-dejavu-core");
    return "/usr/bin/chromium";
  } catch (cause) {
    throw new Error(`No Chromium was found, and ${cause.message}\nInstall Chromium or Chrome, or set CHROMIUM_PATH.`, { cause });
  }
}

/** A browser that can resolve no name, so nothing leaves the machine. */
export async function launchChromium() {
  const executablePath = findChromium() ?? (await installChromium());
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"] });
}
