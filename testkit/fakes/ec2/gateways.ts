import { drop, fail, tagsFor, text, the, type Actions, type Nat, type Scene } from "./state.ts";

const LINGER_SECONDS = 40;

function letGo(scene: Scene, nat: Nat, state: string): void {
  const { inventory, settings } = scene;
  const { networkInterfaceId } = nat.natGatewayAddressSet[0]!;
  nat.state = state;
  drop(inventory.interfaces, (it) => it.networkInterfaceId === networkInterfaceId);
  for (const address of inventory.addresses) {
    if (address.networkInterfaceId !== networkInterfaceId) continue;
    delete address.networkInterfaceId;
    if (!settings.releaseError) continue;
    address.releaseError = settings.releaseError;
    scene.after(LINGER_SECONDS, () => delete address.releaseError);
  }
}

export const gatewayActions: Actions = {
  CreateInternetGateway(input, scene) {
    const internetGateway = {
      internetGatewayId: scene.newId("igw"),
      attachmentSet: [],
      ...tagsFor(input, "internet-gateway"),
    };
    scene.inventory.gateways.push(internetGateway);
    return { internetGateway };
  },

  AttachInternetGateway(input, scene) {
    const gateway = the.gateway(scene, text(input, "InternetGatewayId"));
    const { vpcId } = the.vpc(scene, text(input, "VpcId"));
    if (gateway.attachmentSet.length > 0)
      fail("Resource.AlreadyAssociated", `${gateway.internetGatewayId} is already attached`);
    if (scene.inventory.gateways.some((other) => other.attachmentSet[0]?.vpcId === vpcId)) {
      fail("InvalidParameterValue", `Network ${vpcId} already has an internet gateway attached`);
    }
    gateway.attachmentSet.push({ vpcId, state: "available" });
  },

  DetachInternetGateway(input, scene) {
    const gateway = the.gateway(scene, text(input, "InternetGatewayId"));
    const vpcId = text(input, "VpcId");
    if (gateway.attachmentSet[0]?.vpcId !== vpcId)
      fail("Gateway.NotAttached", `${gateway.internetGatewayId} is not attached`);
    if (scene.inventory.interfaces.some((it) => it.vpcId === vpcId && it.association)) {
      fail("DependencyViolation", `Network ${vpcId} has some mapped public address(es).`);
    }
    gateway.attachmentSet = [];
  },

  DeleteInternetGateway(input, scene) {
    const gateway = the.gateway(scene, text(input, "InternetGatewayId"));
    if (gateway.attachmentSet.length > 0)
      fail("DependencyViolation", `${gateway.internetGatewayId} has dependencies`);
    drop(scene.inventory.gateways, (other) => other === gateway);
  },

  AllocateAddress(input, scene) {
    const allocationId = scene.newId("eipalloc");
    const publicIp = `203.0.113.${Number.parseInt(allocationId.slice(-2), 16)}`;
    scene.inventory.addresses.push({ allocationId, publicIp, ...tagsFor(input, "elastic-ip") });
    return { allocationId, publicIp };
  },

  ReleaseAddress(input, scene) {
    const address = the.address(scene, text(input, "AllocationId"));
    if (address.networkInterfaceId)
      fail("InvalidIPAddress.InUse", `Address ${address.publicIp} is in use`);
    if (address.releaseError) fail(address.releaseError, "The address cannot be released yet");
    drop(scene.inventory.addresses, (other) => other === address);
  },

  // As on EC2, most mistakes are accepted and show minutes later as a failed gateway.
  CreateNatGateway(input, scene) {
    const { inventory, settings } = scene;
    const { subnetId, vpcId } = the.subnet(scene, text(input, "SubnetId"));
    const address = the.address(scene, text(input, "AllocationId"));
    const { allocationId, publicIp } = address;
    const [natGatewayId, networkInterfaceId] = [scene.newId("nat"), scene.newId("eni")];
    const natGatewayAddressSet = [{ allocationId, publicIp, networkInterfaceId }];
    const nat: Nat = {
      natGatewayId,
      vpcId,
      subnetId,
      state: "pending",
      natGatewayAddressSet,
      ...tagsFor(input, "natgateway"),
    };
    const isCutOff = !inventory.gateways.some(
      (gateway) => gateway.attachmentSet[0]?.vpcId === vpcId,
    );
    const failureMessage =
      settings.natFailure ??
      (isCutOff
        ? `Network ${vpcId} has no Internet gateway attached`
        : address.networkInterfaceId && `${allocationId} is in use`);
    inventory.nats.push(nat);
    inventory.interfaces.push({
      networkInterfaceId,
      vpcId,
      subnetId,
      association: { publicIp },
      description: natGatewayId,
    });
    address.networkInterfaceId ??= networkInterfaceId;
    scene.after(settings.natCreateSeconds, () => {
      if (nat.state !== "pending") return;
      if (failureMessage) letGo(scene, Object.assign(nat, { failureMessage }), "failed");
      else nat.state = "available";
    });
    return { natGateway: nat };
  },

  DeleteNatGateway(input, scene) {
    const nat = the.nat(scene, text(input, "NatGatewayId"));
    if (nat.state !== "pending" && nat.state !== "available") return;
    nat.state = "deleting";
    scene.after(scene.settings.natDeleteSeconds, () => letGo(scene, nat, "deleted"));
  },
};
