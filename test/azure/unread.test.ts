import { describe, expect, it } from "vitest";
import { createScene, denial } from "./scene.ts";
import { nested, STORAGE, storage, template } from "./templates.ts";

const ABSENT = { state: "absent", allowDestroy: true };

describe("the removal of a failed deployment", () => {
  async function failed(first = storage("logs")) {
    const scene = await createScene();
    scene.azure.cloud.failures.set("broken", { error: { code: "No", message: "No." } });
    await scene.apply(template([first, storage("broken")]));
    return scene;
  }

  it.each([false, true])(
    "does not take a denied read for absence, after a later failure: %s",
    async (again) => {
      const { azure, apply } = await failed();
      azure.addResource("shop", `${STORAGE}/broken`, {
        properties: { provisioningState: "Failed" },
      });
      azure.intercept = ({ action, path }) =>
        action === "GetResource" && path.endsWith("/broken") ? denial() : undefined;
      azure.cloud.failures.set("other", { error: { code: "No", message: "No." } });
      if (again) await apply(template([storage("other")]));
      expect([(await apply(undefined, ABSENT)).error?.code, azure.destroyed]).toEqual([
        "OwnerUnclear",
        [],
      ]);
      // The later record could not be handed a whole list.
      const retainResources = again ? ["broken", "logs"] : ["broken"];
      const result = await apply(undefined, { ...ABSENT, retainResources });
      expect([result.outcome, azure.names("shop")]).toEqual(["deleted", retainResources]);
    },
  );

  it("does not take a module whose record was trimmed for an empty one", async () => {
    const { azure, apply } = await failed(nested("inner", [storage("logs")]));
    azure.cloud.deployments.delete(azure.deployment("shop", "inner").id.toLowerCase());
    expect((await apply(undefined, ABSENT)).error?.code).toBe("OwnerUnclear");
  });
});
