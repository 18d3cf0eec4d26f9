import { readdirSync } from "node:fs";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { startHeartbeat } from "../../adapters/local/heartbeat.ts";
import { declareApp, service, topic, writes } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

// File modes do not bind root, and a test cannot fill a disk, so the writes themselves fail.
const disk = vi.hoisted(() => ({ fault: undefined }));
vi.mock("node:fs", async (original) => {
  const fs = await original();
  const fail = () => {
    throw Object.assign(new Error(`${disk.fault}: cannot write`), { code: disk.fault });
  };
  return {
    ...fs,
    mkdirSync: (...args) => (disk.fault === "EROFS" ? fail() : fs.mkdirSync(...args)),
    writeFileSync(path, data) {
      if (disk.fault === "EROFS") fail();
      // A full disk still takes an empty file.
      fs.writeFileSync(path, disk.fault ? "" : data);
      if (disk.fault && data !== "") fail();
    },
  };
});

async function project() {
  const world = await createWorld();
  declareApp(world, service(topic));
  onTestFinished(() => void (disk.fault = undefined));
  const since = world.clock.now();
  return Object.assign(world, { seconds: () => (world.clock.now() - since) / 1000 });
}

describe.each([["EROFS"], ["ENOSPC"]])("on a disk that answers %s", (fault) => {
  it("plan gives its result at once, and warns that it keeps no history", async () => {
    const world = await project();
    disk.fault = fault;
    const { code, resources, stderr } = await world.plan();
    expect([code, resources.app?.action, world.seconds()]).toEqual([0, "create", 0]);
    expect(stderr).toMatch(new RegExp(`warning: .*\\.stackhand.*${fault}`));
  });

  it("apply is refused at once, before any change", async () => {
    const world = await project();
    disk.fault = fault;
    expect([await world.apply(), writes(world), world.seconds()]).toMatchObject([
      { code: 1, error: { code: "CannotWrite" } },
      [],
      0,
    ]);
  });
});

it("a disk that fills during a change does not alter the verdict, nor the next run", async () => {
  const world = await project();
  world.aws.intercept = () => void (world.cfn.stack("app") && (disk.fault = "ENOSPC"));
  const { resources, stderr } = await world.apply();
  expect([resources.app?.outcome, stderr]).toEqual(["created", expect.stringContaining("ENOSPC")]);
  expect(world.seconds()).toBeLessThan(30);
  expect(readdirSync(world.dir, { recursive: true }).join()).not.toContain(".draft");

  world.aws.intercept = disk.fault = undefined;
  expect([(await world.apply()).code, writes(world)]).toEqual([0, ["CreateStack"]]);
});

it("a heartbeat that cannot be written does not end the process", async () => {
  const world = await project();
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const heartbeat = startHeartbeat(world.dir);
  disk.fault = "EROFS";
  expect(() => vi.advanceTimersToNextTimer()).not.toThrow();
  heartbeat.stop();
});
