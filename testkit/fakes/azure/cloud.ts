import { guidOf } from "./expressions.ts";
import {
  ArmError,
  checkTags,
  groupIdOf,
  isUnder,
  lower,
  nameOf,
  pick,
  typeOf,
  type Json,
} from "./protocol.ts";

export interface Group {
  id: string;
  name: string;
  type: string;
  location: string;
  tags: Record<string, string>;
  properties: { provisioningState: string };
}

export interface Deployment {
  id: string;
  name: string;
  tags?: Record<string, string>;
  properties: Json;
  template: Json;
  operations: Json[];
}

const NETWORK = "microsoft.network/virtualnetworks";

function references(value: Json): string[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    key === "id" && typeof item === "string" ? [item] : references(item),
  );
}

/** All that the fake holds, keyed by lower-case id. Time moves it only when `advance` is called. */
export class Cloud {
  readonly groups = new Map<string, Group>();
  readonly resources = new Map<string, Json>();
  readonly deployments = new Map<string, Deployment>();
  readonly destroyed: string[] = [];
  /** The types that the providers own up to: all that have ever been deployed. */
  readonly seenTypes = new Set<string>();
  readonly locks = new Set<string>();
  readonly links = new Map<string, Json>();
  readonly secrets = new Map<string, string[]>();
  /** The status message with which a resource, by name, fails to deploy. */
  readonly failures = new Map<string, Json>();
  /** The error with which a resource's deletion, by name, fails after it was accepted. */
  readonly deleteFailures = new Map<string, Json>();
  readonly settings = { resourceSeconds: 10, deleteSeconds: 10, whatIfSeconds: 2, pageSize: 50 };
  now = 0;
  #timers: { at: number; run: () => void }[] = [];
  #serial = 0;

  advance(to: number): void {
    while (this.#timers[0] && this.#timers[0].at <= to) {
      const timer = this.#timers.shift()!;
      this.now = timer.at;
      timer.run();
    }
    this.now = to;
  }

  after(seconds: number, run: () => void): void {
    this.#timers.push({ at: this.now + seconds * 1000, run });
    this.#timers.sort((a, b) => a.at - b.at);
  }

  guid(): string {
    return guidOf(++this.#serial);
  }

  group(id: string): Group {
    const group = this.groups.get(lower(groupIdOf(id)));
    if (!group)
      throw new ArmError(
        404,
        "ResourceGroupNotFound",
        `Resource group '${nameOf(groupIdOf(id))}' could not be found.`,
      );
    return group;
  }

  writableGroup(id: string): Group {
    const group = this.group(id);
    if (group.properties.provisioningState !== "Deleting") return group;
    throw new ArmError(
      409,
      "ResourceGroupBeingDeleted",
      `The resource group '${group.name}' is being deleted.`,
    );
  }

  putGroup(id: string, location: string, tags: Record<string, string> = {}): Group {
    const place = lower(location).replaceAll(" ", "");
    const old = this.groups.has(lower(id)) ? this.writableGroup(id) : undefined;
    if (old && old.location !== place) {
      throw new ArmError(
        409,
        "InvalidResourceGroupLocation",
        `The resource group already exists in location '${old.location}'.`,
      );
    }
    checkTags(tags);
    const properties = { provisioningState: "Succeeded" };
    const group = {
      id,
      name: nameOf(id),
      type: "Microsoft.Resources/resourceGroups",
      location: place,
      tags,
      properties,
    };
    this.groups.set(lower(id), group);
    return group;
  }

  under(id: string): Json[] {
    return [...this.resources.values()].filter((resource) => isUnder(resource.id, id));
  }

  /** What a group's listing shows: the resources that have no parent. */
  topLevel(groupId: string): Json[] {
    return this.under(groupId).filter(({ type }) => type.split("/").length === 2);
  }

  /**
   * A resource as it was declared. Subnets are kept as resources of their own, and shown inside
   * their network too.
   */
  declared(id: string): Json {
    const resource = this.resources.get(lower(id));
    const subnets = lower(typeOf(id)) === NETWORK ? this.under(`${id}/subnets`) : [];
    if (subnets.length === 0) return resource;
    return {
      ...resource,
      properties: {
        ...resource.properties,
        subnets: subnets.map(({ name, properties }) => ({ name, properties })),
      },
    };
  }

  /** A resource as a read shows it, with what its provider adds. */
  view(id: string): Json {
    const resource = this.declared(id);
    if (!resource) return undefined;
    const { apiVersion: _, ...shown } = structuredClone(resource);
    const properties = (shown.properties = { provisioningState: "Succeeded", ...shown.properties });
    const type = lower(shown.type);
    const octet = Number.parseInt(guidOf(lower(id)).slice(0, 2), 16);
    if (type === "microsoft.network/publicipaddresses") {
      properties.ipAddress = `203.0.113.${octet}`;
      const label = properties.dnsSettings?.domainNameLabel;
      if (label) properties.dnsSettings.fqdn = `${label}.${shown.location}.cloudapp.azure.com`;
    }
    for (const { properties: settings } of properties.ipConfigurations ?? []) {
      settings.publicIPAddress = pick(settings, "publicIPAddress");
    }
    if (type === "microsoft.storage/storageaccounts")
      properties.primaryEndpoints = { blob: `https://${shown.name}.blob.core.windows.net/` };
    if (type === "microsoft.managedidentity/userassignedidentities")
      properties.principalId = guidOf(lower(id));
    if (properties.ipAddress?.dnsNameLabel)
      properties.ipAddress.fqdn = `${properties.ipAddress.dnsNameLabel}.azurecontainer.io`;
    return shown;
  }

  /**
   * Like Azure, it replaces the whole resource: a network loses the subnets that it no longer
   * lists.
   */
  put(id: string, body: Json): void {
    const resource = structuredClone({ ...body, id, name: nameOf(id), type: typeOf(id) });
    this.resources.set(lower(id), resource);
    this.seenTypes.add(lower(resource.type));
    if (lower(resource.type) !== NETWORK) return;
    const subnets: Json[] = resource.properties?.subnets ?? [];
    delete resource.properties?.subnets;
    for (const old of this.under(`${id}/subnets`)) {
      if (!subnets.some(({ name }) => lower(name) === lower(old.name))) this.destroy(old.id);
    }
    for (const { name, properties } of subnets) this.put(`${id}/subnets/${name}`, { properties });
  }

  destroy(id: string): void {
    for (const resource of [this.resources.get(lower(id)), ...this.under(id)]) {
      if (resource && this.resources.delete(lower(resource.id))) this.destroyed.push(resource.id);
    }
  }

  refuseLocked(id: string): void {
    const lock = [...this.locks].find(
      (scope) => lower(scope) === lower(id) || isUnder(id, scope) || isUnder(scope, id),
    );
    if (lock)
      throw new ArmError(
        409,
        "ScopeLocked",
        `The scope '${id}' cannot be deleted because '${lock}' is locked.`,
      );
  }

  refuseInUse(id: string): void {
    const within = (other: string): boolean => lower(other) === lower(id) || isUnder(other, id);
    const user = [...this.resources.values()].find(
      (other) => !within(other.id) && references(other.properties).some(within),
    );
    if (user)
      throw new ArmError(
        400,
        "InUseCannotBeDeleted",
        `${nameOf(id)} is in use by ${user.id} and cannot be deleted.`,
      );
  }
}
