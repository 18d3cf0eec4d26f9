import { expect, it } from "vitest";
import { createScene } from "./scene.ts";
import { network, storage, template } from "./templates.ts";

const TEMPLATE = template([network("hub", ["web"]), storage("logs")]);

/** Deploys and destroys, with one fault at the call of this number. Gives the number of calls. */
async function lifeWith(
  fault: "error" | "throttle" | "lose-reply",
  victim: number,
): Promise<number> {
  const { azure, apply, run } = await createScene();
  Object.assign(azure.cloud.settings, { resourceSeconds: 1, deleteSeconds: 1, whatIfSeconds: 0 });
  azure.intercept = () => (azure.calls.length === victim ? fault : undefined);
  const created = await apply(TEMPLATE, { tags: { team: "shop" } });
  azure.addResource("shop", "Microsoft.Web/sites/theirs");
  const deleted = await run("destroy", "--yes");
  const started = azure.calls.filter(
    ({ action, status = 200 }) => action === "PutDeployment" && status < 300,
  );
  expect(
    {
      outcomes: [created.outcome, deleted.outcome],
      started: started.length,
      left: azure.names("shop"),
      tags: azure.group("shop")?.tags,
    },
    `${fault} at call ${victim}, ${azure.calls[victim - 1]?.action}`,
  ).toEqual({
    outcomes: ["created", "deleted"],
    started: 1,
    left: ["theirs"],
    tags: { team: "shop" },
  });
  return azure.calls.length;
}

it.each(["error", "throttle", "lose-reply"] as const)(
  "one %s at any call changes no outcome, and starts no second deployment",
  async (fault) => {
    const calls = await lifeWith(fault, 0);
    expect(calls).toBeGreaterThan(20);
    for (let victim = 1; victim <= calls; victim++) await lifeWith(fault, victim);
  },
);
