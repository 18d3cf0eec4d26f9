import { ServiceError } from "../wire.ts";
import { constraint } from "./errors.ts";
import type { Stack } from "./model.ts";
import type { State } from "./state.ts";

interface Tokened {
  StackName?: string;
  ClientRequestToken?: string;
  ClientToken?: string;
}

/**
 * Does a write once for each token and stack. `stack` is undefined when the write is going to make
 * it.
 */
export function once<Reply extends object>(
  state: State,
  action: string,
  input: Tokened,
  stack: Stack | undefined,
  write: () => Reply,
): Reply {
  const token = input.ClientRequestToken ?? input.ClientToken;
  if (token === undefined) return write();
  if (token.length > 128)
    throw constraint("clientRequestToken", token, "have length less than or equal to 128");
  if (!/^[a-zA-Z0-9][-a-zA-Z0-9]*$/.test(token)) {
    throw constraint(
      "clientRequestToken",
      token,
      "satisfy regular expression pattern: [a-zA-Z0-9][-a-zA-Z0-9]*",
    );
  }
  const request = JSON.stringify([action, { ...input, StackName: undefined }]);
  const earlier = stack?.tokens.get(token);
  if (!earlier) {
    const reply = write();
    (stack ?? state.latest(input.StackName))?.tokens.set(token, { request, reply });
    return reply;
  }
  const replays =
    action === "ExecuteChangeSet" || state.world.settings.identicalReplay === "succeeds";
  if (replays && earlier.request === request) return earlier.reply as Reply;
  throw new ServiceError(
    "TokenAlreadyExistsException",
    `The client request token ${token} has already been used for this stack. Retry the request with a different client request token`,
  );
}
