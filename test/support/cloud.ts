import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { NodeHttpHandler } from "@smithy/node-http-handler";
import { STEPS } from "../../embedded/steps.ts";
import { kindOf } from "../../functions/lifecycle/kinds.ts";

/** Loads all lazy code first: virtual time would run on while a module is read from disk. */
export async function preload(kinds = ["stack"]) {
  await Promise.all([
    ...Object.values(STEPS).map((load) => load()),
    ...kinds.map(kindOf),
    ...(kinds.includes("azure") ? [import("@azure/arm-resources"), import("@azure/arm-network")] : []),
    import("../../kinds/stack/activity.ts"),
    import("../../kinds/stack/upload.ts"),
    import("../../functions/aws/sdk/s3.ts"),
    import("../../functions/aws/sdk/ssm.ts"),
    import("../../functions/aws/sdk/sts.ts"),
    import("../../functions/aws/sdk/secrets-manager.ts"),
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
