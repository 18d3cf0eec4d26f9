import { guidOf } from "./expressions.ts";
import {
  ArmError,
  checkTags,
  GROUP_TYPE,
  groupIdOf,
  isInGroup,
  isUnder,
  lower,
  nameOf,
  pick,
  scopeOf,
  typeOf,
  type Json,
} from "./protocol.ts";
import {
  attachmentsOf,
  diskIdOf,
  disksOf,
  keepsSubnets,
  LOCK,
  managedGroupOf,
  managedGroupProperties,
  NETWORK,
  withDefaults,
} from "./providers.ts";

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
  location?: string;
  tags?: Record<string, string>;
  properties: Json;
  template: Json;
  operations: Json[];
}

export interface Stack extends Omit<Deployment, "operations"> {
  systemData: { lastModifiedAt: string };
}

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
  readonly stacks = new Map<string, Stack>();
  /** The ids of the management groups. */
  readonly managementGroups = new Set<string>();
  /** What each what-if warns of, whether or not it is whole. */
  readonly whatIfWarnings: Json[] = [];
  /** The errors with which the next what-ifs end, one each. */
  readonly whatIfFailures: Json[] = [];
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

  /** The id of the scope that an id is in. It throws if there is no such scope. */
  scope(id: string): string {
    if (isInGroup(id)) return this.group(id).id;
    const scope = scopeOf(id);
    if (scope.startsWith("/subscriptions/") || this.managementGroups.has(lower(scope)))
      return scope;
    throw new ArmError(403, "AuthorizationFailed", `There is no access to '${scope}'.`);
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
    const group = { id, name: nameOf(id), type: GROUP_TYPE, location: place, tags, properties };
    this.groups.set(lower(id), group);
    return group;
  }

  under(id: string): Json[] {
    return [...this.resources.values()].filter((resource) => isUnder(resource.id, id));
  }

  /** What a group's listing shows: the resources that have no parent. */
  topLevel(groupId: string): Json[] {
    return this.under(groupId).filter(
      ({ type }) => type.split("/").length === 2 && lower(type) !== LOCK,
    );
  }

  /**
   * A resource as it was declared. Subnets are kept as resources of their own, and shown inside
   * their network too.
   */
  declared(id: string): Json {
    const group = this.groups.get(lower(id));
    if (group)
      return {
        ...group,
        properties: undefined,
        tags: Object.keys(group.tags).length > 0 ? group.tags : undefined,
      };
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
    const { apiVersion: _, ...shown } = structuredClone(withDefaults(resource));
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
    for (const disk of disksOf(shown)) disk.managedDisk = { id: diskIdOf(shown, disk) };
    Object.assign(properties, managedGroupProperties(shown));
    if (properties.ipAddress?.dnsNameLabel)
      properties.ipAddress.fqdn = `${properties.ipAddress.dnsNameLabel}.azurecontainer.io`;
    return shown;
  }

  /**
   * Like Azure, it replaces the whole resource: a network loses the subnets that it no longer
   * lists.
   */
  put(id: string, body: Json): void {
    if (typeOf(id) === GROUP_TYPE) return void this.putGroup(id, body.location, body.tags);
    const resource = structuredClone({ ...body, id, name: nameOf(id), type: typeOf(id) });
    this.resources.set(lower(id), resource);
    this.seenTypes.add(lower(resource.type));
    for (const disk of disksOf(resource).map((item) => diskIdOf(resource, item)))
      this.put(disk, { ...this.resources.get(lower(disk)), managedBy: id });
    const managedGroup = managedGroupOf(resource);
    if (managedGroup) this.putGroup(managedGroup, resource.location);
    if (lower(resource.type) !== NETWORK || keepsSubnets(resource)) return;
    const subnets: Json[] = resource.properties?.subnets ?? [];
    delete resource.properties?.subnets;
    for (const old of this.under(`${id}/subnets`)) {
      if (!subnets.some(({ name }) => lower(name) === lower(old.name))) this.destroy(old.id);
    }
    for (const { name, properties } of subnets) this.put(`${id}/subnets/${name}`, { properties });
  }

  /** Deletes a resource or a group, with its parts and all that its provider takes along. */
  destroy(id: string): void {
    for (const resource of [this.resources.get(lower(id)), ...this.under(id)]) {
      if (!resource || !this.resources.delete(lower(resource.id))) continue;
      this.destroyed.push(resource.id);
      const attached = attachmentsOf(resource, (other) => this.resources.get(lower(other)));
      for (const other of [...attached, managedGroupOf(resource)]) if (other) this.destroy(other);
    }
    if (!this.groups.delete(lower(id))) return;
    this.destroyed.push(id);
    for (const records of [this.deployments, this.stacks])
      for (const key of records.keys()) if (isUnder(key, id)) records.delete(key);
  }

  refuseDenied(id: string): void {
    const denied = [...this.stacks.values()]
      .flatMap(({ properties }): Json[] => properties.resources)
      .filter(({ denyStatus }) => denyStatus !== "none");
    // Deleting a group bypasses the deny settings of what it holds.
    const takes = (other: string): boolean => typeOf(id) !== GROUP_TYPE && isUnder(other, id);
    if (denied.some((other) => lower(other.id) === lower(id) || takes(other.id)))
      throw new ArmError(403, "DenyAssignmentAuthorizationFailed", `A stack protects '${id}'.`);
  }

  refuseLocked(id: string): void {
    if (lower(typeOf(id)) === LOCK) return;
    const deployed = [...this.resources.values()]
      .filter(({ type }) => lower(type) === LOCK)
      .map((resource): string => resource.id.split("/").slice(0, -4).join("/"));
    const lock = [...this.locks, ...deployed].find(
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
