// A baking loads this on first use, and virtual time would run on meanwhile.
import "../../orchestrator/rollout/sdk/cloudwatch.ts";
import { mountAlarms } from "../../testkit/fakes/aws/alarms.ts";
import { service, table } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

export const TEMPLATES = { "app.json": service(), "data.json": service(table) };

export const app = (more = {}) => ({
  kind: "stack",
  name: "app-${environment}",
  template: "app.json",
  ...more,
  parameters: { Version: "${var.version}", Fail: "${var.fail}", ...more.parameters },
});

/** Three environments in one account. `fields` are by environment. */
export function shop(version, fields = {}, resources = { app: app() }) {
  const environments = {
    dev: { ...fields.dev },
    staging: { ...fields.staging },
    prod: { ...fields.prod },
  };
  return { variables: { version, fail: "" }, environments, resources };
}

export async function shopWorld() {
  const world = await createWorld({ sockets: false });
  world.write(TEMPLATES);
  return Object.assign(world, {
    alarms: mountAlarms(world.aws),
    use: (manifest) => world.write({ "stackhand.yaml": manifest }),
    promote(manifest, ...args) {
      world.use(manifest);
      return world.apply("--all", ...args);
    },
  });
}

export const versionsIn = ({ cfn }) =>
  ["dev", "staging", "prod"].map((name) => cfn.stack(`app-${name}`)?.parameters.Version);

export const outcomesOf = ({ resources, error }) =>
  error ?? Object.values(resources).map(({ outcome, action }) => outcome ?? action);
