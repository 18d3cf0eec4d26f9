/** One attempt at a call to a cloud. */
export interface Call {
  /** The call and its target, as a person reads it. */
  label: string;
  /** The same without the target. Calls that share it are taken to share an outage. */
  group: string;
  /** Whether it may change what is deployed. */
  changes: boolean;
}

/** A file of certificate authorities, and the setting that names it. */
export interface CaBundle {
  path: string;
  namedBy: string;
}

/** The way out of a person's machine. An installation has none: it connects directly. */
export interface Network {
  /** How long a connection may stay silent before the attempt has failed. */
  silenceMs: number;
  /**
   * The Node agent that leads through the proxy and trusts the bundle. Undefined if neither is set.
   */
  agentFor(url: URL, bundle?: CaBundle): Promise<object | undefined>;
  /**
   * Makes an attempt, and tells the person if it is slow. Once the command has given up on a cloud
   * that does not answer, it throws an error that is not transient.
   */
  watch<Value>(call: Call, attempt: () => Promise<Value>): Promise<Value>;
}

/** Node's words for a certificate that no trusted authority has signed. */
export function isUntrustedCertificate(message: string): boolean {
  return /self.signed certificate|unable to (get (local )?issuer|verify the first) certificate/.test(
    message,
  );
}
