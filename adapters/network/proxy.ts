import { badInput } from "../../core/basics/errors.ts";

// These are the AWS CLI's rules. The package proxy-from-env differs where company machines are
// concerned: it speaks TLS to a bare HOST:PORT, and `corp.example` does not cover its subdomains.

export type Variables = Record<string, string | undefined>;

/** The variable that names a proxy for this URL's scheme, if one is set. */
export function proxyVariableFor({ protocol }: URL, env: Variables): string | undefined {
  const name = `${protocol.slice(0, -1)}_proxy`;
  return [name, name.toUpperCase()].find((spelling) => env[spelling]);
}

function isExempt({ protocol, hostname, port }: URL, env: Variables): boolean {
  const names = [hostname, `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`];
  const entries = (env.no_proxy || env.NO_PROXY || "").toLowerCase().split(/[\s,]+/);
  return entries.filter(Boolean).some((entry) => {
    const domain = entry.replace(/^\*?\./, "");
    return entry === "*" || names.some((name) => name === domain || name.endsWith(`.${domain}`));
  });
}

/**
 * The proxy through which a URL is reached. Its address may hold a password, so no error has it.
 */
export function proxyFor(url: URL, env: Variables): URL | undefined {
  const variable = proxyVariableFor(url, env);
  if (!variable || isExempt(url, env)) return undefined;
  const given = env[variable]!.trim();
  const address = given.includes("://") ? given : `http://${given}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  throw badInput(
    "BadProxy",
    `${variable} is not the address of an HTTP proxy`,
    "Write it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, with the password percent-encoded.",
  );
}
