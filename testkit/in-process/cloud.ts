import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { NodeHttpHandler } from "@smithy/node-http-handler";
import { STEPS } from "../../cli/engines/steps.ts";
import { kindOf } from "../../kinds/registry.ts";

/** Loads all lazy code first: virtual time would run on while a module is read from disk. */
export async function preload(kinds = ["stack"]) {
  await Promise.all([
    ...Object.values(STEPS).map((load) => load()),
    ...kinds.map(kindOf),
    ...(kinds.includes("azure") ? [import("@azure/arm-resources"), import("@azure/arm-network")] : []),
    import("../../kinds/stack/activity.ts"),
    import("../../kinds/stack/upload.ts"),
    import("../../adapters/aws/sdk/s3.ts"),
    import("../../orchestrator/resource/sdk/ssm.ts"),
    import("../../adapters/aws/sdk/sts.ts"),
    import("../../orchestrator/resource/sdk/secrets-manager.ts"),
  ]);
}

/** A real HTTP request handler, during whose calls virtual time stands still. */
export function heldHttp(clock) {
  const http = new NodeHttpHandler();
  const exchange = async (request, options) => {
    const { response } = await http.handle(request, options);
    response.body = Readable.from([await buffer(response.body)]);
    return { response };
  };
  return { handle: (request, options) => clock.during(exchange(request, options)), destroy: () => http.destroy() };
}
