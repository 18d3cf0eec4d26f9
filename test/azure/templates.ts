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

/** A nested deployment with a scope of its own, as Bicep writes a module. */
export function module(name: string, inner: Json, values: Json = {}, rest: Json = {}): Json {
  const parameters = Object.entries(values).map(([key, value]) => [key, { value }]);
  const properties = {
    mode: "Incremental",
    expressionEvaluationOptions: { scope: "inner" },
    parameters: Object.fromEntries(parameters),
    template: inner,
  };
  return nested(name, [], { properties, ...rest });
}

/** A module that what-if cannot expand, because one name in it is known only at run time. */
export function unexpandable(name: string, resources: Json[], rest: Json = {}): Json {
  const late = resource("Microsoft.Web/sites", "[parameters('late')]");
  const inner = template([late, ...resources], { parameters: { late: { type: "string" } } });
  return module(name, inner, { late: "[listKeys('logs', '2024-01-01').keys[0].value]" }, rest);
}

export const MACHINE = "Microsoft.Compute/virtualMachines";

/** A machine `vm` that takes its disks `boot` and `data` along, and leaves `kept`. */
export function machineWithDisks(): Json {
  const disk = (name: string, deleteOption: string) => ({ name, deleteOption });
  const dataDisks = [disk("data", "Delete"), disk("kept", "Detach")];
  return resource(MACHINE, "vm", { storageProfile: { osDisk: disk("boot", "Delete"), dataDisks } });
}

export function lock(name: string, scope?: string): Json {
  return resource("Microsoft.Authorization/locks", name, { level: "CanNotDelete" }, { scope });
}
