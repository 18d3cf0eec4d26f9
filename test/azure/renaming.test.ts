import { describe, expect, it } from "vitest";
import { createScene } from "./scene.ts";
import { nested, storage, template } from "./templates.ts";

const GOING = { state: "absent", allowDestroy: true };
const NAMED = template([
  nested("inner", [storage("[concat('logs', uniqueString(resourceGroup().id))]")]),
]);
const BY_PARAMETER = template([storage("[parameters('name')]")], {
  parameters: { name: { type: "string" } },
});
const successor = (fields: object = {}) => ({
  renamed: { kind: "azure", resourceGroup: "shop", template: "edge.json", ...fields },
});

describe("a deployment that goes while another declares its resources", () => {
  it.each([
    [{}, []],
    [{ suspend: true }, []],
    [{}, ["--only", "edge"]],
  ])("is refused before any change, with %j and %j", async (fields, args) => {
    const { azure, apply, declare, run } = await createScene();
    await apply(NAMED);
    declare(NAMED, GOING, successor(fields));
    expect(await run("apply", ...args)).toMatchObject({
      code: 2,
      error: { code: "DeclaredTwice" },
    });
    expect([azure.destroyed, azure.count("PutDeployment")]).toEqual([[], 1]);
  });

  it("leaves them in place once the other is deployed, without the ledger", async () => {
    const { azure, world, apply, declare, run } = await createScene();
    await apply(NAMED);
    declare(NAMED, GOING, successor());
    expect((await run("apply", "--only", "renamed")).code).toBe(0);
    world.loseLedger();
    expect(await run("apply")).toMatchObject({ code: 0, outcome: "deleted" });
    expect(azure.destroyed).toEqual([]);
  });

  it("is refused when a parameter moves the other onto them, and not when it names something else", async () => {
    const { azure, apply } = await createScene();
    const naming = (name: string) => ({ parameters: { name } });
    await apply(
      BY_PARAMETER,
      naming("logs"),
      successor({ ...naming("files"), location: "westeurope" }),
    );
    expect((await apply(BY_PARAMETER, GOING, successor(naming("logs")))).error?.code).toBe(
      "DeclaredTwice",
    );
    expect((await apply(BY_PARAMETER, GOING, successor(naming("images")))).outcome).toBe("deleted");
    expect(azure.names("shop")).toEqual(["files", "images"]);
  });
});
