import "./loopback-only.ts";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startAccount } from "./emulated/account.ts";

// Starts the demo's account on loopback, prints the shell lines that lead to it, and stays until
// Ctrl-C.

const CLI = fileURLToPath(new URL("../dist/cli.js", import.meta.url));
const DEMO = fileURLToPath(new URL("../demo/files/shop", import.meta.url));
/** Each of these would lead a tool past the settings below, to a real account. */
const OVERRIDING =
  "AWS_(PROFILE|DEFAULT_PROFILE|SESSION_TOKEN|ENDPOINT_URL_[A-Z0-9_]+|IGNORE_CONFIGURED_ENDPOINT_URLS)";

const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

// Exiting is what ends the emulator's processes.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(0));
console.log("# Starting the emulator. The first time, this installs it into .venv.");
const account = await startAccount();
const azure = await account.azure.listen();
const folder = mkdtempSync(join(tmpdir(), "stackhand-sandbox-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
writeFileSync(join(folder, "azure.pem"), azure.ca);

const settings = {
  ...Object.fromEntries(Object.entries(account.env).filter(([name]) => name.startsWith("AWS_"))),
  NO_PROXY: "127.0.0.1",
  AWS_DEFAULT_REGION: account.env.AWS_REGION!,
  ...account.azure.env(azure.url),
  NODE_EXTRA_CA_CERTS: join(folder, "azure.pem"),
};
const install = `--deploy-policy arn:aws:iam::aws:policy/AdministratorAccess --manage-vpcs --secret '*' --parameter '*'`;
console.log(`# The sandbox is ready. Paste these lines into another shell:

unset $(env | grep -oE '^${OVERRIDING}') STACKHAND_INSTALLATION
${Object.entries(settings)
  .map(([name, value]) => `export ${name}=${quoted(value)}`)
  .join("\n")}
stackhand() { node ${quoted(CLI)} "$@"; }

# Then try, in an empty folder:
#   cp ${quoted(DEMO)}/* . && stackhand apply
#   aws cloudformation describe-stacks
#   stackhand install ${install} --azure-tenant sandbox --azure-client sandbox --azure-subscription ${account.subscription}
#   stackhand plan --remote
# Stacks are simulated: their resources appear in no other service. Ctrl-C here ends the sandbox, and all in it is lost.`);
