import type {
  Deployment,
  DeploymentExtended,
  GenericResource,
  Provider,
  ResourceGroup,
  ResourceManagementClient,
} from "@azure/arm-resources";
import { refusal } from "../../core/basics/errors.ts";
import type { AzureReading, DeploymentSpec, Source } from "./context.ts";
import { basisOf, standingOf, type Deployed } from "./deployment.ts";
import { isUnsupported, orRefusal, Refused, unlessAbsent, unrecognised } from "./faults.ts";
import { DEPLOYMENT_TYPE, GROUP_TYPE, isOfType, parseId, same, scopeOf } from "./ids.ts";
import { scopeIdOf } from "./scope.ts";
import { Session, type Reply } from "./session.ts";
import { recordOf, STACK_API, STACK_TYPE, stackBody, type Stack } from "./stacks.ts";

/** One step of a deployment, as Azure sends it. */
export interface Operation {
  operationId?: string;
  properties?: {
    provisioningOperation?: string;
    provisioningState?: string;
    statusCode?: string;
    statusMessage?: unknown;
    targetResource?: { id?: string };
  };
}

export interface Observation {
  group: ResourceGroup | undefined;
  deployment: Deployed | undefined;
}

/** What it takes to find a deployment. */
type Address = Pick<AzureReading, "ports" | "place"> & {
  spec: Pick<DeploymentSpec, "name" | "scope" | "resourceGroup" | "managementGroup" | "mode">;
};

/** How many calls one step makes at a time. */
export const CONCURRENCY = 8;

export const NO_DEPLOYMENT = ["DeploymentNotFound", "ResourceGroupNotFound"];

const NO_GROUP = ["ResourceGroupNotFound"];

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list: T[] = [];
  for await (const item of items) list.push(item);
  return list;
}

/** The calls that one step makes for one deployment. None waits for a long operation. */
export class Arm {
  readonly session: Session;
  readonly scopeId: string;
  readonly isGroup: boolean;
  /** The id of the plain deployment of this name, whether or not the resource is a stack. */
  readonly recordId: string;
  readonly #stackId: string;
  readonly #isStack: boolean;
  readonly #client: ResourceManagementClient;
  readonly #subscription: string;
  readonly #providers = new Map<string, Promise<Reply>>();
  readonly #templates = new Map<string, Promise<Source["template"]>>();
  #latest: { deployment: Deployed | undefined } | undefined;

  static async open(context: Address): Promise<Arm> {
    const session = Session.of(context.ports);
    return new Arm(context, session, await session.resources(context.place.subscription));
  }

  private constructor(
    { place, spec }: Address,
    session: Session,
    client: ResourceManagementClient,
  ) {
    this.session = session;
    this.scopeId = scopeIdOf(spec, place.subscription);
    this.isGroup = isOfType(this.scopeId, GROUP_TYPE);
    this.recordId = `${this.scopeId}/providers/${DEPLOYMENT_TYPE}/${spec.name}`;
    this.#stackId = `${this.scopeId}/providers/${STACK_TYPE}/${spec.name}`;
    this.#isStack = spec.mode === "stack";
    this.#client = client;
    this.#subscription = place.subscription;
  }

  async observe(): Promise<Observation> {
    const group = await this.group();
    this.#latest = { deployment: group && (await this.deployment()) };
    return { group, ...this.#latest };
  }

  get #group(): string {
    return parseId(this.scopeId).name;
  }

  /** A scope above a group is always there, and has no tags of ours. */
  async group(): Promise<ResourceGroup | undefined> {
    if (!this.isGroup) return { location: "" };
    return unlessAbsent(this.#client.resourceGroups.get(this.#group), NO_GROUP);
  }

  /** Replaces every tag of a group that exists, so call it only after a 404. */
  createGroup(location: string, tags: Record<string, string>): Promise<ResourceGroup> {
    return this.#client.resourceGroups.createOrUpdate(this.#group, { location, tags });
  }

  async patchTags(operation: "Merge" | "Delete", tags: Record<string, string>): Promise<void> {
    if (Object.keys(tags).length === 0) return;
    const patch = { operation, properties: { tags } };
    await this.session.start((options) =>
      this.#client.tagsOperations.beginUpdateAtScope(this.scopeId.slice(1), patch, options),
    );
  }

  deleteGroup(): Promise<Reply> {
    return this.session.start((options) =>
      this.#client.resourceGroups.beginDelete(this.#group, options),
    );
  }

  /** What a group holds. One that is missing holds nothing. */
  async contents(groupId = this.scopeId): Promise<GenericResource[]> {
    const { subscription = "", group = "" } = parseId(groupId);
    const { resources } = await this.session.resources(subscription.toLowerCase());
    return (await unlessAbsent(all(resources.listByResourceGroup(group)), NO_GROUP)) ?? [];
  }

  #record(): Promise<Deployed | undefined> {
    return unlessAbsent(
      this.#client.deployments.getAtScope(...addressOf(this.recordId)),
      NO_DEPLOYMENT,
    );
  }

  async #stack(): Promise<Deployed | undefined> {
    const reply = await unlessAbsent(this.follow(`${this.#stackId}?api-version=${STACK_API}`));
    return reply && recordOf(reply.body as Stack);
  }

  async deployment(): Promise<Deployed | undefined> {
    const deployment = await (this.#isStack ? this.#stack() : this.#record());
    this.#latest = { deployment };
    return deployment;
  }

  /** The plain deployment that has a stack's name, or the stack that has a plain deployment's. */
  async namesake(): Promise<Deployed | undefined> {
    const found = await (this.#isStack ? this.#record() : orRefusal(this.#stack()));
    return found instanceof Refused ? undefined : found;
  }

  /** For a new stack, the plain deployment that it takes over from. */
  async predecessor(): Promise<Deployed | undefined> {
    return this.#isStack ? this.#record() : undefined;
  }

  /** The deployment as this step last saw it, or else its predecessor. */
  async latestDeployment(): Promise<Deployed | undefined> {
    return (this.#latest ? this.#latest.deployment : await this.deployment()) ?? this.predecessor();
  }

  /** The record that has the operations. Undefined if a stack's cannot be read. */
  async deploymentBehind(record: Deployed): Promise<Deployed | undefined> {
    if (!record.stack) return record;
    const { deploymentId } = record.stack;
    const found = deploymentId ? await orRefusal(this.deploymentAt(deploymentId)) : undefined;
    return found instanceof Refused ? undefined : found;
  }

  async history(scopeId = this.scopeId): Promise<Deployed[]> {
    const records = all(this.#client.deployments.listAtScope(scopeId.slice(1)));
    return (await unlessAbsent(records, NO_GROUP)) ?? [];
  }

  async stacks(scopeId: string): Promise<Deployed[]> {
    const pages = this.#pages<Stack>(`${scopeId}/providers/${STACK_TYPE}?api-version=${STACK_API}`);
    return ((await unlessAbsent(pages, NO_GROUP)) ?? []).map(recordOf);
  }

  /**
   * Whether any deployment is at work in the group. What it builds would be in no list of losses.
   */
  async isBusy(): Promise<boolean> {
    return (await this.history()).some((deployment) => standingOf(deployment) === "running");
  }

  /** The template that a record deployed, in any scope. Undefined where Azure will not show it. */
  templateOf(record: Deployed): Promise<Source["template"]> {
    const read = async (): Promise<Source["template"]> => {
      const url = `${record.id}/exportTemplate?api-version=${record.stack ? STACK_API : this.#client.apiVersion}`;
      const reply = await orRefusal(this.session.send(this.#subscription, "POST", url));
      return reply instanceof Refused ? undefined : (reply.body as Source).template;
    };
    const key = `${record.id} ${basisOf(record)}`;
    if (!this.#templates.has(key)) this.#templates.set(key, read());
    return this.#templates.get(key)!;
  }

  async deploy(
    deployment: Deployment,
    denySettings?: DeploymentSpec["denySettings"],
  ): Promise<Deployed | undefined> {
    if (!this.#isStack)
      return (await this.deployRecord(deployment, this.recordId)).body as Deployed | undefined;
    const url = `${this.#stackId}?api-version=${STACK_API}`;
    const { body } = await this.session.send(
      this.#subscription,
      "PUT",
      url,
      stackBody(deployment, denySettings),
    );
    return recordOf(body as Stack);
  }

  deployRecord(deployment: Deployment, id: string): Promise<Reply> {
    return this.session.start((options) =>
      this.#client.deployments.beginCreateOrUpdateAtScope(...addressOf(id), deployment, options),
    );
  }

  validate(deployment: Deployment, id = this.recordId): Promise<Reply> {
    return this.session.start((options) =>
      this.#client.deployments.beginValidateAtScope(...addressOf(id), deployment, options),
    );
  }

  /** By URL, since the SDK has a different method for each scope. */
  whatIf({ location, properties }: Deployment): Promise<Reply> {
    const url = `${this.recordId}/whatIf?api-version=${this.#client.apiVersion}`;
    return this.session.send(this.#subscription, "POST", url, { location, properties });
  }

  async cancel(): Promise<void> {
    await this.#client.deployments.cancelAtScope(...addressOf(this.recordId));
  }

  /** Removes an entry from the history, or a stack, and no resource. */
  async deleteRecord(id: string): Promise<void> {
    const detaching = ["Resources", "ResourceGroups", "ManagementGroups"].map(
      (kind) => `&unmanageAction.${kind}=detach`,
    );
    const query = isOfType(id, STACK_TYPE)
      ? STACK_API + detaching.join("")
      : this.#client.apiVersion;
    await unlessAbsent(
      this.session.send(this.#subscription, "DELETE", `${id}?api-version=${query}`),
    );
  }

  follow(url: string): Promise<Reply> {
    return this.session.send(this.#subscription, "GET", url);
  }

  /**
   * Any deployment by its id, since a nested one may be in another group, subscription or scope.
   */
  async deploymentAt(id: string): Promise<DeploymentExtended> {
    return (await this.follow(`${id}?api-version=${this.#client.apiVersion}`))
      .body as DeploymentExtended;
  }

  /**
   * Read by URL, since the SDK has a different method for each scope that a nested deployment can
   * be in.
   */
  async operations(deploymentId: string): Promise<Operation[]> {
    const path = parseId(deploymentId).group
      ? deploymentId.replace(/\/providers\/Microsoft\.Resources(?=\/deployments\/)/i, "")
      : deploymentId;
    return this.#pages(`${path}/operations?api-version=${this.#client.apiVersion}`);
  }

  async #pages<Item>(first: string): Promise<Item[]> {
    const items: Item[] = [];
    for (let next: string | undefined = first; next;) {
      const page = (await this.follow(next)).body as { value?: Item[]; nextLink?: string };
      items.push(...(page.value ?? []));
      next = page.nextLink;
    }
    return items;
  }

  /** Some child types cannot be read at all. */
  async presenceOf(id: string): Promise<"absent" | "present" | "deleting" | "unreadable"> {
    const found = await orRefusal(this.resource(id));
    if (found instanceof Refused) {
      if (isUnsupported(found)) return "unreadable";
      throw found;
    }
    if (!found) return "absent";
    return found.properties?.provisioningState === "Deleting" ? "deleting" : "present";
  }

  async resource(id: string, apiVersion?: string): Promise<GenericResource | undefined> {
    const version = apiVersion ?? (await this.#apiVersion(id));
    const found = await orRefusal(this.#client.resources.getById(pathOf(id), version));
    if (!(found instanceof Refused)) {
      if (!found.id) throw unrecognised(200, `GET ${id}`);
      return found;
    }
    // Unlike Resource Manager itself, some providers send their 404 without a body.
    if (found.absent || (found.status === 404 && found.body === undefined)) return undefined;
    throw found;
  }

  async deleteResource(id: string): Promise<Reply> {
    const version = await this.#apiVersion(id);
    return this.session.start((options) =>
      this.#client.resources.beginDeleteById(pathOf(id), version, options),
    );
  }

  /**
   * The newest stable version of the type, or of its nearest parent: providers leave many child
   * types unlisted.
   */
  async #apiVersion(id: string): Promise<string> {
    if (isOfType(id, GROUP_TYPE)) return this.#client.apiVersion;
    const { subscription, type: whole } = parseId(id);
    const [namespace = "", ...path] = whole.toLowerCase().split("/");
    const url = `${subscription ? `/subscriptions/${subscription}` : ""}/providers/${namespace}`;
    if (!this.#providers.has(url))
      this.#providers.set(url, this.follow(`${url}?api-version=${this.#client.apiVersion}`));
    const { resourceTypes = [] } = (await this.#providers.get(url)!).body as Provider;
    for (let length = path.length; length > 0; length--) {
      const type = resourceTypes.find(({ resourceType }) =>
        same(resourceType, path.slice(0, length).join("/")),
      );
      const versions = (type?.apiVersions ?? []).toSorted();
      const version =
        versions.findLast((candidate) => /^[\d-]+$/.test(candidate)) ?? versions.at(-1);
      if (version) return version;
    }
    throw refusal(
      "UnknownResourceType",
      `Azure lists no API version for ${id}`,
      "Delete the group, with `deleteGroup: true`.",
    );
  }
}

/** A deployment's scope and name, as the SDK takes them. */
function addressOf(id: string): [scope: string, name: string] {
  return [scopeOf(id).slice(1), parseId(id).name];
}

/**
 * The SDK puts an id into the URL as it is, where a `?` or `#` in a name would cut it short and
 * name another resource.
 */
function pathOf(id: string): string {
  return id.slice(1).replace(/[%?#]/g, encodeURIComponent);
}
