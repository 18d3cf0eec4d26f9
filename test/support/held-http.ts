import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { NodeHttpHandler } from "@smithy/node-http-handler";

/** A real HTTP request handler, during whose calls virtual time stands still. */
export function heldHttp(clock) {
  const http = new NodeHttpHandler();
  const exchange = async (request, options) => {
    const { response } = await http.handle(request, options);
    response.body = Readable.from([await buffer(response.body)]);
    return { response };
  };
  return {
    handle: (request, options) => clock.during(exchange(request, options)),
    destroy: () => http.destroy(),
  };
}
