import "../testkit/loopback-only.ts";
import { startSite } from "../testkit/emulated/site.ts";
import { Narrator } from "./narrator.ts";
import { showOneStack } from "./one-stack.ts";
import { showPromotion } from "./promotion.ts";
import { showSystem } from "./system.ts";
import { showUnattended } from "./unattended.ts";

console.log(
  "Stackhand runs here on MiniStack, an AWS emulator, with its real Lambda bundles and state machines.",
);
console.log(
  "The stacks, the VPC and the Azure deployment that it manages are simulated. No cloud account is used.",
);
console.log("Starting the emulator. The first time, this installs it into .venv.");

// Exiting is what ends the emulator's processes.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));
const site = await startSite();
const since = Date.now();
try {
  const narrator = new Narrator(site);
  narrator.heading("Install the orchestrator");
  const rights = "--deploy-policy arn:aws:iam::aws:policy/AdministratorAccess --manage-vpcs";
  const azure = `--azure-tenant demo --azure-client demo --azure-subscription ${site.subscription}`;
  await narrator.command(`install ${rights} ${azure} --quiet-seconds 2`);
  await showOneStack(narrator, site);
  await showSystem(narrator, site);
  await showPromotion(narrator, site);
  await showUnattended(narrator, site);
  narrator.heading(`All was as expected, in ${Math.round((Date.now() - since) / 1000)} s`);
} finally {
  await site.stop();
}
