import { join } from "node:path";
import { GetItemCommand, PutItemCommand } from "@aws-sdk/client-dynamodb";
import { describe, expect, it } from "vitest";
import { StepFunctionsEngine } from "../../../adapters/aws/engine.ts";
import { Table } from "../../../adapters/aws/table.ts";
import { TokenWakeups } from "../../../adapters/aws/wakeups.ts";
import { systemClock } from "../../../adapters/clock.ts";
import { FileLedger } from "../../../adapters/local/file-ledger.ts";
import { refusal } from "../../../core/basics/errors.ts";
import type { Site } from "../../../testkit/emulated/site.ts";

const named = (name) => Object.assign(new Error(name), { name });

export function ports(site: Site) {
  const table = () => new Table(site.aws, site.address, systemClock);

  describe.each([
    ["in DynamoDB", () => site.ledger],
    ["on disk", () => new FileLedger(join(site.dir, "ledger"))],
  ])("the ledger %s", (_, open) => {
    it("writes only over the version that was read", async () => {
      const put = (value, version) => open().put("control", "stack/ü #1", { value }, version);
      expect(await open().get("control", "stack/ü #1")).toEqual({ value: undefined, version: 0 });
      expect([
        await put("a", 1),
        await put("b", 0),
        await put("c", 0),
        await put("d", 1),
        await put("e", 1),
      ]).toEqual([false, true, false, true, false]);
      expect(await open().get("control", "stack/ü #1")).toEqual({
        value: { value: "d" },
        version: 2,
      });
    });

    it("lets one of many racing writers win", async () => {
      const won = await Promise.all(
        Array.from({ length: 12 }, (_, index) =>
          open().put("control", "race", { value: `${index}` }, 0),
        ),
      );
      expect(won.filter(Boolean)).toHaveLength(1);
      expect((await open().get("control", "race")).value).toEqual({
        value: `${won.indexOf(true)}`,
      });
    });

    it("lists a table past one page, and nothing of another table", async () => {
      const keys = Array.from({ length: 8 }, (_, index) => `large-${index}`);
      for (const key of keys) await open().put("run", key, { mode: "x".repeat(300_000) }, 0);
      const listed = [...(await open().list("run")).keys()];
      expect(listed).toEqual(expect.arrayContaining(keys));
      expect(listed).not.toContain("race");
    });
  });

  it("only run records expire, and a damaged item reads as lost but can be replaced", async () => {
    const { client } = table();
    const expiry = async (...at) =>
      (await client.send(new GetItemCommand(table().at(...at)))).Item.expiresAt?.N;
    expect(Number(await expiry("run", "large-0")) - Date.now() / 1000).toBeGreaterThan(89 * 86_400);
    expect(await expiry("control", "race")).toBeUndefined();
    const { TableName, Key } = table().at("control", "damaged");
    await client.send(
      new PutItemCommand({ TableName, Item: { ...Key, version: { N: "4" }, body: { S: "{" } } }),
    );
    expect(await site.ledger.get("control", "damaged")).toEqual({ value: undefined, version: 4 });
    expect(await site.ledger.put("control", "damaged", { value: "new" }, 4)).toBe(true);
  });

  describe("wake-ups", () => {
    /** Over the real table. `during` runs while Step Functions is being asked. */
    function wakeups(during = async (_token) => undefined) {
      const completed = [];
      const send = async ({ input: { taskToken } }) => {
        await during(taskToken);
        completed.push(taskToken);
      };
      return Object.assign(new TokenWakeups({ send }, table(), ["1/here"]), { completed });
    }

    it("one that comes before the wait ends that wait, and not the next", async () => {
      const port = wakeups();
      await port.wake("early");
      await port.wait("early", "a");
      await port.wait("early", "b");
      expect(port.completed).toEqual(["a"]);
      await port.wake("early");
      await port.wait("early", "c");
      expect(port.completed).toEqual(["a", "b"]);
    });

    it.each(["TaskTimedOut", "InternalFailure"])(
      "one that meets %s ends the next wait",
      async (name) => {
        const port = wakeups(async (token) => token === "old" && Promise.reject(named(name)));
        await port.wait(name, "old");
        await port.wake(name).catch(() => undefined);
        await port.wait(name, "new");
        expect(port.completed).toEqual(["new"]);
      },
    );

    it("one that comes while another is being delivered is kept", async () => {
      const port = wakeups(async (token) => token === "a" && port.wake("twice"));
      await port.wait("twice", "a");
      await port.wake("twice");
      await port.wait("twice", "b");
      expect(port.completed).toEqual(["a", "b"]);
    });

    it("one that races the wait is never lost", async () => {
      const port = wakeups();
      const runs = Array.from({ length: 30 }, (_, index) => `race-${index}`);
      await Promise.all(
        runs.flatMap((run, index) =>
          index % 2 ? [port.wake(run), port.wait(run, run)] : [port.wait(run, run), port.wake(run)],
        ),
      );
      expect(port.completed.toSorted()).toEqual(runs.toSorted());
    });

    it("cover only the places that send events", () => {
      expect(["here", "there"].map((region) => wakeups().covers({ account: "1", region }))).toEqual(
        [true, false],
      );
    });
  });

  describe("the engine", () => {
    it("takes a second start under one name for the first", async () => {
      const { execution } = await site.execute("describe", { stack: "prompt" });
      expect(
        await site.engine.start("describe", execution.split(":").at(-1), { stack: "other" }),
      ).toBe(execution);
      expect(await site.engine.isRunning(execution)).toBe(false);
    });

    it("counts an unknown execution as dead only after a minute, whichever process looks", async () => {
      const looksAt = (seconds) =>
        new StepFunctionsEngine(site.states, site.names, table(), { now: () => seconds * 1000 });
      const execution = site.names.executionArn("deploy", "unknown");
      const seen = [];
      for (const seconds of [1000, 1059, 1061])
        seen.push(await looksAt(seconds).isRunning(execution));
      expect(seen).toEqual([true, true, false]);
    });

    it("never takes an unreadable execution for a dead one", async () => {
      const send = () => Promise.reject(refusal("AccessDenied", "denied", ""));
      await expect(
        new StepFunctionsEngine({ send }, site.names, table(), systemClock).isRunning("any"),
      ).rejects.toThrow("denied");
    });
  });
}
