import { describe, expect, it } from "vitest";
import { createScene } from "./scene.ts";
import { network, storage, template } from "./templates.ts";

const accounts = (...names) => template(names.map((name) => storage(name)));
const HUB = template([network("hub", ["web", "db"])]);
const [BOTH, LOGS, NONE] = [accounts("logs", "files"), accounts("logs"), template([])];

describe("retainResources", () => {
  it.each([
    ["what complete mode would delete", BOTH, LOGS, { mode: "complete" }, "files"],
    ["a misspelt name in complete mode", BOTH, LOGS, { mode: "complete" }, "fiels"],
    ["a misspelt name when a stack shrinks", BOTH, LOGS, { mode: "stack" }, "fiels"],
    [
      "a misspelt name when the group goes",
      BOTH,
      BOTH,
      { state: "absent", deleteGroup: true },
      "fiels",
    ],
    ["a subnet of a network that leaves a stack", HUB, NONE, { mode: "stack" }, "web"],
    ["a subnet of a network that complete mode deletes", HUB, NONE, { mode: "complete" }, "web"],
    ["a subnet of a group that goes", HUB, HUB, { state: "absent", deleteGroup: true }, "web"],
    ["a subnet that its network drops", HUB, template([network("hub", ["db"])]), {}, "web"],
  ])("refuses %s, whatever is allowed", async (_, before, after, fields, name) => {
    const { azure, apply } = await createScene();
    await apply(before, { mode: fields.mode });
    const result = await apply(after, { ...fields, allowDestroy: true, retainResources: [name] });
    expect([result.error?.code, result.changed, azure.destroyed]).toEqual([
      "CannotRetain",
      false,
      [],
    ]);
  });

  it("may go on naming what an earlier update of the stack left in place", async () => {
    const { azure, apply } = await createScene();
    const fields = { mode: "stack", allowDestroy: true, retainResources: ["files"] };
    await apply(accounts("logs", "files", "images"), fields);
    await apply(accounts("logs", "images"), fields);
    expect((await apply(LOGS, fields)).outcome).toBe("updated");
    expect(azure.names("shop")).toEqual(["files", "logs"]);
  });
});
