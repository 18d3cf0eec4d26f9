import { describe, expect, it } from "vitest";
import { leavesOf } from "../../kinds/azure/faults.ts";
import { parseId } from "../../kinds/azure/ids.ts";
import { readWhatIf } from "../../kinds/azure/what-if.ts";

const GROUP = "/subscriptions/s/resourceGroups/shop";
const HUB = `${GROUP}/providers/Microsoft.Network/virtualNetworks/hub`;
const SITE = `${GROUP}/providers/Microsoft.Web/sites/front`;

const read = (properties: object, contents?: object[]) =>
  readWhatIf({ status: "Succeeded", properties }, "edge", GROUP, contents);
const modify = (resourceId: string, delta: object[], rest = {}) =>
  read({ changes: [{ resourceId, changeType: "Modify", delta, ...rest }] });
const losses = ({ changes }: ReturnType<typeof read>) =>
  changes.filter((change) => change.destructive).map(({ aliases }) => aliases?.[0]);

describe("reading a what-if", () => {
  it.each([{ status: "Failed" }, { status: "Running" }, { status: "Succeeded" }, undefined])(
    "never takes %j for no changes",
    (body) => {
      expect(() => readWhatIf(body, "edge", GROUP)).toThrow("could not preview edge");
    },
  );

  it("finds the subnets in a deleted list", () => {
    const delta = [
      {
        path: "properties.subnets",
        propertyChangeType: "Delete",
        before: [{ name: "web" }, { name: "db" }],
      },
    ];
    expect(losses(modify(HUB, delta))).toEqual(["web", "db"]);
  });

  it("finds a subnet that leaves the list, and not one that only moves", () => {
    const children = [
      { path: "0", propertyChangeType: "Delete", before: { name: "web" } },
      { path: "1", propertyChangeType: "Delete", before: { name: "db" } },
      { path: "0", propertyChangeType: "Create", after: { name: "DB" } },
    ];
    expect(
      losses(modify(HUB, [{ path: "properties.subnets", propertyChangeType: "Array", children }])),
    ).toEqual(["web"]);
  });

  it("counts a peering as lost only where the template lists the peerings", () => {
    const before = { properties: { virtualNetworkPeerings: [{ name: "spoke" }] } };
    expect(losses(modify(HUB, [], { before, after: { properties: {} } }))).toEqual([]);
    expect(
      losses(modify(HUB, [], { before, after: { properties: { virtualNetworkPeerings: [] } } })),
    ).toEqual(["spoke"]);
  });

  it("asks for approval when it cannot tell what happens to a network", () => {
    const forecast = read({
      changes: [HUB, SITE].map((resourceId) => ({ resourceId, changeType: "Deploy" })),
    });
    expect(losses(forecast)).toEqual(["hub"]);
    expect(forecast.unsure).toBe(true);
  });

  it("counts a possible deletion as a loss", () => {
    expect(
      losses(read({ changes: [], potentialChanges: [{ resourceId: SITE, changeType: "Delete" }] })),
    ).toEqual(["front"]);
  });

  it("in complete mode counts what is ignored or unmentioned, except what a kept resource manages", () => {
    const disk = { id: `${GROUP}/providers/Microsoft.Compute/disks/boot`, managedBy: SITE };
    const late = { id: `${GROUP}/providers/Microsoft.Web/sites/late` };
    const changes = [
      { resourceId: HUB, changeType: "Ignore" },
      { resourceId: SITE, changeType: "NoChange" },
    ];
    expect(losses(read({ changes }, [{ id: HUB }, { id: SITE }, disk, late]))).toEqual([
      "hub",
      "late",
    ]);
  });

  it("hides the value that an unevaluated expression would replace", () => {
    const forecast = modify(SITE, [
      {
        path: "properties.key",
        propertyChangeType: "Modify",
        before: "old-secret",
        after: "[parameters('key')]",
      },
      { path: "properties.state", propertyChangeType: "NoEffect", after: "On" },
    ]);
    expect(forecast.changes[0]?.properties).toEqual([
      { path: "properties.key", after: "[parameters('key')]" },
    ]);
  });
});

describe("reading an error", () => {
  it("digs through wrappers and JSON in strings, whatever the case of the keys", () => {
    const provider = {
      Code: "Conflict",
      Message: "Taken.",
      Details: [{ Message: "Taken." }, { Code: "Conflict" }, { ErrorEntity: {} }],
    };
    const inner = {
      code: "ResourceDeploymentFailure",
      message: "Failed.",
      details: [{ code: "X", message: JSON.stringify(provider) }],
    };
    const details = [
      { code: "Conflict", message: JSON.stringify({ status: "Failed", error: inner }) },
      { code: "Quota", message: "{ not JSON" },
    ];
    expect(
      leavesOf({ error: { code: "DeploymentFailed", message: "See details.", details } }),
    ).toEqual([
      { code: "Conflict", reason: "Taken." },
      { code: "Quota", reason: "{ not JSON" },
    ]);
  });

  it("masks the signature of a link", () => {
    const [leaf] = leavesOf({
      code: "InvalidContentLink",
      message: "Cannot get 'https://files.invalid/t.json?sv=1&sig=abc%2F'.",
    });
    expect(leaf?.reason).toBe("Cannot get 'https://files.invalid/t.json?sv=1&sig=****'.");
  });
});

describe("reading an id", () => {
  it.each([
    [GROUP, "Microsoft.Resources/resourceGroups", "shop"],
    [`${HUB}/subnets/providers`, "Microsoft.Network/virtualNetworks/subnets", "providers"],
    [
      `${SITE}/providers/Microsoft.Authorization/locks/keep`,
      "Microsoft.Authorization/locks",
      "keep",
    ],
  ])("finds the type and name of %s", (id, type, name) => {
    expect(parseId(id)).toEqual({ subscription: "s", group: "shop", type, name });
  });
});
