import {
  checkTags,
  drop,
  fail,
  flag,
  isWithin,
  tagOf,
  tagsFor,
  text,
  the,
  withoutHostBits,
  type Actions,
  type Input,
  type Route,
  type Scene,
  type Tagged,
  type Vpc,
} from "./state.ts";

export function zonesOf(region: string): { zoneName: string; zoneId: string }[] {
  return ["a", "b", "c"].map((letter, index) => ({
    zoneName: `${region}${letter}`,
    zoneId: `fake1-az${index + 1}`,
  }));
}

function blocksOf(vpc: Vpc, ...states: string[]): string[] {
  return vpc.cidrBlockAssociationSet
    .filter((it) => states.includes(it.cidrBlockState.state))
    .map((it) => it.cidrBlock);
}

export function localRoutes(vpc: Vpc): Route[] {
  const ipv6 = vpc.ipv6CidrBlockAssociationSet.filter(
    (it) => it.ipv6CidrBlockState.state === "associated",
  );
  return [
    ...blocksOf(vpc, "associated").map((destinationCidrBlock) => ({ destinationCidrBlock })),
    ...ipv6.map((it) => ({ destinationIpv6CidrBlock: it.ipv6CidrBlock })),
  ].map((destination) => ({
    ...destination,
    gatewayId: "local",
    origin: "CreateRouteTable",
    state: "active",
  }));
}

function moveBlock(scene: Scene, vpc: Vpc, block: { state: string }, to: string): void {
  scene.after(scene.settings.blockSeconds, () => {
    block.state = to;
    for (const table of scene.inventory.tables.filter(({ vpcId }) => vpcId === vpc.vpcId)) {
      table.routeSet = [
        ...localRoutes(vpc),
        ...table.routeSet.filter(({ origin }) => origin !== "CreateRouteTable"),
      ];
    }
  });
}

function sizedBlock(input: Input, code: string): string {
  const cidr = withoutHostBits(text(input, "CidrBlock"));
  const length = Number(cidr.split("/")[1]);
  return length >= 16 && length <= 28 ? cidr : fail(code, `The CIDR '${cidr}' is invalid.`);
}

function taggable(scene: Scene, id: string): Tagged {
  const finders = {
    vpc: the.vpc,
    subnet: the.subnet,
    igw: the.gateway,
    rtb: the.table,
    nat: the.nat,
    eipalloc: the.address,
  };
  return finders[id.split("-")[0] as keyof typeof finders](scene, id);
}

function hasDependencies(id: string): never {
  fail("DependencyViolation", `The resource '${id}' has dependencies and cannot be deleted.`);
}

export const vpcActions: Actions = {
  CreateVpc(input, scene) {
    const cidrBlock = sizedBlock(input, "InvalidVpc.Range");
    const vpcId = scene.newId("vpc");
    const vpc: Vpc = {
      vpcId,
      cidrBlock,
      state: "available",
      instanceTenancy: (input.InstanceTenancy as string | undefined) ?? "default",
      dhcpOptionsId: "dopt-00000001",
      cidrBlockAssociationSet: [
        {
          associationId: scene.newId("vpc-cidr-assoc"),
          cidrBlock,
          cidrBlockState: { state: "associated" },
        },
      ],
      ipv6CidrBlockAssociationSet: [],
      enableDnsSupport: true,
      enableDnsHostnames: false,
      ...tagsFor(input, "vpc"),
    };
    const associationSet = [{ routeTableAssociationId: scene.newId("rtbassoc"), main: true }];
    scene.inventory.vpcs.push(vpc);
    scene.inventory.tables.push({
      routeTableId: scene.newId("rtb"),
      vpcId,
      routeSet: localRoutes(vpc),
      associationSet,
      tagSet: [],
    });
    scene.inventory.groups.push({ groupId: scene.newId("sg"), groupName: "default", vpcId });
    return { vpc: { ...vpc, state: "pending" } };
  },

  DeleteVpc(input, scene) {
    const { vpcId } = the.vpc(scene, text(input, "VpcId"));
    const { vpcs, subnets, tables, groups, gateways } = scene.inventory;
    const parts = [
      ...subnets,
      ...tables.filter((table) => !table.associationSet.some(({ main }) => main)),
      ...groups.filter(({ groupName }) => groupName !== "default"),
      ...gateways.flatMap((gateway) => gateway.attachmentSet),
    ];
    if (parts.some((part) => part.vpcId === vpcId)) hasDependencies(vpcId);
    for (const list of [vpcs, tables, groups])
      drop<{ vpcId: string }>(list, (part) => part.vpcId === vpcId);
  },

  ModifyVpcAttribute(input, scene) {
    const vpc = the.vpc(scene, text(input, "VpcId"));
    const [support, hostnames] = [
      flag(input, "EnableDnsSupport"),
      flag(input, "EnableDnsHostnames"),
    ];
    if ((support === undefined) === (hostnames === undefined))
      fail("InvalidParameterCombination", "Give exactly one attribute");
    if (hostnames && !vpc.enableDnsSupport)
      fail("InvalidParameterValue", "DNS hostnames need DNS support");
    vpc.enableDnsSupport = support ?? vpc.enableDnsSupport;
    vpc.enableDnsHostnames = hostnames ?? vpc.enableDnsHostnames;
  },

  ModifyVpcTenancy(input, scene) {
    if (input.InstanceTenancy !== "default")
      fail("InvalidParameterValue", "The tenancy can change only to default");
    the.vpc(scene, text(input, "VpcId")).instanceTenancy = "default";
  },

  AssociateVpcCidrBlock(input, scene) {
    const vpc = the.vpc(scene, text(input, "VpcId"));
    const [associationId, state] = [scene.newId("vpc-cidr-assoc"), { state: "associating" }];
    if (input.AmazonProvidedIpv6CidrBlock) {
      const block = {
        associationId,
        ipv6CidrBlock: `2001:db8:1${associationId.slice(-3)}::/56`,
        ipv6CidrBlockState: state,
      };
      vpc.ipv6CidrBlockAssociationSet.push(block);
      moveBlock(scene, vpc, state, "associated");
      return { ipv6CidrBlockAssociation: block };
    }
    const cidrBlock = sizedBlock(input, "InvalidVpc.Range");
    const taken = blocksOf(vpc, "associating", "associated", "disassociating");
    if (taken.some((other) => isWithin(other, cidrBlock) || isWithin(cidrBlock, other)))
      fail("CidrConflict", `${cidrBlock} conflicts`);
    vpc.cidrBlockAssociationSet.push({ associationId, cidrBlock, cidrBlockState: state });
    moveBlock(scene, vpc, state, "associated");
    return { cidrBlockAssociation: vpc.cidrBlockAssociationSet.at(-1) };
  },

  DisassociateVpcCidrBlock(input, scene) {
    const id = text(input, "AssociationId");
    for (const vpc of scene.inventory.vpcs) {
      const ipv4 = vpc.cidrBlockAssociationSet.find(({ associationId }) => associationId === id);
      const state =
        ipv4?.cidrBlockState ??
        vpc.ipv6CidrBlockAssociationSet.find((it) => it.associationId === id)?.ipv6CidrBlockState;
      if (!state || state.state === "disassociated") continue;
      if (ipv4?.cidrBlock === vpc.cidrBlock)
        fail("OperationNotPermitted", "The primary block cannot be disassociated");
      if (state.state !== "associated") fail("IncorrectState", `${id} is ${state.state}`);
      const isUsed =
        ipv4 &&
        scene.inventory.subnets.some(
          (it) => it.vpcId === vpc.vpcId && isWithin(it.cidrBlock, ipv4.cidrBlock),
        );
      if (isUsed) fail("InvalidCidrBlock.InUse", `${id} has subnets`);
      state.state = "disassociating";
      return moveBlock(scene, vpc, state, "disassociated");
    }
    fail("InvalidVpcCidrBlockAssociationID.NotFound", `The ID '${id}' does not exist`);
  },

  CreateSubnet(input, scene) {
    const vpc = the.vpc(scene, text(input, "VpcId"));
    const { vpcId } = vpc;
    const cidrBlock = sizedBlock(input, "InvalidSubnet.Range");
    if (!blocksOf(vpc, "associated").some((block) => isWithin(cidrBlock, block))) {
      fail("InvalidSubnet.Range", `The CIDR '${cidrBlock}' is invalid.`);
    }
    const others = scene.inventory.subnets
      .filter((subnet) => subnet.vpcId === vpcId)
      .map((subnet) => subnet.cidrBlock);
    if (others.some((other) => isWithin(other, cidrBlock) || isWithin(cidrBlock, other))) {
      fail("InvalidSubnet.Conflict", `The CIDR '${cidrBlock}' conflicts with another subnet`);
    }
    const { AvailabilityZone: name, AvailabilityZoneId: id } = input;
    const zone =
      zonesOf(scene.region).find(
        ({ zoneName, zoneId }) => (name ?? zoneName) === zoneName && (id ?? zoneId) === zoneId,
      ) ?? fail("InvalidParameterValue", "The value for parameter availabilityZone is invalid");
    const place = { availabilityZone: zone.zoneName, availabilityZoneId: zone.zoneId };
    const tags = tagsFor(input, "subnet");
    const subnet = {
      subnetId: scene.newId("subnet"),
      vpcId,
      cidrBlock,
      state: "available",
      mapPublicIpOnLaunch: false,
      ...place,
      ...tags,
    };
    scene.inventory.subnets.push(subnet);
    return { subnet };
  },

  ModifySubnetAttribute(input, scene) {
    the.subnet(scene, text(input, "SubnetId")).mapPublicIpOnLaunch =
      flag(input, "MapPublicIpOnLaunch") === true;
  },

  DeleteSubnet(input, scene) {
    const { subnetId } = the.subnet(scene, text(input, "SubnetId"));
    const { subnets, interfaces, tables } = scene.inventory;
    if (interfaces.some((it) => it.subnetId === subnetId)) hasDependencies(subnetId);
    drop(subnets, (subnet) => subnet.subnetId === subnetId);
    for (const table of tables)
      drop(table.associationSet, (association) => association.subnetId === subnetId);
  },

  CreateTags({ ResourceId = [], Tag = [] }, scene) {
    if (Tag.length === 0) fail("MissingParameter", "The request must contain the parameter tagSet");
    if (Tag.some(({ Key }) => Key.startsWith("aws:")))
      fail("InvalidParameterValue", "Tag keys starting with 'aws:' are reserved");
    for (const { tagSet } of ResourceId.map((id) => taggable(scene, id))) {
      checkTags([
        ...tagSet.filter(({ key }) => !Tag.some(({ Key }) => Key === key)),
        ...Tag.map(tagOf),
      ]);
      drop(tagSet, ({ key }) => Tag.some(({ Key }) => Key === key));
      tagSet.push(...Tag.map(tagOf));
    }
  },

  DeleteTags({ ResourceId = [], Tag }, scene) {
    for (const { tagSet } of ResourceId.map((id) => taggable(scene, id))) {
      // With no tags given, EC2 deletes them all.
      drop(
        tagSet,
        ({ key, value }) =>
          Tag?.some(({ Key, Value }) => Key === key && (Value ?? value) === value) ??
          !key.startsWith("aws:"),
      );
    }
  },
};
