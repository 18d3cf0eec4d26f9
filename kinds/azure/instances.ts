import pLimit from "p-limit";
import { failureOf } from "../../core/basics/errors.ts";
import { CONCURRENCY, type Arm } from "./arm.ts";
import { parseId, same } from "./ids.ts";
import { section } from "./template.ts";

export interface PublicIp {
  name: string;
  id: string;
  /** A dynamic address is missing while its machine is deallocated. */
  address?: string;
  allocationMethod?: string;
  domainNameLabel?: string;
  fqdn?: string;
}

export interface Instance {
  name: string;
  id: string;
  publicIps: PublicIp[];
}

const COMPUTE_API = "2024-07-01";

async function interfacesOf(arm: Arm, id: string): Promise<string[]> {
  const machine = await arm.resource(id, COMPUTE_API);
  if (!machine) throw new Error("it does not exist");
  const interfaces = section(machine.properties, "networkProfile").networkInterfaces as
    | { id: string }[]
    | undefined;
  return (interfaces ?? []).map((item) => item.id);
}

async function addressIdsOf(arm: Arm, id: string): Promise<string[]> {
  const { subscription = "", group = "", name } = parseId(id);
  const { ipConfigurations = [] } = await (
    await arm.session.network(subscription)
  ).networkInterfaces.get(group, name);
  return ipConfigurations.flatMap(({ publicIPAddress }) =>
    publicIPAddress?.id ? [publicIPAddress.id] : [],
  );
}

async function addressAt(arm: Arm, id: string): Promise<PublicIp[]> {
  const { subscription = "", group = "", name } = parseId(id);
  const found = await (await arm.session.network(subscription)).publicIPAddresses.get(group, name);
  const { domainNameLabel, fqdn } = found.dnsSettings ?? {};
  return [
    {
      name,
      id,
      address: found.ipAddress,
      allocationMethod: found.publicIPAllocationMethod,
      domainNameLabel,
      fqdn,
    },
  ];
}

/**
 * The machines among these resources. The deployment has succeeded whatever happens here, so a
 * fault is only a warning.
 */
export async function findInstances(
  arm: Arm,
  ids: string[],
): Promise<{ instances: Instance[]; warnings: string[] }> {
  const limit = pLimit(CONCURRENCY);
  const warnings: string[] = [];
  async function lookUp<T>(
    targets: string[],
    read: (arm: Arm, id: string) => Promise<T[]>,
  ): Promise<T[]> {
    const attempt = (id: string): Promise<T[]> =>
      read(arm, id).catch((error: unknown) => {
        warnings.push(
          `Addresses may be missing, because ${id} could not be read: ${failureOf(error).message}`,
        );
        return [];
      });
    return (await limit.map(targets, attempt)).flat();
  }
  const machines = ids.filter((id) => same(parseId(id).type, "Microsoft.Compute/virtualMachines"));
  const instances = await Promise.all(
    machines.map(async (id) => {
      const addressIds = await lookUp(await lookUp([id], interfacesOf), addressIdsOf);
      return { name: parseId(id).name, id, publicIps: await lookUp(addressIds, addressAt) };
    }),
  );
  return { instances, warnings: warnings.toSorted() };
}
