import type { Json } from "../../testkit/fakes/azure/protocol.ts";

export function template(resources: Json[], rest: Json = {}): Json {
  const $schema = "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#";
  return { $schema, contentVersion: "1.0.0.0", ...rest, resources };
}

export function resource(type: string, name: string, properties: Json = {}, rest: Json = {}): Json {
  return {
    type,
    apiVersion: "2024-01-01",
    name,
    location: "[resourceGroup().location]",
    properties,
    ...rest,
  };
}

export const STORAGE = "Microsoft.Storage/storageAccounts";
export const NETWORK = "Microsoft.Network/virtualNetworks";

export function storage(name: string, properties: Json = {}): Json {
  return resource(STORAGE, name, properties);
}

export function network(name: string, subnets?: string[]): Json {
  const listed = subnets?.map((subnet) => ({
    name: subnet,
    properties: { addressPrefix: `10.0.${subnet.length}.0/24` },
  }));
  return resource(NETWORK, name, {
    addressSpace: { addressPrefixes: ["10.0.0.0/16"] },
    subnets: listed,
  });
}

export function nested(name: string, resources: Json[], rest: Json = {}): Json {
  const properties = { mode: "Incremental", template: template(resources) };
  return {
    type: "Microsoft.Resources/deployments",
    apiVersion: "2024-01-01",
    name,
    properties,
    ...rest,
  };
}

/**
 * A virtual machine with an interface in the subnet `hub/web` and a public address. It declares no
 * `dependsOn`.
 */
export function machine(name: string): Json[] {
  const [addresses, interfaces] = [
    "Microsoft.Network/publicIPAddresses",
    "Microsoft.Network/networkInterfaces",
  ];
  const properties = {
    publicIPAddress: { id: `[resourceId('${addresses}', '${name}-ip')]` },
    subnet: { id: `[resourceId('${NETWORK}/subnets', 'hub', 'web')]` },
  };
  return [
    resource(addresses, `${name}-ip`, {
      publicIPAllocationMethod: "Static",
      dnsSettings: { domainNameLabel: name },
    }),
    resource(interfaces, `${name}-nic`, { ipConfigurations: [{ name: "primary", properties }] }),
    resource("Microsoft.Compute/virtualMachines", name, {
      networkProfile: {
        networkInterfaces: [{ id: `[resourceId('${interfaces}', '${name}-nic')]` }],
      },
    }),
  ];
}
