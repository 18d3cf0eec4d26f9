import type { Cloud, Deployment } from "./cloud.ts";
import { cancel, isActive, start, validate, wire } from "./deployments.ts";
import { ArmError, checkTags, lower, nameOf, scopeOf, type Answer, type Json } from "./protocol.ts";
import { refuseMethod } from "./providers.ts";
import { beginStackDeletion, putStack, stackAt, wireStack } from "./stacks.ts";
import { whatIf } from "./what-if.ts";

interface Asked {
  url: URL;
  /** The part of the path that the route's pattern captures. */
  id: string;
  body: Json;
}

type Route = [action: string, method: string, pattern: RegExp, handle: (asked: Asked) => Answer];

const GROUP = "/subscriptions/[^/]+/resourcegroups/[^/]+";
const HISTORY = "/providers/Microsoft.Resources/deployments";
const ABOVE_GROUP = "/subscriptions/[^/]+|/providers/Microsoft.Management/managementGroups/[^/]+";
const SCOPE = `(?:${GROUP}|${ABOVE_GROUP})`;
const DEPLOYMENT = `${SCOPE}${HISTORY}/[^/]+`;
const STACKS = "/providers/Microsoft.Resources/deploymentStacks";
const STACK = `${SCOPE}${STACKS}/[^/]+`;
const API_VERSION = "2024-01-01";

const at = (captured: string, rest = ""): RegExp => new RegExp(`^(${captured})${rest}/?$`, "i");
const ok = (body: Json): Answer => ({ status: 200, body });

/** Resource Manager's REST interface over one cloud. */
export class Routes {
  readonly #cloud: Cloud;
  readonly #results = new Map<string, Answer | undefined>();
  readonly #table: Route[];

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
    this.#table = [
      ["GetGroup", "GET", at(GROUP), ({ id }) => ok(cloud.group(id))],
      ["PutGroup", "PUT", at(GROUP), (asked) => this.#putGroup(asked)],
      ["DeleteGroup", "DELETE", at(GROUP), (asked) => this.#deleteGroup(asked)],
      [
        "CheckGroup",
        "HEAD",
        at(GROUP),
        ({ id }) => ({ status: cloud.groups.has(lower(id)) ? 204 : 404 }),
      ],
      [
        "PatchTags",
        "PATCH",
        at(GROUP, "/providers/Microsoft.Resources/tags/default"),
        (asked) => this.#patchTags(asked),
      ],
      ["ListResources", "GET", at(GROUP, "/resources"), (asked) => this.#listResources(asked)],
      [
        "ListDeployments",
        "GET",
        at(SCOPE, HISTORY),
        (asked) => this.#list(asked, cloud.deployments, wire),
      ],
      [
        "ListStacks",
        "GET",
        at(SCOPE, STACKS),
        (asked) => this.#list(asked, cloud.stacks, wireStack),
      ],
      ["GetStack", "GET", at(STACK), ({ id }) => ok(wireStack(stackAt(cloud, id)))],
      ["PutStack", "PUT", at(STACK), (asked) => this.#putStack(asked)],
      ["DeleteStack", "DELETE", at(STACK), (asked) => this.#deleteStack(asked)],
      [
        "ExportStackTemplate",
        "POST",
        at(STACK, "/exportTemplate"),
        ({ id }) => ok({ template: stackAt(cloud, id).template }),
      ],
      [
        "ListOperations",
        "GET",
        at(`(?:${GROUP}/deployments|(?:${ABOVE_GROUP})${HISTORY})/[^/]+`, "/operations"),
        (asked) => this.#listOperations(asked),
      ],
      ["GetDeployment", "GET", at(DEPLOYMENT), ({ id }) => ok(wire(this.#deployment(id)))],
      ["GetStatus", "GET", at(DEPLOYMENT, "/operationStatuses/\\d+"), ({ id }) => this.#status(id)],
      ["PutDeployment", "PUT", at(DEPLOYMENT), (asked) => this.#putDeployment(asked)],
      ["DeleteDeployment", "DELETE", at(DEPLOYMENT), (asked) => this.#deleteDeployment(asked)],
      ["Cancel", "POST", at(DEPLOYMENT, "/cancel"), ({ id }) => this.#cancel(id)],
      [
        "Validate",
        "POST",
        at(DEPLOYMENT, "/validate"),
        ({ id, body }) => ok(validate(cloud, id, body)),
      ],
      ["WhatIf", "POST", at(DEPLOYMENT, "/whatIf"), (asked) => this.#whatIf(asked)],
      [
        "ExportTemplate",
        "POST",
        at(DEPLOYMENT, "/exportTemplate"),
        ({ id }) => ok({ template: this.#deployment(id).template }),
      ],
      [
        "GetResult",
        "GET",
        at("(?:/subscriptions/[^/]+|/providers/Microsoft.Resources)/operationresults/[^/]+"),
        (asked) => this.#result(asked),
      ],
      [
        "GetProvider",
        "GET",
        at("(?:/subscriptions/[^/]+)?/providers/[^/]+"),
        ({ id }) => this.#provider(nameOf(id)),
      ],
      [
        "GetVaultSecret",
        "GET",
        at(`${GROUP}/providers/Microsoft.KeyVault/vaults/[^/]+/secrets/[^/]+`),
        ({ id }) => this.#secret(id),
      ],
      ["GetResource", "GET", at(`${SCOPE}/providers/.+`), ({ id }) => this.#resource(id)],
      [
        "DeleteResource",
        "DELETE",
        at(`${SCOPE}/providers/.+`),
        (asked) => this.#deleteResource(asked),
      ],
    ];
  }

  match(method: string, url: URL, body: Json): { action: string; run: () => Answer } {
    for (const [action, verb, pattern, handle] of this.#table) {
      const id = verb === method ? pattern.exec(decodeURIComponent(url.pathname))?.[1] : undefined;
      if (id)
        return {
          action,
          run: () =>
            handle({ url, id: id.replace(/\/resourcegroups\//i, "/resourceGroups/"), body }),
        };
    }
    const error = {
      code: "NotImplemented",
      message: `The fake has no route for ${method} ${url.pathname}`,
    };
    return { action: "Unknown", run: () => ({ status: 400, body: { error } }) };
  }

  #deployment(id: string): Deployment {
    this.#cloud.scope(id);
    const deployment = this.#cloud.deployments.get(lower(id));
    if (!deployment)
      throw new ArmError(
        404,
        "DeploymentNotFound",
        `Deployment '${nameOf(id)}' could not be found.`,
      );
    return deployment;
  }

  /** Like Azure's history, a long list has an empty page that is not the last. */
  #page(url: URL, items: Json[]): Answer {
    const { pageSize } = this.#cloud.settings;
    const pages = Array.from({ length: Math.ceil(items.length / pageSize) }, (_, page) =>
      items.slice(page * pageSize, (page + 1) * pageSize),
    );
    if (pages.length > 1) pages.splice(1, 0, []);
    const page = Number(url.searchParams.get("$skiptoken") ?? 0);
    const next = new URL(url);
    next.searchParams.set("$skiptoken", String(page + 1));
    return ok({
      value: pages[page] ?? [],
      nextLink: page + 1 < pages.length ? next.href : undefined,
    });
  }

  #later({ url, id }: Asked, seconds: number, finish: () => Answer): Answer {
    const key = this.#cloud.guid();
    this.#results.set(key, undefined);
    this.#cloud.after(seconds, () => this.#results.set(key, finish()));
    const home = /^\/subscriptions\/[^/]+/.exec(id)?.[0] ?? "/providers/Microsoft.Resources";
    const location = `${url.origin}${home}/operationresults/${key}${url.search}`;
    return { status: 202, headers: { location, "retry-after": "0" } };
  }

  #result({ url, id }: Asked): Answer {
    if (!this.#results.has(nameOf(id)))
      throw new ArmError(404, "OperationNotFound", "The operation could not be found.");
    return (
      this.#results.get(nameOf(id)) ?? {
        status: 202,
        headers: { location: url.href, "retry-after": "0" },
      }
    );
  }

  #putGroup({ id, body }: Asked): Answer {
    const status = this.#cloud.groups.has(lower(id)) ? 200 : 201;
    return { status, body: this.#cloud.putGroup(id, body.location, body.tags) };
  }

  #patchTags({ id, body }: Asked): Answer {
    const group = this.#cloud.writableGroup(id);
    if (body.operation === "Merge") checkTags({ ...group.tags, ...body.properties.tags });
    for (const [name, value] of Object.entries<string>(body.properties.tags)) {
      const key = Object.keys(group.tags).find((other) => lower(other) === lower(name)) ?? name;
      if (body.operation === "Merge") group.tags[key] = value;
      else if (group.tags[key] === value) delete group.tags[key];
    }
    return ok({
      name: "default",
      type: "Microsoft.Resources/tags",
      properties: { tags: group.tags },
    });
  }

  #deleteGroup(asked: Asked): Answer {
    const cloud = this.#cloud;
    const group = cloud.group(asked.id);
    cloud.refuseLocked(group.id);
    cloud.refuseDenied(group.id);
    group.properties.provisioningState = "Deleting";
    return this.#later(asked, cloud.settings.deleteSeconds, () => {
      for (const { id, name } of cloud.topLevel(group.id))
        if (!cloud.deleteFailures.has(name)) cloud.destroy(id);
      const details = cloud.topLevel(group.id).map(({ name }) => cloud.deleteFailures.get(name));
      if (details.length > 0) {
        group.properties.provisioningState = "Succeeded";
        return {
          status: 409,
          body: {
            error: { code: "ResourceGroupDeletionBlocked", message: "Resources remain.", details },
          },
        };
      }
      cloud.destroy(group.id);
      return { status: 200 };
    });
  }

  #listResources({ url, id }: Asked): Answer {
    const resources = this.#cloud.topLevel(this.#cloud.group(id).id);
    return this.#page(
      url,
      resources.map((resource) => ({ ...resource, properties: undefined })),
    );
  }

  #list<Item extends { id: string }>(
    { url, id }: Asked,
    records: Map<string, Item>,
    show: (record: Item) => Json,
  ): Answer {
    const scope = lower(this.#cloud.scope(id));
    const own = [...records.values()].filter((record) => lower(scopeOf(record.id)) === scope);
    return this.#page(url, own.map(show));
  }

  #putStack({ id, body }: Asked): Answer {
    const status = this.#cloud.stacks.has(lower(id)) ? 200 : 201;
    return { status, body: wireStack(putStack(this.#cloud, id, body)) };
  }

  #deleteStack(asked: Asked): Answer {
    const stack = this.#cloud.stacks.get(lower(asked.id));
    if (!stack) return { status: 204 };
    const action = asked.url.searchParams.get("unmanageAction.Resources");
    const end = beginStackDeletion(
      this.#cloud,
      stack,
      action ?? stack.properties.actionOnUnmanage.resources,
    );
    return this.#later(asked, this.#cloud.settings.deleteSeconds, () => {
      end();
      return { status: 200 };
    });
  }

  #listOperations({ url, id }: Asked): Answer {
    return this.#page(
      url,
      this.#deployment(id.replace(/(?<!\.Resources)\/deployments(?=\/[^/]+$)/i, HISTORY))
        .operations,
    );
  }

  #status(id: string): Answer {
    const { provisioningState, error } = this.#deployment(id).properties;
    return ok({ status: provisioningState, error });
  }

  #putDeployment({ url, id, body }: Asked): Answer {
    const status = this.#cloud.deployments.has(lower(id)) ? 200 : 201;
    const headers = {
      "azure-asyncoperation": `${url.origin}${url.pathname}/operationStatuses/1${url.search}`,
    };
    return { status, headers, body: wire(start(this.#cloud, id, body)) };
  }

  #deleteDeployment(asked: Asked): Answer {
    const deployment = this.#cloud.deployments.get(lower(asked.id));
    if (!deployment) return { status: 204 };
    if (isActive(deployment))
      throw new ArmError(
        409,
        "DeploymentActive",
        `The deployment '${deployment.name}' is still active.`,
      );
    return this.#later(asked, 1, () => {
      if (this.#cloud.deployments.get(lower(asked.id)) === deployment)
        this.#cloud.deployments.delete(lower(asked.id));
      return { status: 204 };
    });
  }

  #cancel(id: string): Answer {
    cancel(this.#cloud, this.#deployment(id));
    return { status: 204 };
  }

  #whatIf(asked: Asked): Answer {
    const result = whatIf(this.#cloud, asked.id, asked.body);
    return this.#later(asked, this.#cloud.settings.whatIfSeconds, () => ok(result));
  }

  #provider(namespace: string): Answer {
    const types = [...this.#cloud.seenTypes]
      .map((type) => type.split("/"))
      .filter(([other]) => other === lower(namespace));
    const apiVersions = ["2025-01-01-preview", API_VERSION];
    return ok({
      namespace,
      resourceTypes: types.map(([, resourceType]) => ({ resourceType, apiVersions })),
    });
  }

  #secret(id: string): Answer {
    const versions = this.#cloud.secrets.get(lower(id));
    if (!versions && this.#cloud.resources.has(lower(id))) return this.#resource(id);
    if (!versions)
      throw new ArmError(404, "ResourceNotFound", `The secret '${nameOf(id)}' was not found.`);
    return ok({
      id,
      properties: {
        secretUriWithVersion: `https://vault.invalid/secrets/${nameOf(id)}/${versions.length}`,
      },
    });
  }

  #resource(id: string): Answer {
    this.#cloud.scope(id);
    refuseMethod("GET", id);
    const resource = this.#cloud.view(id);
    if (!resource)
      throw new ArmError(404, "ResourceNotFound", `The Resource '${nameOf(id)}' was not found.`);
    return ok(resource);
  }

  #deleteResource(asked: Asked): Answer {
    const cloud = this.#cloud;
    refuseMethod("DELETE", asked.id);
    const resource = cloud.resources.get(lower(asked.id));
    if (!resource) return { status: 204 };
    cloud.refuseLocked(resource.id);
    cloud.refuseDenied(resource.id);
    cloud.refuseInUse(resource.id);
    resource.properties = { ...resource.properties, provisioningState: "Deleting" };
    return this.#later(asked, cloud.settings.deleteSeconds, () => {
      const error = cloud.deleteFailures.get(resource.name);
      delete resource.properties.provisioningState;
      if (!error) cloud.destroy(resource.id);
      return error ? { status: 409, body: { error } } : { status: 200 };
    });
  }
}
