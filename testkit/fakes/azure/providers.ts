import { ArmError, groupIdOf, lower, nameOf, typeOf, type Json } from "./protocol.ts";

// What single providers do beyond storing what they are sent. The README gives the sources.

export const NETWORK = "microsoft.network/virtualnetworks";
export const LOCK = "microsoft.authorization/locks";
const MACHINE = "microsoft.compute/virtualmachines";
const CLUSTER = "microsoft.containerservice/managedclusters";
const MONITOR = "microsoft.monitor/accounts";

const DEFAULTS: Record<string, Json> = {
  [NETWORK]: { privateEndpointVNetPolicies: "Disabled" },
  "microsoft.storage/storageaccounts/blobservices/containers": {
    defaultEncryptionScope: "$account-encryption-key",
    denyEncryptionScopeOverride: false,
  },
};

export function withDefaults(resource: Json): Json {
  const defaults = DEFAULTS[lower(resource.type)];
  return defaults ? { ...resource, properties: { ...defaults, ...resource.properties } } : resource;
}

export function keepsSubnets({ apiVersion = "", properties }: Json): boolean {
  return apiVersion >= "2023-09-01" && properties?.subnets === undefined;
}

export function disksOf({ type, properties }: Json): Json[] {
  const { osDisk, dataDisks = [] } = (lower(type) === MACHINE && properties?.storageProfile) || {};
  return osDisk ? [osDisk, ...dataDisks] : dataDisks;
}

export function diskIdOf(machine: Json, disk: Json): string {
  const inGroup = `${groupIdOf(machine.id)}/providers/Microsoft.Compute/disks/${disk.name}`;
  return disk.managedDisk?.id ?? inGroup;
}

/** The group that a service keeps for itself, and takes along. */
export function managedGroupOf({ id, type, name, location, properties }: Json): string | undefined {
  const group = groupIdOf(id);
  if (lower(type) === MONITOR) return group.replace(/[^/]+$/, `MA_${name}_${location}_managed`);
  if (lower(type) !== CLUSTER) return undefined;
  const usual = `MC_${nameOf(group)}_${name}_${location}`;
  return group.replace(/[^/]+$/, properties?.nodeResourceGroup ?? usual);
}

/** The properties by which a service names its managed group. */
export function managedGroupProperties(resource: Json): Json {
  const group = managedGroupOf(resource);
  if (!group) return {};
  if (lower(resource.type) === CLUSTER) return { nodeResourceGroup: nameOf(group) };
  const rule = `${group}/providers/Microsoft.Insights/dataCollectionRules/${resource.name}`;
  return { defaultIngestionSettings: { dataCollectionRuleResourceId: rule } };
}

const goesToo = (settings: Json): boolean => settings?.deleteOption === "Delete";

/** The resources that go with a machine. `read` gives a resource by its id. */
export function attachmentsOf(machine: Json, read: (id: string) => Json): string[] {
  if (lower(machine.type) !== MACHINE) return [];
  const interfaces: string[] = (machine.properties?.networkProfile?.networkInterfaces ?? [])
    .filter((item: Json) => goesToo(item.properties))
    .map((item: Json) => item.id);
  const addresses = interfaces
    .flatMap((id) => read(id)?.properties.ipConfigurations ?? [])
    .map((configuration: Json) => configuration.properties.publicIPAddress)
    .filter((address: Json) => goesToo(address?.properties));
  const disks = disksOf(machine).filter(goesToo);
  return [
    ...disks.map((disk) => diskIdOf(machine, disk)),
    ...interfaces,
    ...addresses.map((address: Json): string => address.id),
  ];
}

export function refuseMethod(method: "GET" | "DELETE", id: string): void {
  const type = lower(typeOf(id));
  if (method === "DELETE" && type === "microsoft.keyvault/vaults/secrets")
    throw new ArmError(400, "DisallowedResourceOperation", "Secrets cannot be deleted this way.");
  const isSingleton = type === "microsoft.storage/storageaccounts/blobservices";
  if (type === "microsoft.keyvault/vaults/accesspolicies" || (isSingleton && method === "DELETE"))
    throw new ArmError(405, "MethodNotAllowed", `The type does not support ${method}.`);
}
