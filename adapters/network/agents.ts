import { existsSync, readFileSync } from "node:fs";
import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import { homedir } from "node:os";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";
import { badInput, failureOf } from "../../core/basics/errors.ts";
import type { CaBundle } from "../../core/ports/network.ts";

type Connect = HttpsProxyAgent<string>["connect"];

/** The library uses its own TLS options for the proxy alone, and not for the server behind it. */
class TunnelAgent extends HttpsProxyAgent<string> {
  override connect(...[request, options]: Parameters<Connect>): ReturnType<Connect> {
    const tls = {
      ca: this.connectOpts.ca,
      // Left to itself, it checks a server that is named by its IP address against the proxy's
      // name.
      checkServerIdentity: (_: string, certificate: PeerCertificate) =>
        checkServerIdentity(options.host ?? "", certificate),
    };
    return super.connect(request, { ...options, ...tls });
  }
}

function readBundle({ path, namedBy }: CaBundle): string {
  const refuse = (problem: string): Error =>
    badInput(
      "BadCaBundle",
      `${namedBy} names ${path}, which ${problem}`,
      "Name a PEM file with your company's certificate authorities.",
    );
  let text: string;
  try {
    text = readFileSync(path.replace(/^~(?=[/\\])/, homedir), "utf8");
  } catch (error) {
    throw refuse(`cannot be read: ${failureOf(error).message}`);
  }
  if (!/-----BEGIN [A-Z0-9 ]*CERTIFICATE-----/.test(text)) throw refuse("holds no certificate");
  return text;
}

/**
 * As in the AWS CLI, a bundle takes the place of the usual authorities. Node then drops those that
 * it was told to add, so they are added again.
 */
function authoritiesOf(bundle: CaBundle): string[] {
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  return [readBundle(bundle), ...(extra && existsSync(extra) ? [readFileSync(extra, "utf8")] : [])];
}

export function createAgent(
  { protocol }: URL,
  proxy: URL | undefined,
  bundle: CaBundle | undefined,
): object {
  const options = { keepAlive: true, ca: bundle && authoritiesOf(bundle) };
  if (protocol === "https:")
    return proxy ? new TunnelAgent(proxy, options) : new HttpsAgent(options);
  return proxy ? new HttpProxyAgent(proxy, options) : new HttpAgent(options);
}
