import { afterAll, beforeAll, describe } from "vitest";
import { startSite, type Site } from "../../testkit/emulated/site.ts";
import { buildOnce } from "./build.ts";
import { audit } from "./scenarios/audit.ts";
import { bucket } from "./scenarios/bucket.ts";
import { commands } from "./scenarios/commands.ts";
import { executions, lostEvents } from "./scenarios/executions.ts";
import { installing, uninstalling } from "./scenarios/installing.ts";
import { ports } from "./scenarios/ports.ts";

// One installation serves all of these, in this order. They see it through a proxy, since it starts
// after they are declared.
let started: Site;
const site = new Proxy({} as Site, {
  get: (_, name) => started[name],
  set: (_, name, value) => Reflect.set(started, name, value),
});

beforeAll(async () => {
  await buildOnce();
  started = await startSite();
});
afterAll(() => started?.stop());

describe("on MiniStack", { timeout: 100_000 }, () => {
  const deaf = lostEvents(site);
  const chapters = {
    install: installing,
    "with every event lost": deaf.begin,
    StartExecution: executions,
    "the CLI": commands,
    "the bucket": bucket,
    "the ports": ports,
    "with every event lost, a minute later": deaf.end,
    "all that has run": audit,
    uninstall: uninstalling,
  };
  describe.each(Object.entries(chapters))("%s", (_, declareTests) => {
    declareTests(site);
  });
});
