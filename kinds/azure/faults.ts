import { isMap } from "../../core/basics/digest.ts";
import { StackhandError, transient, type Cause } from "../../core/basics/errors.ts";
import { MASK } from "../../core/secrets/redact.ts";
import { field } from "./ids.ts";

export interface Leaf {
  code?: string;
  reason: string;
  target?: string;
}

/** Codes whose message only says that something inside failed. */
const WRAPPERS = new Set([
  "DeploymentFailed",
  "DeploymentStackDeploymentFailed",
  "ResourceDeploymentFailure",
  "InvalidTemplateDeployment",
  "MultipleErrorsOccurred",
]);

const HINTS: Record<string, string> = {
  AuthorizationFailed:
    "Give the identity that signs in a role, such as Contributor, on the scope that the message names.",
  ScopeLocked: "Remove the lock that the message names, then run it again.",
  SubscriptionNotFound:
    "Check `subscription` or AZURE_SUBSCRIPTION_ID, and that the identity belongs to its tenant.",
  DeploymentQuotaExceeded:
    "Delete old entries from the group's deployment history. That deletes no resources.",
};

/** A link's signature is a credential, and Azure's messages repeat links whole. */
function withoutSignatures(message: string): string {
  return message.replace(
    /([?&](?:sig|token|X-Amz-Signature|X-Amz-Security-Token)=)[^&\s'"]+/gi,
    `$1${MASK}`,
  );
}

function parsed(text: unknown): unknown {
  if (typeof text !== "string" || !/^\s*[[{]/.test(text)) return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function textOf(node: Record<string, unknown>, key: string): string | undefined {
  const value = field(node, key);
  return typeof value === "string" && value !== "" ? value : undefined;
}

function walk(node: unknown): Leaf[] {
  if (typeof node === "string")
    return parsed(node) ? walk(parsed(node)) : node ? [{ reason: node }] : [];
  if (Array.isArray(node)) return node.flatMap(walk);
  if (!isMap(node)) return [];
  const envelope = field(node, "error");
  if (isMap(envelope)) return walk(envelope);
  const [code, message, target] = [
    textOf(node, "code"),
    textOf(node, "message"),
    textOf(node, "target"),
  ];
  const embedded = walk(parsed(message));
  const details = walk(field(node, "details"));
  const own = { code, reason: message ?? code ?? "", target };
  // Some providers repeat the code and the message as separate details.
  const inner = [
    ...embedded,
    ...details.filter(({ reason }) => reason !== message && reason !== code),
  ];
  if (inner.length === 0) return own.reason ? [own] : [];
  const informative =
    message &&
    embedded.length === 0 &&
    !WRAPPERS.has(code ?? "") &&
    inner.every((leaf) => leaf.reason === leaf.code);
  return [
    ...(informative ? [own] : []),
    ...inner.map((leaf) => ({ ...leaf, code: leaf.code ?? code })),
  ];
}

/** The real causes in an ARM error, which may lie under wrappers and inside strings of JSON. */
export function leavesOf(error: unknown): Leaf[] {
  const distinct = new Map(
    walk(error).map((leaf) => [`${leaf.code} ${leaf.reason} ${leaf.target}`, leaf]),
  );
  return [...distinct.values()].map(({ code, reason, target }) => ({
    ...(code ? { code } : {}),
    reason: withoutSignatures(reason),
    ...(target ? { target } : {}),
  }));
}

export function causesOf(error: unknown, path: string, type: string): Cause[] {
  return leavesOf(error).map((leaf) => ({ path, type, ...leaf }));
}

/**
 * Azure answered no. It stands in for the SDK's errors, which carry the request with its parameters
 * and token.
 */
export class Refused extends StackhandError {
  readonly status: number;
  readonly body: unknown;

  constructor(status: number, text: string, call: string) {
    const body = parsed(text);
    const envelope = isMap(body) && isMap(body.error) ? body.error : {};
    const leaves = leavesOf(body);
    const code = textOf(envelope, "code") ?? leaves[0]?.code ?? "AzureRefused";
    const reasons = leaves.map(({ reason }) => reason);
    const message = `Azure refused the request (${call}, status ${status}): ${reasons.join(" ") || "it gave no reason"}`;
    super({ code, message, hint: HINTS[code] ?? "Fix what the message names, then run it again." });
    this.status = status;
    this.body = body;
  }

  /**
   * The thing asked for is not there. A 404 for a wrong subscription, type or endpoint proves
   * nothing of the sort.
   */
  get absent(): boolean {
    return (
      this.status === 404 &&
      !/^(AzureRefused|.*Subscription.*|Invalid.*|NoRegisteredProvider.*)$/.test(this.failure.code)
    );
  }
}

/** Azure has no such call for the resource's type. */
export function isUnsupported({ status, failure }: Refused): boolean {
  return status === 405 || failure.code === "DisallowedResourceOperation";
}

/** Azure answered that it could not serve a call. */
export class Unserved extends StackhandError {
  readonly status: number;

  constructor(status: number, label: string) {
    const message = `Azure could not serve the call (${label}, status ${status})`;
    super(transient("AzureUnreachable", message).failure);
    this.status = status;
  }
}

/** Whether the error in a result is Azure's own fault, and says nothing about the template. */
export function isInternal(error: unknown): boolean {
  const leaves = leavesOf(error);
  return (
    leaves.length > 0 && leaves.every(({ code = "" }) => /InternalServerError|Timeout$/.test(code))
  );
}

/** Azure asked for a longer pause than a step may sleep. */
export class Throttled extends StackhandError {
  readonly seconds: number;

  constructor(seconds: number, call: string, status: number) {
    super(
      transient(
        "AzureThrottled",
        `Azure is throttling requests, and asks for a pause of ${seconds} s (${call}, status ${status})`,
      ).failure,
    );
    this.seconds = seconds;
  }
}

export function unrecognised(status: number, call: string): StackhandError {
  return transient(
    "AzureUnreachable",
    `The reply was not Azure's. A proxy or a gateway may have sent it (${call}, status ${status})`,
  );
}

/**
 * Undefined only where Azure says that there is no such thing, with one of `codes` if those are
 * known.
 */
export async function unlessAbsent<T>(call: Promise<T>, codes?: string[]): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof Refused && error.absent && (codes?.includes(error.failure.code) ?? true))
      return undefined;
    throw error;
  }
}

/** Azure's refusal as a value. Throttling and outages still throw. */
export async function orRefusal<T>(call: Promise<T>): Promise<T | Refused> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof Refused) return error;
    throw error;
  }
}
