import { UNKNOWN } from "../../core/ports/kind-context.ts";
import { missingTarget, type DesiredRoute } from "./desired.ts";
import { misfit, type Draft, type Usable } from "./draft.ts";
import { deployedNat } from "./match.ts";
import { staticRoutes, type Route, type Table } from "./network.ts";
import type { Gone } from "./removals.ts";
import { destinationInput, IGW, targetField, type TargetField } from "./routes.ts";
import { given, TYPES, type Pending, type Ref, type Subject } from "./tasks.ts";

/** What the network will have for routes to use. */
export interface Exits {
  gateway: Usable | undefined;
  nats: Map<string, Usable>;
  natsGone: Gone;
  /** The task after which IPv6 routes can be made. */
  ipv6: Pending | undefined;
  /** The VPC's IPv4 blocks. */
  blocks: string[];
}

/** A table that the network will have. */
export interface Planned {
  subject: Subject;
  id: Ref;
  table: Table | undefined;
}

function resolveTarget(
  draft: Draft,
  exits: Exits,
  target: string,
): Usable & { field: TargetField } {
  const missing = (): never => misfit(draft, ...missingTarget(target));
  if (target === UNKNOWN) return { id: target, field: "GatewayId" };
  if (target === IGW) return { ...(exits.gateway ?? missing()), field: "GatewayId" };
  const declared = exits.nats.get(target);
  if (declared) return { ...declared, field: "NatGatewayId" };
  const field = targetField(target);
  if (field && target.startsWith("igw-"))
    return exits.gateway?.id === target ? { ...exits.gateway, field } : missing();
  if (field && field !== "NatGatewayId") return { id: target, field };
  const nat = deployedNat(draft.network, target);
  if (!nat || exits.natsGone.has(nat.id)) return missing();
  const ready =
    nat.state === "pending"
      ? draft.work.await({ path: target, type: TYPES.nat, id: nat.id }, "ready")
      : undefined;
  return { id: nat.id, ready, field: "NatGatewayId" };
}

function routeSubject({ subject, table }: Planned, destination: string, exists: boolean): Subject {
  const path = `${subject.path}/routes/${destination}`;
  return {
    path,
    type: TYPES.route,
    ...(exists && table ? { id: `${table.id}_${destination}`, aliases: [destination] } : {}),
  };
}

/** Returns the tasks after which the table holds all of its declared routes. */
export function diffRoutes(
  draft: Draft,
  exits: Exits,
  planned: Planned,
  routes: DesiredRoute[],
  after: () => Ref[],
): Pending[] {
  const { work } = draft;
  const deployed = new Map(staticRoutes(planned.table).map((route) => [route.destination, route]));
  const filled: Pending[] = [];
  for (const wanted of routes) {
    const { destination } = wanted;
    const route = deployed.get(destination);
    deployed.delete(destination);
    assertOurs(draft, exits, planned, destination);
    const target = resolveTarget(draft, exits, wanted.target);
    const subject = routeSubject(planned, destination, route !== undefined);
    if (typeof target.id === "string" && route?.targets.includes(target.id)) {
      if (target.ready) filled.push(target.ready);
      else if (route.blackhole)
        work.warnings.push(
          `${subject.path} drops its traffic: ${target.id} is stopped, detached or gone.`,
        );
      continue;
    }
    tellOfRoute(draft, subject, wanted, route);
    const input = {
      RouteTableId: planned.id,
      ...destinationInput(destination),
      [target.field]: target.id,
    };
    const needs = [target.ready, destination.includes(":") ? exits.ipv6 : undefined, ...after()];
    filled.push(work.call(subject, route ? "ReplaceRoute" : "CreateRoute", input, needs));
  }
  for (const { destination, targets } of deployed.values()) {
    const subject = routeSubject(planned, destination, true);
    work.lose(subject, "remove", { properties: [{ path: "target", before: targets[0] }] });
    work.call(subject, "DeleteRoute", {
      RouteTableId: planned.id,
      ...destinationInput(destination),
    });
  }
  return filled;
}

function tellOfRoute(
  { work }: Draft,
  subject: Subject,
  { target }: DesiredRoute,
  route: Route | undefined,
): void {
  if (!route) return work.show(subject, "add", given({ target }));
  const properties = [{ path: "target", before: route.targets[0], after: target }];
  // A black hole carries no traffic, so nothing is lost by repairing it.
  if (route.blackhole) work.show(subject, "modify", { properties, note: "repairs a black hole" });
  else work.lose(subject, "replace", { properties });
}

/**
 * A static route may share its destination with a propagated one, but not with a local or endpoint
 * route.
 */
function assertOurs(
  draft: Draft,
  exits: Exits,
  { subject, table }: Planned,
  destination: string,
): void {
  const taken = table?.routes.find(
    (route) => route.destination === destination && ["local", "endpoint"].includes(route.origin),
  );
  if (!taken && !exits.blocks.includes(destination)) return;
  const owner =
    taken?.origin === "endpoint" ? `the endpoint ${taken.targets[0]}` : "the VPC's local route";
  misfit(
    draft,
    `${destination} in ${subject.path} belongs to ${owner}`,
    "Remove it from routes: EC2 keeps that route itself.",
  );
}

/** Warns of routes that the manifest does not speak for, and whose gateway is going. */
export function warnOfStrandedRoutes(
  { network, work }: Draft,
  exits: Exits,
  untouched: Table[],
): void {
  const going = (id: string): boolean =>
    exits.natsGone.has(id) || (id === network?.gateway?.id && !exits.gateway);
  for (const table of untouched) {
    for (const { destination, targets } of staticRoutes(table).filter((route) =>
      route.targets.some(going),
    )) {
      work.warnings.push(
        `The route to ${destination} in ${table.id} will drop its traffic once ${targets[0]} is gone.`,
      );
    }
  }
}
