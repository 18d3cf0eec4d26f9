import { describe, expect, it } from "vitest";
import { createScene, denial, lossesOf } from "./scene.ts";
import { nested, network, NETWORK, resource, STORAGE, storage, template } from "./templates.ts";

const LINK = "https://templates.invalid/inner.json";
const linking = (uri) =>
  template([nested("inner", [], { properties: { mode: "Incremental", templateLink: { uri } } })]);
const hub = (subnets, rest = {}) => template([{ ...network("hub", subnets), ...rest }]);

describe.each([
  ["templateLink", undefined, { template: undefined, templateLink: LINK }],
  ["a nested link", linking(LINK), {}],
])("a network behind %s", (_, body, fields) => {
  async function deployed() {
    const scene = await createScene();
    scene.azure.cloud.links.set(LINK, hub(undefined));
    await scene.apply(body, fields);
    scene.azure.addResource("shop", `${NETWORK}/hub/subnets/web`);
    return scene;
  }

  it.each([{}, { tags: { a: "b" } }])(
    "is held when it gains an empty list, and %j",
    async (rest) => {
      const { azure, run } = await deployed();
      azure.cloud.links.set(LINK, hub([], rest));
      expect((await run("drift")).drift).not.toBe("in-sync");
      const held = await run("apply");
      expect([held.outcome, azure.destroyed]).toEqual(["needs-approval", []]);
      expect(lossesOf(held)).toEqual(["web"]);
    },
  );

  it("is held when it is first deployed over one that has subnets", async () => {
    const { azure, apply } = await createScene();
    azure.addGroup("shop");
    azure.addResource("shop", `${NETWORK}/hub`, network("hub", ["web"]));
    azure.cloud.links.set(LINK, hub([]));
    expect([(await apply(body, fields)).outcome, azure.destroyed]).toEqual(["needs-approval", []]);
  });

  it("raises no alarm while the link is as it was deployed", async () => {
    const { run } = await deployed();
    expect([(await run("apply")).outcome, (await run("drift")).drift]).toEqual([
      "unchanged",
      "in-sync",
    ]);
  });
});

it("a link that is pinned to another commit is not taken for the one that was deployed", async () => {
  const { azure, apply } = await createScene();
  const [first, second] = ["a", "b"].map(
    (digit) => `https://templates.invalid/${digit.repeat(40)}/hub.json`,
  );
  azure.cloud.links.set(first, hub(undefined)).set(second, hub([]));
  await apply(linking(first));
  azure.addResource("shop", `${NETWORK}/hub/subnets/web`);
  expect([(await apply(linking(second))).outcome, azure.destroyed]).toEqual(["needs-approval", []]);
});

it("a new parameter for an unchanged templateLink that omits subnets needs no approval", async () => {
  const { azure, apply } = await createScene();
  const parameters = { team: { type: "string" } };
  azure.cloud.links.set(LINK, {
    ...hub(undefined, { tags: { team: "[parameters('team')]" } }),
    parameters,
  });
  const given = (team) => ({ template: undefined, templateLink: LINK, parameters: { team } });
  await apply(undefined, given("shop"));
  azure.addResource("shop", `${NETWORK}/hub/subnets/web`);
  expect([(await apply(undefined, given("media"))).outcome, azure.destroyed]).toEqual([
    "updated",
    [],
  ]);
});

describe("a change that what-if does not show in a linked template", () => {
  const url = `[concat(reference(resourceId('${STORAGE}', 'logs'), '2024-01-01').primaryEndpoints.blob, variables('path'))]`;
  const site = (path) =>
    template([storage("logs"), resource("Microsoft.Web/sites", "front", { url })], {
      variables: { path },
    });

  it.each([true, false])("is deployed, where the link can be validated: %s", async (validates) => {
    const { azure, apply, run } = await createScene();
    azure.intercept = ({ action }) => (action === "Validate" && !validates ? denial() : undefined);
    azure.cloud.links.set(LINK, site("v1"));
    await apply(linking(LINK));
    azure.cloud.links.set(LINK, site("v2"));
    expect((await run("apply")).outcome).toBe("updated");
    expect(azure.resource("shop", "Microsoft.Web/sites/front").properties.url).toMatch(/v2$/);
    expect((await run("apply")).outcome).toBe(validates ? "unchanged" : "updated");
  });

  it("is deployed when it is only an output", async () => {
    const { azure, apply, run } = await createScene();
    const giving = (value) =>
      template([storage("logs")], { outputs: { tier: { type: "string", value } } });
    azure.cloud.links.set(LINK, giving("Hot"));
    await apply(linking(LINK));
    azure.cloud.links.set(LINK, giving("Cool"));
    expect((await run("apply")).outcome).toBe("updated");
  });
});
