import { FakeAzure } from "../../testkit/fakes/azure/index.ts";
import type { Json } from "../../testkit/fakes/azure/protocol.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { createWorld } from "../support/world.ts";

/**
 * A project with one Azure resource, `edge`, whose template is edge.json and whose group is `shop`.
 */
export async function createScene() {
  const clock = new VirtualClock();
  const azure = new FakeAzure(clock);
  const world: Json = await createWorld({ clock, azure: azure.port(), sockets: false } as Json);
  const edge = {
    kind: "azure",
    resourceGroup: "shop",
    location: "westeurope",
    template: "edge.json",
  };

  function declare(template: Json, fields: Json = {}, others: Json = {}): void {
    if (template) world.write({ "edge.json": template });
    world.declare({ edge: { ...edge, ...fields }, ...others });
  }

  /** Runs a command, and gives the result of `edge` with the exit code and all that was printed. */
  async function run(...args: string[]): Promise<Json> {
    const { resources, error, code, stdout, stderr } = await world.json(...args);
    return { error, ...resources?.edge, code, printed: stdout + stderr };
  }

  function apply(template: Json, fields: Json = {}, others: Json = {}): Promise<Json> {
    declare(template, fields, others);
    return run("apply");
  }

  /** Runs `effect` just before the first call of this action that follows. */
  function before(action: string, effect: () => void): void {
    azure.intercept = (call) => {
      if (call.action !== action) return;
      azure.intercept = undefined;
      effect();
    };
  }

  const sent = (): Json =>
    azure.calls.findLast(({ action }) => action === "PutDeployment")?.body.properties;
  return { clock, azure, world, declare, run, apply, before, sent };
}

export function lossesOf({ changes }: Json): string[] {
  return changes
    .filter((change: Json) => change.destructive)
    .map((change: Json) => change.aliases[0]);
}

export function denial(code = "AuthorizationFailed", status = 403) {
  return { status, body: { error: { code, message: "You may not." } } };
}
