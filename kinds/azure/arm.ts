import type {
  Deployment,
  DeploymentExtended,
  GenericResource,
  ResourceGroup,
  ResourceManagementClient,
} from "@azure/arm-resources";
import { refusal } from "../../core/basics/errors.ts";
import type { AzureReading, DeploymentSpec, Source } from "./context.ts";
import { basisOf, standingOf } from "./deployment.ts";
import { orRefusal, Refused, unlessAbsent, unrecognised } from "./faults.ts";
import { parseId, same } from "./ids.ts";
import { Session, type Reply } from "./session.ts";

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
  deployment: DeploymentExtended | undefined;
}

/** What it takes to find a deployment. */
type Address = Pick<AzureReading, "ports" | "place"> & {
  spec: Pick<DeploymentSpec, "name" | "resourceGroup">;
};

/** How many calls one step makes at a time. */
export const CONCURRENCY = 8;

export const NO_DEPLOYMENT = ["DeploymentNotFound", "ResourceGroupNotFound"];

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list: T[] = [];
  for await (const item of items) list.push(item);
  return list;
}

/** The calls that one step makes for one deployment. None waits for a long operation. */
export class Arm {
  readonly session: Session;
  readonly groupId: string;
  readonly #client: ResourceManagementClient;
  readonly #subscription: string;
  readonly #group: string;
  readonly #name: string;
  readonly #providers = new Map<string, ReturnType<ResourceManagementClient["providers"]["get"]>>();
  readonly #templates = new Map<string, Promise<Source["template"]>>();
  #latest: { deployment: DeploymentExtended | undefined } | undefined;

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
    this.groupId = `/subscriptions/${place.subscription}/resourceGroups/${spec.resourceGroup}`;
    this.#client = client;
    this.#subscription = place.subscription;
    this.#group = spec.resourceGroup;
    this.#name = spec.name;
  }

  async observe(): Promise<Observation> {
    const group = await this.group();
    this.#latest = { deployment: group && (await this.deployment()) };
    return { group, ...this.#latest };
  }

  group(): Promise<ResourceGroup | undefined> {
    return unlessAbsent(this.#client.resourceGroups.get(this.#group), ["ResourceGroupNotFound"]);
  }

  /** Replaces every tag of a group that exists, so call it only after a 404. */
  createGroup(location: string, tags: Record<string, string>): Promise<ResourceGroup> {
    return this.#client.resourceGroups.createOrUpdate(this.#group, { location, tags });
  }

  async patchTags(operation: "Merge" | "Delete", tags: Record<string, string>): Promise<void> {
    if (Object.keys(tags).length === 0) return;
    const patch = { operation, properties: { tags } };
    await this.session.start((options) =>
      this.#client.tagsOperations.beginUpdateAtScope(this.groupId.slice(1), patch, options),
    );
  }

  deleteGroup(): Promise<Reply> {
    return this.session.start((options) =>
      this.#client.resourceGroups.beginDelete(this.#group, options),
    );
  }

  contents(): Promise<GenericResource[]> {
    return all(this.#client.resources.listByResourceGroup(this.#group));
  }

  async deployment(): Promise<DeploymentExtended | undefined> {
    const deployment = await unlessAbsent(
      this.#client.deployments.get(this.#group, this.#name),
      NO_DEPLOYMENT,
    );
    this.#latest = { deployment };
    return deployment;
  }

  /** The deployment as this step last saw it. */
  async latestDeployment(): Promise<DeploymentExtended | undefined> {
    return this.#latest ? this.#latest.deployment : this.deployment();
  }

  history(): Promise<DeploymentExtended[]> {
    return all(this.#client.deployments.listByResourceGroup(this.#group));
  }

  /**
   * Whether any deployment is at work in the group. What it builds would be in no list of losses.
   */
  async isBusy(): Promise<boolean> {
    return (await this.history()).some((deployment) => standingOf(deployment) === "running");
  }

  /** The template that a record deployed, in any scope. Undefined where Azure will not show it. */
  templateOf(record: DeploymentExtended): Promise<Source["template"]> {
    const read = async (): Promise<Source["template"]> => {
      const url = `${record.id}/exportTemplate?api-version=${this.#client.apiVersion}`;
      const reply = await orRefusal(this.session.send(this.#subscription, "POST", url));
      return reply instanceof Refused ? undefined : (reply.body as Source).template;
    };
    const key = `${record.id} ${basisOf(record)}`;
    if (!this.#templates.has(key)) this.#templates.set(key, read());
    return this.#templates.get(key)!;
  }

  deploy(deployment: Deployment): Promise<Reply> {
    return this.session.start((options) =>
      this.#client.deployments.beginCreateOrUpdate(this.#group, this.#name, deployment, options),
    );
  }

  validate(deployment: Deployment): Promise<Reply> {
    return this.session.start((options) =>
      this.#client.deployments.beginValidate(this.#group, this.#name, deployment, options),
    );
  }

  whatIf({ properties }: Deployment): Promise<Reply> {
    return this.session.start((options) =>
      this.#client.deployments.beginWhatIf(this.#group, this.#name, { properties }, options),
    );
  }

  async cancel(): Promise<void> {
    await this.#client.deployments.cancel(this.#group, this.#name);
  }

  /** Removes an entry from the group's history, and no resource. */
  async deleteRecord(name = this.#name): Promise<void> {
    await unlessAbsent(
      this.session.start((options) =>
        this.#client.deployments.beginDelete(this.#group, name, options),
      ),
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
    const operations: Operation[] = [];
    let next: string | undefined = `${path}/operations?api-version=${this.#client.apiVersion}`;
    while (next) {
      const page = (await this.follow(next)).body as { value?: Operation[]; nextLink?: string };
      operations.push(...(page.value ?? []));
      next = page.nextLink;
    }
    return operations;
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
    const [namespace = "", ...path] = parseId(id).type.toLowerCase().split("/");
    if (!this.#providers.has(namespace))
      this.#providers.set(namespace, this.#client.providers.get(namespace));
    const { resourceTypes = [] } = await this.#providers.get(namespace)!;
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

/**
 * The SDK puts an id into the URL as it is, where a `?` or `#` in a name would cut it short and
 * name another resource.
 */
function pathOf(id: string): string {
  return id.slice(1).replace(/[%?#]/g, encodeURIComponent);
}
