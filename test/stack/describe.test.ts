import { describe, expect, it } from "vitest";
import { createWorld } from "../support/world.ts";
import { applyApp, nested, outsider, ref, service, topic, writes } from "./templates.ts";

describe("reading stacks", () => {
  it("gives everything about one stack, with every list fully paged", async () => {
    const world = await createWorld();
    world.aws.settings.pageSize = 2;
    const Resources = Object.fromEntries(["A", "B", "C", "D", "E"].map((id) => [id, topic()]));
    await applyApp(
      world,
      { Resources, Outputs: { Id: { Value: ref("A") } } },
      { tags: { team: "shop" } },
    );
    for (const ChangeSetName of ["one", "two", "three"])
      await outsider(world, "CreateChangeSet", { template: service(), ChangeSetName });
    const { app } = (await world.json("describe", "app", "--all")).stacks;
    expect(app).toMatchObject({
      description: { StackStatus: "CREATE_COMPLETE" },
      tags: { team: "shop" },
      parameters: {},
      policy: {},
    });
    expect([app.outputs.Id, app.template]).toEqual([
      app.resources.A,
      world.cfn.stack("app").templateBody,
    ]);
    expect([app.resourceList.length, app.events.length]).toEqual([
      5,
      world.cfn.stack("app").events.length,
    ]);
    expect(app.changeSets.map(({ Changes }) => Changes.length)).toEqual([6, 6, 6]);
    expect(Object.keys((await world.json("describe", "app")).stacks.app)).toEqual([
      "description",
      "outputs",
      "parameters",
      "tags",
    ]);
  });

  it("gives nothing for a missing stack, and an error for a denied read", async () => {
    const world = await createWorld();
    expect(await world.json("describe", "nope")).toMatchObject({ code: 0, stacks: {} });
    world.aws.settings.deny = ["DescribeStacks"];
    expect(await world.json("describe", "nope")).toMatchObject({
      code: 1,
      error: { code: "AccessDenied" },
    });
  });

  it("delivers all stacks whole, past the size of a payload", async () => {
    const world = await createWorld();
    const template = { ...service(), Metadata: { Filler: "x".repeat(4000) } };
    for (let index = 0; index < 130; index++)
      await outsider(world, "CreateStack", { StackName: `s${index}`, template }, 0);
    const { stacks, stdout } = await world.json("describe", "--template");
    expect([Object.keys(stacks).length, stdout.length > 262_144]).toEqual([130, true]);
  });
});

describe("drift", () => {
  it("reports property differences and deletions through nested stacks, exits with 4, and changes nothing", async () => {
    const world = await createWorld();
    world.write({ "child.json": service() });
    await applyApp(world, {
      Resources: { Own: topic({ Size: "1" }), Child: nested("child.json") },
    });
    expect(await world.json("drift")).toMatchObject({
      code: 0,
      resources: { app: { drift: "in-sync" } },
    });
    world.cfn.setDrift("app", "Own", { Size: "2" });
    world.cfn.setDrift(
      world.cfn.stacks().find(({ name }) => name !== "app").name,
      "Main",
      "deleted",
    );
    const { code, resources } = await world.json("drift");
    expect(resources.app.changes).toMatchObject([
      { action: "modify", path: "Own", properties: [{ path: "Size", before: "1", after: "2" }] },
      { action: "remove", path: "Child/Main" },
    ]);
    expect([code, writes(world)]).toEqual([4, ["CreateStack"]]);
  });

  it("does not call a failed detection in sync", async () => {
    const world = await createWorld();
    await applyApp(world, service());
    world.cfn.setDrift("app", "Main", "unknown");
    expect((await world.json("drift")).resources.app.drift).toBe("unknown");
  });
});
