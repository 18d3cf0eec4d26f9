import { describe, expect, it } from "vitest";
import { defineHandler } from "../../adapters/handler.ts";
import { transient } from "../../core/basics/errors.ts";
import { STORED } from "../../core/runs/stored.ts";
import { service } from "../stack/templates.ts";
import { createInstalledWorld } from "../support/installed-world.ts";

const saidBy = ({ error }) => JSON.parse(JSON.parse(error.Cause).errorMessage);

describe("the cause of a failed execution", () => {
  it.each([[100], [1_500], [2_000], [20_000]])(
    "is whole JSON and is not logged, for a reason with %d quotations",
    async (length) => {
      const site = await createInstalledWorld();
      const { execution } = await site.execute("deploy", {
        kind: "stack",
        name: "app",
        templateBody: service(undefined, { Fail: `private ${'"a"'.repeat(length)}` }),
      });
      expect(execution.error.Error).toBe("StackRolledBack");
      expect(saidBy(execution)).toHaveProperty(length === 100 ? "error" : "result");
      expect(site.lambda.log).toEqual([]);
    },
  );

  it("points to the whole error when a refused input has a very long one", async () => {
    const site = await createInstalledWorld();
    const field = "x".repeat(40_000);
    const input = { kind: "stack", name: "app", templateBody: service(), [field]: 1 };
    const { run, result } = await site.start("deploy", input);
    const { execution, error } = await result();
    expect([execution.error.Error, error.code]).toEqual(["UnknownKey", "UnknownKey"]);
    expect(saidBy(execution).result).toBe(site.ports.store.url(STORED.resourceResult(run)));
  });

  it("has a handler's own error once, and cut to fit", async () => {
    const site = await createInstalledWorld();
    const failing = defineHandler(() =>
      Promise.reject(transient("NoAnswer", `Begins ${"\u0001".repeat(50_000)}`)),
    );
    const { message } = await site.lambda
      .invoke("plan", () => failing({}, site))
      .catch((error) => error);
    expect(JSON.parse(message)).toMatchObject({ errorType: "NoAnswer" });
    expect(message.match(/Begins/g)).toHaveLength(1);
  });
});
