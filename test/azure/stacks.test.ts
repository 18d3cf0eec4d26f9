import { describe, expect, it } from "vitest";
import { putStack } from "../../testkit/fakes/azure/stacks.ts";
import { createScene, lossesOf } from "./scene.ts";
import {
  lock,
  machineWithDisks,
  network,
  NETWORK,
  resource,
  STORAGE,
  storage,
  template,
  unexpandable,
} from "./templates.ts";

const STACK = { mode: "stack" };
const DENYING = { ...STACK, denySettings: { mode: "denyDelete", applyToChildScopes: true } };
const accounts = (...names) => template(names.map((name) => storage(name)));
const REFUSED = { error: { code: "No", message: "It is taken." } };

describe.each([STACK, DENYING])("a deployment stack with %j", (fields) => {
  it("is created, shrunk with approval and removed, all without the ledger", async () => {
    const { azure, world, apply, run } = await createScene();
    const fresh = (...args) => (world.loseLedger(), run(...args));
    expect((await apply(accounts("logs", "files"), fields)).outcome).toBe("created");
    expect(azure.stack("shop", "edge").properties.denySettings).toEqual(
      fields.denySettings ?? { mode: "none" },
    );
    azure.addResource("shop", `${STORAGE}/theirs`);
    expect([(await fresh("apply")).outcome, (await fresh("drift")).drift]).toEqual([
      "unchanged",
      "in-sync",
    ]);

    const held = await apply(accounts("logs"), fields);
    expect([held.outcome, lossesOf(held), azure.count("PutStack")]).toEqual([
      "needs-approval",
      ["files"],
      1,
    ]);
    expect((await fresh("apply", "--approve", held.planId)).outcome).toBe("updated");
    expect(azure.names("shop")).toEqual(["logs", "theirs"]);

    // The stack still names it as detached.
    azure.addResource("shop", `${STORAGE}/files`);
    expect((await fresh("apply")).outcome).toBe("unchanged");

    const going = await apply(undefined, { ...fields, state: "absent" });
    expect(lossesOf(going)).toEqual(["logs"]);
    expect((await fresh("apply", "--approve", going.planId)).outcome).toBe("deleted");
    expect([azure.names("shop"), azure.stack("shop", "edge")]).toEqual([
      ["files", "theirs"],
      undefined,
    ]);
  });

  it("goes with its group and its own lock", async () => {
    const { azure, apply, run } = await createScene();
    await apply(template([storage("logs"), lock("keep")]), { ...fields, deleteGroup: true });
    expect([(await run("destroy", "--yes")).outcome, azure.group("shop")]).toEqual([
      "deleted",
      undefined,
    ]);
  });
});

describe("what leaves a stack's template", () => {
  const inModule = (...names) =>
    template([
      unexpandable(
        "inner",
        names.map((name) => storage(name)),
      ),
    ]);

  it("needs approval afterwards where what-if could not foresee it", async () => {
    const { azure, world, apply, run } = await createScene();
    await apply(inModule("logs", "[uniqueString('files')]"), STACK);
    const held = await apply(inModule("[toLower(uniqueString('other'))]", "logs"), STACK);
    expect([held.outcome, held.changed, lossesOf(held).length, azure.destroyed]).toEqual([
      "needs-approval",
      true,
      1,
      [],
    ]);
    world.loseLedger();
    expect((await run("apply", "--approve", held.planId)).outcome).toBe("updated");
    expect([azure.destroyed, azure.count("PutStack")]).toEqual([
      [held.changes.find((change) => change.destructive).id],
      2,
    ]);
  });

  it("is not forgotten when it could not be deleted and the stack moves on", async () => {
    const { azure, apply } = await createScene();
    const fields = { ...STACK, allowDestroy: ["files"] };
    await apply(accounts("logs", "files"), fields);
    azure.cloud.locks.add(azure.id("shop", `${STORAGE}/files`));
    expect((await apply(accounts("logs"), fields)).error.code).toBe("DeleteFailed");
    azure.cloud.locks.clear();
    expect((await apply(accounts("logs", "images"), fields)).outcome).toBe("updated");
    expect(azure.names("shop")).toEqual(["images", "logs"]);
  });

  it("stays when the update fails, which gives its cause", async () => {
    const { azure, apply, run } = await createScene();
    await apply(accounts("logs", "files"), STACK);
    azure.cloud.failures.set("broken", REFUSED);
    const result = await apply(accounts("logs", "broken"), { ...STACK, allowDestroy: true });
    expect([result.error.causes[0].reason, azure.destroyed]).toEqual(["It is taken.", []]);
    expect([(await run("destroy", "--yes")).outcome, azure.names("shop")]).toEqual(["deleted", []]);
  });

  it("is guarded with all that goes with it", async () => {
    const { apply } = await createScene();
    await apply(template([machineWithDisks()]), STACK);
    const held = await apply(template([]), { ...STACK, allowDestroy: ["vm"] });
    expect([held.outcome, lossesOf(held).toSorted()]).toEqual([
      "needs-approval",
      ["boot", "data", "vm"],
    ]);
  });

  it("stays if it is retained, has a part that stays, or has moved to another stack", async () => {
    const { azure, apply } = await createScene();
    const service = resource(`${STORAGE}/blobServices`, "parent/default");
    await apply(template([...accounts("kept", "parent", "moved").resources, service]), STACK);
    await apply(accounts("moved"), { ...STACK, name: "other" });
    const result = await apply(template([service]), { ...STACK, retainResources: ["kept"] });
    expect([result.outcome, result.warnings.length, azure.destroyed]).toEqual(["updated", 3, []]);
  });

  it("stays if it has only moved into its parent's list", async () => {
    const { azure, apply } = await createScene();
    const fields = { ...STACK, allowDestroy: true };
    await apply(template([network("hub"), resource(`${NETWORK}/subnets`, "hub/web")]), fields);
    const result = await apply(template([network("hub", ["web"])]), fields);
    expect([result.outcome, azure.destroyed]).toEqual(["updated", []]);
  });

  it("is asked about once when Azure turns out unable to delete it", async () => {
    const { world, apply, run } = await createScene();
    await apply(
      template([storage("logs"), resource(`${STORAGE}/blobServices`, "logs/default")]),
      STACK,
    );
    const held = await apply(accounts("logs"), STACK);
    expect((await run("apply", "--approve", held.planId)).warnings).toEqual([
      expect.stringContaining("left in place"),
    ]);
    world.loseLedger();
    expect((await run("apply")).outcome).toBe("unchanged");
  });
});

describe("a stack", () => {
  it("is updated when only its deny settings change, which need the mode", async () => {
    const { azure, apply } = await createScene();
    await apply(accounts("logs"), STACK);
    expect((await apply(undefined, DENYING)).outcome).toBe("updated");
    expect(azure.stack("shop", "edge").properties.resources[0].denyStatus).toBe("denyDelete");
    expect((await apply(undefined, { ...DENYING, mode: undefined })).error.hint).toBe(
      "Set mode: stack.",
    );
  });

  it("is not taken for ours after another tool's update that kept our tags", async () => {
    const { azure, clock, apply, run } = await createScene();
    await apply(accounts("logs", "files"), STACK);
    const { id, tags } = azure.stack("shop", "edge");
    const properties = {
      template: accounts("logs"),
      actionOnUnmanage: { resources: "detach" },
      denySettings: { mode: "none" },
    };
    putStack(azure.cloud, id, { tags: { ...tags, owner: "them" }, properties });
    await clock.sleep(60_000);
    expect([(await run("apply")).outcome, azure.destroyed]).toEqual(["updated", []]);
    expect(azure.stack("shop", "edge").tags.owner).toBe("them");
  });

  it("takes over from a plain deployment with its values, and is not mistaken for one later", async () => {
    const { azure, clock, apply } = await createScene();
    const body = template([storage("logs")], { parameters: { tier: { type: "string" } } });
    await apply(body, { parameters: { tier: "Hot" } });
    expect((await apply(undefined, { ...STACK, state: "absent" })).error.code).toBe("ModeMismatch");
    expect((await apply(body, STACK)).outcome).toBe("created");
    expect(azure.stack("shop", "edge").properties.parameters.tier.value).toBe("Hot");
    await clock.sleep(60_000);
    for (const state of ["present", "absent"])
      expect((await apply(body, { state })).error.code).toBe("ModeMismatch");
  });

  it("masks an output that holds a secret, and follows a linked template", async () => {
    const { azure, world, apply, run } = await createScene();
    const templateLink = "https://templates.invalid/main.json";
    const body = (name) =>
      template([storage(name)], {
        parameters: { key: { type: "securestring" } },
        outputs: { url: { type: "string", value: "[concat('db://', parameters('key'))]" } },
      });
    world.aws.secrets.set("key", "correct-horse-battery");
    azure.cloud.links.set(templateLink, body("logs"));
    const fields = {
      ...STACK,
      template: undefined,
      templateLink,
      parameters: { key: { $secret: "key" } },
    };
    expect((await apply(undefined, fields)).outputs).toEqual({ url: "****" });
    expect((await run("apply")).outcome).toBe("unchanged");
    azure.cloud.links.set(templateLink, body("files"));
    expect(lossesOf(await run("apply"))).toEqual(["logs"]);
  });
});

it.each(["error", "throttle", "lose-reply"])(
  "a stack lives the same life with one %s at any call",
  async (fault) => {
    for (let victim = 1, calls = 1; victim <= calls; victim++) {
      const { azure, apply, run } = await createScene();
      Object.assign(azure.cloud.settings, {
        resourceSeconds: 0,
        deleteSeconds: 1,
        whatIfSeconds: 0,
      });
      azure.intercept = () => (azure.calls.length === victim ? fault : undefined);
      const outcomes = [
        (await apply(accounts("logs", "files"), DENYING)).outcome,
        (await apply(accounts("logs"), { ...DENYING, allowDestroy: ["files"] })).outcome,
        azure.names("shop"),
        (await run("destroy", "--yes")).outcome,
        azure.names("shop"),
      ];
      expect(outcomes, `at call ${victim}, ${azure.calls[victim - 1]?.action}`).toEqual([
        "created",
        "updated",
        ["logs"],
        "deleted",
        [],
      ]);
      calls = azure.calls.length;
    }
  },
  240_000,
);
