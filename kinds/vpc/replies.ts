import { failureOf, isTransient } from "../../core/basics/errors.ts";
import type { Task } from "./tasks.ts";

/**
 * What an error from EC2 means for the task that met it.
 * - `gone`: what it would remove is not there.
 * - `unseen`: an id is too new for this call. Nothing happened.
 * - `stale`: the read behind the task was out of date, or something has yet to let go.
 * - `unclear`: it may have taken effect.
 * - `refused`: trying again will not help.
 */
export type Setback = "gone" | "unseen" | "stale" | "unclear" | "refused";

const NOT_FOUND = /(\.NotFound|^NatGatewayNotFound|^Gateway\.NotAttached)$/;

const STALE = new Set([
  "DependencyViolation",
  "IncorrectState",
  "InvalidAssociationID.NotFound",
  "InvalidIPAddress.InUse",
  "InvalidSubnet.Conflict",
  "Resource.AlreadyAssociated",
  "RouteAlreadyExists",
]);

/**
 * What ReleaseAddress answers for a while after a NAT gateway has gone. The address is still there.
 * `BadCredentials` is our code for EC2's `AuthFailure`; real ones would fail the next read too.
 */
const STILL_ATTACHED = /^(InvalidNetworkInterfaceID\.NotFound|BadCredentials)$/;

/** Ids that a manifest gives and that we never make, so they are not merely too new. */
const FOREIGN_ID = /\b(i|eni|pcx|tgw|vgw|eigw|vpce|lgw|cagw|pl)-\w+/;

export function setbackOf(error: unknown, task: Task): Setback {
  if (isTransient(error)) return "unclear";
  const { code, message } = failureOf(error);
  if (task.action === "ReleaseAddress" && STILL_ATTACHED.test(code)) return "stale";
  if (task.removes && NOT_FOUND.test(code)) return "gone";
  if (STALE.has(code)) return "stale";
  if (NOT_FOUND.test(code)) return FOREIGN_ID.test(message) ? "refused" : "unseen";
  if (
    code === "InvalidParameterValue" &&
    task.action === "ReplaceRoute" &&
    /no route/i.test(message)
  )
    return "stale";
  if (code === "CidrConflict" && task.action === "AssociateVpcCidrBlock") return "stale";
  return "refused";
}
