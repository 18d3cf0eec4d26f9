import { expect, it } from "vitest";
import { readWhatIf } from "../../kinds/azure/what-if.ts";

const GROUP = "/subscriptions/s/resourceGroups/shop";
const ignored = (path) => ({ changeType: "Ignore", resourceId: `${GROUP}/providers/${path}` });
const changes = [
  ignored("Microsoft.Network/virtualNetworks/hub"),
  ignored("Microsoft.Storage/storageAccounts/logs"),
];
const lossesWith = (diagnostics) =>
  readWhatIf(
    { status: "Succeeded", properties: { changes, diagnostics } },
    "edge",
    GROUP,
  ).changes.filter(({ destructive }) => destructive);

it("holds a network that an incomplete what-if does not account for", () => {
  const shortCircuit = {
    level: "Warning",
    code: "NestedDeploymentShortCircuited",
    message: "A nested deployment was skipped.",
  };
  expect(lossesWith([shortCircuit])).toMatchObject([
    { path: "Microsoft.Network/virtualNetworks/hub" },
  ]);
  expect(lossesWith([])).toEqual([]);
});
