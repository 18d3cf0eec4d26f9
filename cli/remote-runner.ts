import { refusal } from "../core/errors.ts";
import type { Aws } from "../core/ports.ts";
import type { CommonFlags, Host } from "./host.ts";
import type { Listener, Runner } from "./runner.ts";

export function remoteRunner(_aws: Aws, _flags: CommonFlags, _host: Host, _listener: Listener): Promise<Runner> {
  return Promise.reject(refusal("NotBuilt", "--remote is not built yet", "Run it embedded."));
}
