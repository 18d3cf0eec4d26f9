import {
  destinationOf,
  DESTINATIONS,
  drop,
  fail,
  tagsFor,
  targetOf,
  TARGETS,
  text,
  the,
  withoutHostBits,
  type Actions,
  type Input,
  type Inventory,
  type Route,
  type Scene,
  type Table,
} from "./state.ts";
import { localRoutes } from "./vpcs.ts";

const TARGET_PREFIXES: Record<(typeof TARGETS)[number], RegExp> = {
  gatewayId: /^(igw|vgw)-/,
  natGatewayId: /^nat-/,
  instanceId: /^i-/,
  networkInterfaceId: /^eni-/,
  vpcPeeringConnectionId: /^pcx-/,
  transitGatewayId: /^tgw-/,
  egressOnlyInternetGatewayId: /^eigw-/,
};

function exactlyOne<Field extends string>(input: Input, fields: readonly Field[]): [Field, string] {
  const given = fields.flatMap((field): [Field, string][] => {
    const value = input[field[0]!.toUpperCase() + field.slice(1)];
    return typeof value === "string" ? [[field, value]] : [];
  });
  return given.length === 1
    ? given[0]!
    : fail("InvalidParameterCombination", `Give exactly one of ${fields.join(", ")}`);
}

function destinationIn(input: Input): Route {
  const [field, value] = exactlyOne(input, DESTINATIONS);
  if (value.includes(":") !== (field === "destinationIpv6CidrBlock"))
    fail("InvalidParameterValue", `${value} is no ${field}`);
  return {
    [field]: field === "destinationPrefixListId" ? value : withoutHostBits(value),
    origin: "CreateRoute",
    state: "active",
  };
}

function isReachable({ gateways, nats, targets }: Inventory, vpcId: string, id: string): boolean {
  if (id.startsWith("igw-"))
    return gateways.some(
      (it) => it.internetGatewayId === id && it.attachmentSet[0]?.vpcId === vpcId,
    );
  if (id.startsWith("nat-"))
    return nats.some((it) => it.natGatewayId === id && ["pending", "available"].includes(it.state));
  return targets.includes(id);
}

export function markBlackHoles(inventory: Inventory): void {
  for (const { vpcId, routeSet } of inventory.tables) {
    for (const route of routeSet.filter(
      (it) => it.origin === "CreateRoute" && !it.gatewayId?.startsWith("vpce-"),
    )) {
      route.state = isReachable(inventory, vpcId, targetOf(route)) ? "active" : "blackhole";
    }
  }
}

function routeIn(input: Input, scene: Scene, table: Table): Route {
  const [field, id] = exactlyOne(input, TARGETS);
  if (!TARGET_PREFIXES[field].test(id)) fail("InvalidParameterValue", `${id} is no ${field}`);
  if (scene.isTooNew(id) || !isReachable(scene.inventory, table.vpcId, id)) {
    fail(
      field === "natGatewayId" ? "InvalidNatGatewayID.NotFound" : "InvalidGatewayID.NotFound",
      `The ID '${id}' does not exist`,
    );
  }
  return {
    ...destinationIn(input),
    [field]: id,
    ...(field === "instanceId" ? { networkInterfaceId: `eni-${id.slice(2)}` } : {}),
  };
}

/** The route that the route calls see at a destination. A propagated one is not among them. */
function existing(table: Table, input: Input): Route | undefined {
  const destination = destinationOf(destinationIn(input));
  return table.routeSet.find(
    (route) => route.origin !== "EnableVgwRoutePropagation" && destinationOf(route) === destination,
  );
}

function assertStatic(route: Route): void {
  if (route.origin === "CreateRouteTable")
    fail("InvalidParameterValue", "cannot remove local route");
  if (route.gatewayId?.startsWith("vpce-"))
    fail("InvalidParameterValue", "cannot remove VPC endpoint route");
}

function association(input: Input, { inventory }: Scene): [Table, Table["associationSet"][number]] {
  const id = text(input, "AssociationId");
  for (const table of inventory.tables) {
    const found = table.associationSet.find((it) => it.routeTableAssociationId === id);
    if (found) return [table, found];
  }
  return fail("InvalidAssociationID.NotFound", `The association ID '${id}' does not exist`);
}

export const tableActions: Actions = {
  CreateRouteTable(input, scene) {
    const vpc = the.vpc(scene, text(input, "VpcId"));
    const contents = {
      routeSet: localRoutes(vpc),
      associationSet: [],
      ...tagsFor(input, "route-table"),
    };
    const routeTable = { routeTableId: scene.newId("rtb"), vpcId: vpc.vpcId, ...contents };
    scene.inventory.tables.push(routeTable);
    return { routeTable };
  },

  DeleteRouteTable(input, scene) {
    const table = the.table(scene, text(input, "RouteTableId"));
    if (table.associationSet.length > 0)
      fail("DependencyViolation", `${table.routeTableId} has dependencies and cannot be deleted.`);
    drop(scene.inventory.tables, (other) => other === table);
  },

  CreateRoute(input, scene) {
    const table = the.table(scene, text(input, "RouteTableId"));
    const route = routeIn(input, scene, table);
    if (existing(table, input))
      fail("RouteAlreadyExists", `The route identified by ${destinationOf(route)} already exists.`);
    table.routeSet.push(route);
  },

  ReplaceRoute(input, scene) {
    const table = the.table(scene, text(input, "RouteTableId"));
    const old =
      existing(table, input) ??
      fail("InvalidParameterValue", "There is no route defined for that destination");
    assertStatic(old);
    table.routeSet[table.routeSet.indexOf(old)] = routeIn(input, scene, table);
  },

  DeleteRoute(input, scene) {
    const table = the.table(scene, text(input, "RouteTableId"));
    const route =
      existing(table, input) ?? fail("InvalidRoute.NotFound", "no route with that destination");
    assertStatic(route);
    drop(table.routeSet, (other) => other === route);
  },

  AssociateRouteTable(input, scene) {
    const table = the.table(scene, text(input, "RouteTableId"));
    const { subnetId, vpcId } = the.subnet(scene, text(input, "SubnetId"));
    if (vpcId !== table.vpcId)
      fail("InvalidParameterValue", "The table and the subnet belong to different networks");
    if (
      scene.inventory.tables.some(({ associationSet }) =>
        associationSet.some((it) => it.subnetId === subnetId),
      )
    ) {
      fail("Resource.AlreadyAssociated", `${subnetId} conflicts with an existing association`);
    }
    const associationId = scene.newId("rtbassoc");
    table.associationSet.push({ routeTableAssociationId: associationId, main: false, subnetId });
    return { associationId };
  },

  ReplaceRouteTableAssociation(input, scene) {
    const [from, old] = association(input, scene);
    const table = the.table(scene, text(input, "RouteTableId"));
    const newAssociationId = scene.newId("rtbassoc");
    drop(from.associationSet, (other) => other === old);
    table.associationSet.push({ ...old, routeTableAssociationId: newAssociationId });
    return { newAssociationId };
  },

  DisassociateRouteTable(input, scene) {
    const [table, old] = association(input, scene);
    if (old.main)
      fail("InvalidParameterValue", "cannot disassociate the main route table association");
    drop(table.associationSet, (other) => other === old);
  },
};
