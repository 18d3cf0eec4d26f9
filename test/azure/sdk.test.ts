import { ResourceManagementClient, type Deployment } from "@azure/arm-resources";
import { beforeEach, describe, expect, it } from "vitest";
import { FakeAzure, SUBSCRIPTION } from "../../testkit/fakes/azure/index.ts";
import { storage, template } from "./templates.ts";

const credential = {
  getToken: async () => ({ token: "test", expiresOnTimestamp: Number.MAX_SAFE_INTEGER }),
};
const quickly = { updateIntervalInMs: 0 };
const deployment = (rest: object = {}): Deployment => ({
  properties: { mode: "Incremental", template: template([storage("logs")]), ...rest },
});
const withPassword = (parameters: object): Deployment =>
  deployment({
    template: template([], { parameters: { password: { type: "securestring" } } }),
    parameters,
  });

let azure: FakeAzure;
let client: ResourceManagementClient;

beforeEach(() => {
  let now = 0;
  azure = new FakeAzure({ now: () => (now += 5_000) });
  azure.addGroup("shop");
  const options = {
    endpoint: "https://127.0.0.1:9",
    httpClient: azure.httpClient,
    retryOptions: { retryDelayInMs: 1 },
  };
  client = new ResourceManagementClient(credential, SUBSCRIPTION, options);
});

// The kind is written around this behaviour, which differs between releases. Read a failure here
// before an upgrade.
describe("the installed SDK", () => {
  it("keeps the reason of a failed validation", async () => {
    await expect(
      client.deployments.beginValidateAndWait("shop", "edge", withPassword({})),
    ).rejects.toMatchObject({
      code: "InvalidTemplate",
      message: expect.stringContaining("password"),
    });
  });

  it("puts the parameters and the token in the error of a refused deployment", async () => {
    const failure = await client.deployments
      .beginCreateOrUpdate(
        "shop",
        "edge",
        withPassword({ password: { value: "hunter2" }, stray: { value: 1 } }),
      )
      .catch((error) => error);
    expect(failure).toMatchObject({ code: "InvalidTemplate", statusCode: 400 });
    expect(failure.request.body).toContain("hunter2");
    expect(failure.request.headers.get("authorization")).toBe("Bearer test");
  });

  it("gives no code or operation for an awaited deployment that fails", async () => {
    azure.cloud.failures.set("logs", {
      error: { code: "NameTaken", message: "The name is taken." },
    });
    const failure = await client.deployments
      .beginCreateOrUpdateAndWait("shop", "edge", deployment(), quickly)
      .catch((error) => error);
    expect(failure).toBeInstanceOf(Error);
    expect(Object.keys(failure)).toEqual([]);
    expect(
      (await client.deployments.get("shop", "edge")).properties?.error?.details?.[0]?.code,
    ).toBe("NameTaken");
  });

  it("polls once before a begin call returns", async () => {
    await client.deployments.beginCreateOrUpdate("shop", "edge", deployment());
    expect(azure.calls.map(({ action }) => action)).toEqual(["PutDeployment", "GetStatus"]);
  });

  it("resolves a failed what-if as if it had no changes", async () => {
    const result = await client.deployments.beginWhatIfAndWait(
      "shop",
      "edge",
      withPassword({}),
      quickly,
    );
    expect(result.status).toBe("Failed");
    expect(result.changes).toBeUndefined();
  });

  it("answers an existence check with an object, which is truthy", async () => {
    expect(await client.resourceGroups.checkExistence("missing")).toEqual({ body: false });
  });

  it("sends a bare parameter value as an empty entry", async () => {
    await expect(
      client.deployments.beginCreateOrUpdate("shop", "edge", withPassword({ password: "hunter2" })),
    ).rejects.toThrow("not provided");
    expect(azure.calls[0]?.body.properties.parameters).toEqual({ password: {} });
  });

  it("sends a PUT again after a 500", async () => {
    azure.intercept = () => (azure.calls.length === 1 ? "error" : undefined);
    await client.deployments.beginCreateOrUpdate("shop", "edge", deployment());
    expect(azure.count("PutDeployment")).toBe(2);
  });

  it("keeps a status message of another shape, and follows an empty page", async () => {
    azure.cloud.settings.pageSize = 1;
    azure.cloud.failures.set("logs", { Code: "Conflict", Message: "The name is taken." });
    azure.deploy("shop", "edge", template([storage("logs"), storage("files")]));
    while (azure.deployment("shop", "edge")?.properties.provisioningState !== "Failed");
    let pages = 0;
    const messages = [];
    for await (const { properties } of client.deploymentOperations.list("shop", "edge", {
      onResponse: () => void pages++,
    })) {
      messages.push(properties?.statusMessage);
    }
    expect(messages).toEqual([undefined, { Code: "Conflict", Message: "The name is taken." }]);
    expect([pages, azure.count("ListOperations")]).toEqual([3, 3]);
  });
});
